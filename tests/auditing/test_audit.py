"""The audit against what is known by algebra, and on the reference studies with fewer genes and draws."""

import subprocess
import sys
import tomllib

import helpers
import numpy as np
import pandas as pd
import pytest
import tomli_w

import fedomics

LIMMA = {"method": "limma", "tests": {"t": {"term": "tissue"}}}
QUICK = {"features": 96, "draws": 80}


def complete_sites(samples=None):
    samples = helpers.fixture("samples") if samples is None else samples
    values = pd.DataFrame(np.random.default_rng(1).normal(20, 1, (120, len(samples))), columns=samples.index)
    return helpers.intensity_sites(values=values.rename(index="f{}".format), samples=samples)


def exposure(found, adversary="outsider", column="exposure"):
    """Of the last study, or of all together."""
    return found.samples.loc[found.samples.index[-1][0]].loc[adversary].droplevel("site")[column]


def test_a_linear_model_exposes_each_sample_by_its_leverage():
    samples = helpers.fixture("samples")
    found = fedomics.audit(helpers.steps(LIMMA | {"formula": "~ age + tissue"}), complete_sites(), features=120)

    def leverages(rows):
        design = np.column_stack([np.ones(len(rows)), rows["age"], rows["tissue"] == "tumour"])
        return pd.Series(np.diag(design @ np.linalg.pinv(design)), rows.index)

    for adversary, rows in [
        ("results alone", samples),
        ("outsider", samples),
        ("site a", samples[samples["site"] != "a"]),
    ]:
        np.testing.assert_allclose(exposure(found, adversary), leverages(rows), atol=0.02)


def test_two_harmless_studies_together_give_away_the_sample_in_which_they_differ():
    samples = helpers.fixture("samples").assign(again=lambda sheet: sheet["tissue"])
    samples.loc["s21", "again"] = "tumour" if samples.loc["s21", "tissue"] == "normal" else "normal"
    variables = {"variables": helpers.VARIABLES | {"again": ["normal", "tumour"]}}
    studies = [
        helpers.steps({"method": "limma", "formula": f"~ {v}", "tests": {"t": {"term": v}}}, **variables)
        for v in ("tissue", "again")
    ]
    found = fedomics.audit([*studies, studies[0]], complete_sites(samples), **QUICK)
    assert found.worst().xs("outsider", level="adversary")["exposure"].iloc[:3].max() < 0.1
    assert exposure(found)["s21"] > 0.99 > 0.1 > exposure(found).drop("s21").max()
    assert exposure(found, column="recovered")["s21"] > 0.99
    assert exposure(found, column="values_given_away")["s21"] == 96


def test_lone_values_are_known_to_the_site_that_holds_the_rest_and_so_it_refuses():
    samples = helpers.fixture("samples")
    sites = complete_sites()
    for name in "bc":
        hidden = samples.index[(samples["site"] == name) & (samples["tissue"] == "tumour")][name == "b" :]
        sites[name].intensities.loc[:"f59", hidden] = np.nan
    found = fedomics.audit(helpers.steps(LIMMA | {"formula": "~ tissue"}), sites, **QUICK)
    assert exposure(found, "site a", "values_given_away").max() > 30
    assert exposure(found, "outsider", "values_given_away").max() == 0
    assert "the other sites hold only 1" in found.refusals["simulated"]


def test_a_sample_that_is_far_noisier_than_the_rest_shows():
    sites = complete_sites()
    sites["b"].intensities["s21"] = 20 + 12 * (sites["b"].intensities["s21"] - 20)
    found = fedomics.audit(helpers.steps(LIMMA | {"formula": "~ tissue"}), sites, **QUICK)
    assert exposure(found)["s21"] > 0.6 > 0.1 > exposure(found).drop("s21").max()


