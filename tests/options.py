"""A case for each option of the testing methods. R's answers are in fixtures/options, under the same names."""

from dataclasses import replace

import helpers
import numpy as np

import fedomics

BY_SITE = {"term": "site:tissue"}
AGAINST_TWO = {"term": "grade", "contrast": "high - (low + mid) / 2"}
DIFFERENCES = {"term": "tissue:grade", "contrast": "(tumour:high - normal:high) - (tumour:mid - normal:mid)"}
JOINT = {"term": "grade:tissue", "contrast": ["high.tumour - high.normal", "mid.tumour - mid.normal"]}

_KEYS = {
    "ql": {},
    "ql-treat": {"test": helpers.TUMOUR | {"lfc": 0.5}},
    "ql-fixed": {"dispersion": 0.05},
    "ql-paired": {"formula": "~ patient + tissue"},
    "ql-site-slopes": {"formula": "~ site * age + tissue"},
    "ql-unfiltered": {
        "formula": "~ tissue * grade",
        "test": {"term": "tissue:grade"},
        "filter": False,
        "normalization": "none",
    },
    "ql-robust": {"robust": True},
    "ql-differences": {"formula": "~ tissue * grade", "test": DIFFERENCES},
    "ql-joint": {"formula": "~ tissue * grade", "test": JOINT},
    "ql-sites": {"formula": "~ site * tissue + age", "test": BY_SITE},
    "ql-sample-offsets": {"offsets": "samples"},
    "ql-lengths": {},
    "lrt-treat": {"test": helpers.TUMOUR | {"lfc": 0.5}},
    "lrt-robust": {"robust": True},
    "lrt-contrast": {"formula": "~ site + grade", "test": AGAINST_TWO},
    "lrt-sites": {"formula": "~ site * tissue", "test": BY_SITE},
    "lrt-gene-offsets": {"offsets": "genes"},
    "lrt-no-replicates": {"formula": "~ tissue", "dispersion": 0.16},
    "voom-treat": {"test": helpers.TUMOUR | {"lfc": 0.5}},
    "voom-robust": {"robust": True},
    "voom-sites": {"formula": "~ site * tissue + age", "test": BY_SITE},
    "limma-treat": {"test": helpers.TUMOUR | {"lfc": 0.3}, "trend": True},
    "limma-robust": {"robust": True},
    "limma-robust-f": {"formula": "~ site + grade", "test": {"term": "grade"}, "robust": True, "trend": True},
    "limma-contrast": {"formula": "~ site + grade", "test": AGAINST_TWO},
    "limma-sites": {"formula": "~ site * tissue + age", "test": BY_SITE},
}
CASES = list(_KEYS)
_COMPLETE = ("limma-robust-f", "limma-contrast", "limma-sites")


def study(case):
    method = case.split("-")[0]
    return helpers.study(method=f"edger-{method}" if method in ("ql", "lrt") else method, name="step", **_KEYS[case])


def sites(case, labels=None):
    logs = case.startswith("limma")
    values, samples = helpers.fixture("intensities" if logs else "counts"), helpers.fixture("samples")
    rows, columns = np.indices(values.shape) + 1
    if "robust" in case:
        values += (9 if logs else 40 * values) * ((rows % 20 == 0) & ((rows + columns) % 7 == 0))
    if logs:
        return helpers.intensity_sites(labels, values.head(20) if case in _COMPLETE else values, samples)
    if case == "lrt-no-replicates":
        return helpers.sites(["a", "b"], values, samples.head(2))

    samples["offset"] = np.log(values.sum()) + np.cos(columns[0]) / 3
    ripple = 0 * values + np.sin(rows * columns) / 2
    cut = helpers.sites(labels, values, samples)
    if case == "ql-lengths":
        lengths = 500 * np.exp(rows % 3 + ripple)
        return {name: replace(site, lengths=lengths[site.counts.columns]) for name, site in cut.items()}
    if case == "lrt-gene-offsets":
        offsets = ripple + samples["offset"]
        return {name: replace(site, offsets=offsets[site.counts.columns]) for name, site in cut.items()}
    return cut


def run(case, precision="exact", labels=None):
    return fedomics.simulate(study(case), sites(case, labels), precision=precision, public_data=True)


def write(cut, folder):
    for name, site in cut.items():
        (folder / name).mkdir(parents=True)
        for stem in ("counts", "intensities", "samples", "lengths", "offsets"):
            if (table := getattr(site, stem)) is not None:
                table.to_csv(folder / name / f"{stem}.tsv", sep="\t", na_rep="NA")
    return sorted(folder.iterdir())


def errors(got, want):
    """For each column of a test's table, each feature's error on a scale that suits it."""
    assert list(got.columns) == list(want.columns)
    got, want = got.loc[want.index].copy(), want.copy()
    assert got.isna().equals(want.isna())
    for table in (got, want):
        for column in table.columns.intersection(["PValue", "FDR", "P.Value", "adj.P.Val"]):
            table[column] = np.log(table[column] + 1e-300)
        if "unshrunk.logFC" in table:  # where a group has no counts, it is as far as a fit happened to go
            table["unshrunk.logFC"] = table["unshrunk.logFC"].clip(-12, 12)
    return (got - want).abs() / (1 + want.abs())
