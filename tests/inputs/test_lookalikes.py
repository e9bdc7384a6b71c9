"""Values and columns that are not what they pass for, held against real tables that must still pass."""

import helpers
import numpy as np
import pandas as pd
import pytest
from saving import problems, read, tsv, write

import fedomics

RANDOM = np.random.default_rng(0)
LEVELS = RANDOM.normal(10, 1.2, (400, 1))
INTENSITIES = pd.DataFrame(np.exp(LEVELS + RANDOM.normal(0, 0.2, (400, 6))).clip(0, 999_999).round())
INTENSITIES = INTENSITIES.add_prefix("s").add_prefix("P", axis=0)
LOGS = np.log2(INTENSITIES)


def real_matrices(name):
    helpers.require((helpers.REFERENCE / "studies").is_dir(), "the reference data")
    paths = sorted(helpers.REFERENCE.glob(f"studies/*/sites/*/{name}.*"))
    assert paths
    return {path: pd.read_csv(path, sep="\t" if ".tsv" in path.name else ",", index_col=0) for path in paths}


def test_thousands_dots_in_intensities_are_refused_until_vouched_for(tmp_path):
    dotted = INTENSITIES.map(lambda value: f"{value:,.0f}".replace(",", "."))
    (problem,) = problems(write(tmp_path, {"intensities.csv": dotted.to_csv(sep=";")}), "unlogged")
    assert "dots may mark thousands" in problem
    write(tmp_path, {"site.toml": "decimal_dots = true"})
    np.testing.assert_array_equal(read(tmp_path, "unlogged")[0], dotted.astype(float))


@pytest.mark.parametrize(("divisor", "decimals"), [(1, 0), (100, 3), (1000, 2), (1000, 4), (10_000, 3)])
def test_other_intensities_pass(tmp_path, divisor, decimals):
    assert not problems(write(tmp_path, {"intensities.tsv": tsv((INTENSITIES / divisor).round(decimals))}), "unlogged")


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("pI", RANDOM.uniform(4, 12, 400)),
        ("size", RANDOM.uniform(10, 20, 400)),
        ("n", LOGS["s0"].rank() // 100),  # goes with the intensity, as a number of peptides does
        ("Mean intensity", LOGS.mean(axis=1).to_numpy()),
    ],
)
def test_without_a_sheet_a_column_about_the_features_is_no_sample(tmp_path, name, column):
    write(tmp_path, {"intensities.tsv": tsv(LOGS.assign(**{name: column}))})
    (problem,) = problems(tmp_path, "logs")
    assert f"{name!r} may describe the features" in problem
    write(tmp_path, {"samples.tsv": "id\n" + "\n".join([*LOGS, name])})
    assert list(read(tmp_path, "logs")[0]) == [*LOGS, name]
    (tmp_path / "samples.tsv").unlink()
    assert list(read(write(tmp_path, {"site.toml": f'exclude = ["{name}"]'}), "logs")[0]) == [*LOGS]


def test_without_a_sheet_centred_values_and_alike_names_pass(tmp_path):
    centred = LOGS.sub(LOGS.mean(axis=1), axis=0).add_prefix("total RNA ")
    assert not problems(write(tmp_path, {"intensities.tsv": tsv(centred)}), "logs")


def test_real_intensities_pass_without_a_sheet():
    for path, table in real_matrices("intensities").items():
        takes = "unlogged" if table.max(axis=None) > 100 else "logs"
        assert not problems(fedomics.Site(intensities=table), takes, zeros="missing"), path


def test_rounded_fpkm_are_refused_and_shallow_counts_are_not():
    random, refused = np.random.default_rng(1), []
    for path, counts in real_matrices("counts").items():
        shallow = counts.copy()
        shallow[:] = random.binomial(counts.astype(int), min(4e5 / counts.sum().mean(), 1))
        assert not problems(fedomics.Site(counts)) + problems(fedomics.Site(shallow)), path
        if path.parts[-4] in ("brca", "hapmap"):
            fpkm = (counts / counts.sum() * 1e9).div(random.lognormal(7.7, 0.7, len(counts)), axis=0).round()
            refused.append(any("vary less" in problem for problem in problems(fedomics.Site(fpkm))))
    assert refused == [True] * 6


@pytest.mark.parametrize("samples", [8, 20, 200])
def test_counts_with_no_variance_but_poissons_pass(samples):
    random = np.random.default_rng(samples)
    counts = pd.DataFrame(random.poisson(random.lognormal(1, 1, (3000, 1)), (3000, samples))).add_prefix("s")
    assert not problems(fedomics.Site(counts.add_prefix("g", axis=0)))


def test_a_site_does_not_print_its_values():
    assert repr(fedomics.Site(intensities={"a": LOGS})) == "Site(intensities={'a': (400, 6)})"