def test_a_large_harmless_matrix_does_not_hide_an_exposed_one():
    proteins = pd.DataFrame(
        np.random.default_rng(1).normal(20, 1, (3000, 48)), columns=helpers.fixture("samples").index
    )
    sites = {
        name: fedomics.Site(
            {"rna": site.counts}, site.samples, {}, {"protein": proteins[site.samples.index].rename(index="p{}".format)}
        )
        for name, site in helpers.sites().items()
    }
    steps = [
        helpers.study("~ tissue", matrices=["rna"])["steps"][0],
        LIMMA | {"formula": "~ tissue", "matrices": ["protein"]},
    ]
    found = fedomics.audit(
        helpers.steps(*steps, matrices=["rna", "protein"], precision="exact"), sites, features=24, draws=80
    )
    assert exposure(found).max() > 0.9


def fewer_genes(name, every):
    """The same samples and design, and a shorter table."""
    study, folders = helpers.real_study(name)
    sites = {}
    for folder in folders:
        counts, samples = (
            pd.read_csv(next(folder.glob(f"{n}.*")), sep="\t", index_col=0) for n in ("counts", "samples")
        )
        sites[folder.name] = fedomics.Site(counts.sort_index().iloc[::every], samples)
    return tomllib.loads(study.read_text()), sites


def test_exact_precision_gives_back_a_melanoma_patient():
    found = fedomics.audit(*fewer_genes("melanoma/lrt", 10), precision="exact", features=100)
    assert exposure(found).max() > 0.99
    assert exposure(found, column="exact_counts").max() > 0.6
    assert exposure(found, "site west", "exact_counts").max() > 0.9
    assert exposure(found, "results alone", "exact_counts").max() < 0.15
    assert "has not consented" in found.refusals["melanoma"]


@pytest.mark.parametrize(
    ("name", "every"),
    [
        ("melanoma/lrt", 5),
        ("melanoma/ql", 5),
        ("melanoma/voom", 5),
        ("brca/lrt", 10),
        ("hapmap/lrt", 10),
        ("kidney/ql", 1),
    ],
)
def test_protected_counts_leave_every_sample_blurred(name, every):
    found = fedomics.audit(*fewer_genes(name, every), **QUICK)
    assert exposure(found, "results alone").max() < exposure(found).max() < 0.6


@pytest.mark.parametrize("name", ["ecoli/rbe", "serum/limma", "breast-pairs/combat", "serum/learn"])
def test_intensities_leave_every_sample_blurred(name):
    worst = fedomics.audit(*helpers.real_study(name), features=64, draws=40).worst()
    assert worst.xs("outsider", level="adversary")[["exposure", "likeness"]].max(axis=None) < 0.6
    assert worst["likeness"].notna().any() == name.endswith("learn")


def test_an_outlying_library_is_exposed_and_refused_at_its_site_before_any_count_leaves(released):
    counts = helpers.fixture("counts")
    counts["s21"] *= 12
    sites = helpers.sites(counts=counts)
    with pytest.raises(fedomics.PolicyError, match=r"^site b: .*'s21'"):
        fedomics.simulate(helpers.study(), sites)
    assert released
    assert not any(part.release.uses_expression for part in released)
    found = fedomics.audit(helpers.study(), sites, **QUICK)
    assert exposure(found)["s21"] > 0.8 > 0.6 > exposure(found).drop("s21").max()


def test_the_command_prints_a_verdict_and_writes_every_sample(tmp_path):
    (tmp_path / "study.toml").write_text(tomli_w.dumps(helpers.study()))
    options = ["--features", "32", "--draws", "40", "--out", "exposure.tsv"]
    command = [
        sys.executable,
        "-m",
        "fedomics",
        "audit",
        "study.toml",
        *helpers.write_sites(tmp_path / "sites"),
        *options,
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "simulated: an outsider recovers up to" in done.stdout, done.stderr
    assert pd.read_csv(tmp_path / "exposure.tsv", sep="\t").groupby("adversary").size()["outsider"] == 48


def test_thresholds_add_little_to_the_exposure():
    study, sites = fewer_genes("melanoma/lrt", 10)
    plain = exposure(fedomics.audit(study, sites, **QUICK)).max()
    tests = study["steps"][0]["tests"]
    tests |= {f"beyond-{number}": tests["response"] | {"lfc": lfc} for number, lfc in enumerate([0.5, 1])}
    assert exposure(fedomics.audit(study, sites, **QUICK)).max() < min(plain + 0.04, 0.6)
