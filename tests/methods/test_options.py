"""edger-ql, and the options of all testing methods, against edgeR 4.4.1 and limma 3.62.1 on simulated data."""

from dataclasses import replace

import helpers
import numpy as np
import options
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2

import fedomics
from fedomics.methods.edger import ql, ratios

# With two samples, rounding error decides TMM's ties.
ILL_CONDITIONED = ("lrt-no-replicates",)


def assert_close(got, want, usual, worst):
    errors = options.errors(got, want)
    assert errors.median().max() < usual
    assert errors.max(axis=None) < worst


def run(study, cut=None, **keys):
    return fedomics.simulate(study, cut or helpers.sites(), **{"precision": "exact", "public_data": True} | keys)


@pytest.mark.parametrize("case", options.CASES)
def test_exact_precision_equals_r(case):
    # edgeR's tables of the deviance's moments are approximate.
    limits = (1e-3, 1e-2) if case in ILL_CONDITIONED else (1e-4, 2e-3) if case.startswith("ql") else (1e-7, 1e-5)
    assert_close(options.run(case)["step"]["t"], helpers.fixture(f"options/{case}"), *limits)


@pytest.mark.parametrize("case", [case for case in options.CASES if not case.startswith("limma")])
def test_protected_precision_is_near_r(case):
    tables = options.run(case, "protected")["step"]
    capped = tables.get("capped", pd.DataFrame()).index
    assert len(capped) < 8
    assert_close(tables["t"], helpers.fixture(f"options/{case}").drop(capped, errors="ignore"), 2e-3, 3e-2)


@settings(max_examples=8)
@given(st.sampled_from(["ql-paired", "ql-unfiltered", "ql-joint"]), st.integers(2, 10), st.integers(0, 2**32))
def test_any_split_equals_one_site(case, count, seed):
    random = np.random.default_rng(seed)
    pairs = random.permutation([*range(count), *random.choice(count, 24 - count, p=random.dirichlet([0.5] * count))])
    split, pooled = (options.run(case, labels=labels)["step"] for labels in (np.repeat(pairs, 2), [0] * 48))
    assert_close(split["t"], pooled["t"], 1e-6, 1e-4)
    np.testing.assert_allclose(split["ql-dispersions"], pooled["ql-dispersions"], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("method", ["edger-ql", "edger-lrt"])
def test_the_false_positive_rate_is_pooled_edgers(method):
    counts, want = helpers.fixture("options/null-counts"), helpers.fixture("options/null-p")[method]
    samples = pd.DataFrame({"site": np.repeat([*"abc"], 6), "tissue": ["normal", "tumour"] * 9}, counts.columns)
    study = helpers.study("~ site + tissue", method=method)
    table = fedomics.simulate(study, helpers.sites(None, counts, samples))["lrt"]["t"]
    assert list(table.index) == list(want.index)
    for level in (0.001, 0.01, 0.05, 0.1):
        assert abs((table["PValue"] < level).sum() - (want < level).sum()) <= 1
    print(f"\n{method}: {(table['PValue'] < 0.05).mean():.4f}, edgeR {(want < 0.05).mean():.4f}")
    assert 0.035 < (table["PValue"] < 0.05).mean() < 0.065


def test_several_tests_share_one_fit():
    study = options.study("ql-differences")
    alone = run(study)
    study["steps"][0]["tests"] |= {"joint": options.JOINT, "large": options.DIFFERENCES | {"lfc": 1}}
    together = run(study)
    pd.testing.assert_frame_equal(together["step"]["t"], alone["step"]["t"], check_exact=True)
    assert_close(together["step"]["joint"], helpers.fixture("options/ql-joint"), 1e-4, 2e-3)
    assert (together["step"]["large"]["PValue"] >= alone["step"]["t"]["PValue"] - 1e-9).all()
    assert together.run["rounds"] <= alone.run["rounds"] + 4


def test_the_ledger_holds_no_sites_own_effect():
    result = options.run("ql-sites", "protected")
    genes = len(result["step"]["t"])
    assert not any("logFC" in column for column in result["step"]["t"])
    for site in result.sites.values():
        entries = [entry for entry in site.ledger.entries if entry.step == "step"]
        assert {entry.release for entry in entries} <= {release.name for release in ql.RELEASES}
        # At most: age with a prior count, and age and the common effect in the null model.
        assert max(entry.values for entry in entries if entry.release == "scores") == 3 * genes


def lopsided(sites):
    samples = helpers.fixture("samples")
    return helpers.sites(samples=samples[~(samples["site"].isin(sites) & (samples["tissue"] == "tumour"))])


def test_a_site_that_lacks_a_level_takes_a_degree_of_freedom_from_the_interaction():
    table = run(options.study("lrt-sites"), lopsided(["c"]))["step"]["t"]
    np.testing.assert_allclose(table["PValue"], chi2.sf(table["LR"], 1), rtol=1e-9)


@pytest.mark.parametrize("case", ["lrt-sites", "voom-sites"])
def test_an_effect_at_one_site_cannot_differ_between_sites(case):
    with pytest.raises(fedomics.StudyError, match="two sites"):
        run(options.study(case), lopsided(["b", "c"]))


@pytest.mark.parametrize("case", ["ql-sites", "limma-sites"])
def test_the_policy_judges_the_null_model_of_a_site_interaction(case):
    cut = options.sites(case)
    for site in cut.values():
        site.samples["tissue"] = ["tumour"] + ["normal"] * (len(site.samples) - 1)
    with pytest.raises(fedomics.PolicyError, match="min_group"):
        fedomics.simulate(options.study(case), cut)


def test_offsets_at_only_some_sites_stop_the_run_unless_switched_off():
    cut = options.sites("ql-lengths")
    cut["b"] = replace(cut["b"], lengths=None)
    with pytest.raises(fedomics.StudyError, match="2 have gene lengths"):
        run(options.study("ql"), cut)
    with pytest.raises(fedomics.InputError, match=r"site b: .*lengths"):
        run(helpers.study(offsets="lengths"), cut)
    ignored = run(helpers.study(method="edger-ql", offsets="none"), cut)["lrt"]["t"]
    assert_close(ignored, helpers.fixture("options/ql"), 1e-4, 2e-3)


@pytest.mark.parametrize(("change", "message"), [(np.exp, "Take its log"), (lambda x: x + 60, "one unit")])
def test_offsets_on_another_scale_are_refused(change, message):
    cut = options.sites("ql-sample-offsets")
    cut["c"].samples["offset"] = change(cut["c"].samples["offset"])
    with pytest.raises(fedomics.InputError, match=message):
        run(options.study("ql-sample-offsets"), cut)


def test_the_lengths_of_a_gene_that_one_sample_has_stay_at_its_site():
    tables = []
    for stretch in (1, 30):
        cut = options.sites("ql-lengths")
        cut["a"].counts.loc["g009", "s02"] = 700
        cut["a"].lengths.loc["g009", "s02"] *= stretch
        tables.append(run(helpers.study(method="edger-ql", filter=False), cut, precision="protected")["lrt"])
    assert "g009" in tables[0]["capped"].index
    pd.testing.assert_frame_equal(tables[0]["t"], tables[1]["t"], check_exact=True)


@pytest.mark.parametrize("keys", [{"offsets": "samples"}, {"dispersion": 0.16}])
def test_other_offsets_or_another_dispersion_count_as_another_normalisation(keys):
    study = options.study("ql")
    study["steps"].append(study["steps"][0] | {"name": "second"} | keys)
    with pytest.raises(fedomics.PolicyError, match="2 different normalisations"):
        fedomics.simulate(study, options.sites("ql-sample-offsets"))


@pytest.mark.parametrize("keys", [{}, {"method": "edger-ql", "dispersion": 0.1}])
def test_without_replicates_only_a_fixed_dispersion_will_do(keys):
    with pytest.raises(fedomics.StudyError, match="give edger-lrt a fixed `dispersion`"):
        run(helpers.study("~ tissue", **keys), options.sites("lrt-no-replicates"))


@pytest.mark.parametrize("genes", [1, 2, 3, 12])
@pytest.mark.parametrize("method", ["edger-ql", "edger-lrt"])
def test_a_handful_of_genes(method, genes):
    counts = helpers.fixture("counts").loc[lambda table: table.min(axis=1) > 20].head(genes + 1).tail(genes)
    study = helpers.study(test=helpers.TUMOUR | {"lfc": 0.1}, method=method, robust=True, normalization="given")
    table = run(study, helpers.sites(counts=counts), precision="protected")["lrt"]["t"]
    assert len(table) == genes
    assert table["PValue"].between(0, 1).all()


@pytest.mark.parametrize("dispersion", [1e-9, 1e-3, 3.0, 20.0])
def test_the_common_dispersion_is_found_from_poisson_to_wild(dispersion):
    random, samples = np.random.default_rng(1), helpers.fixture("samples")
    means = random.gamma(1 / dispersion, dispersion * np.exp(random.uniform(5, 8, (400, 1))), (400, 48))
    counts = pd.DataFrame(random.poisson(means), columns=samples.index).rename(index="g{}".format)
    samples["offset"] = 0.0
    study, cut = helpers.study("~ tissue", method="edger-ql", offsets="samples"), helpers.sites(None, counts, samples)
    protected, exact = (run(study, cut, precision=precision) for precision in ("protected", "exact"))
    for result in (protected, exact):
        assert result.run["steps"]["lrt"]["common_dispersion"] == pytest.approx(min(dispersion, 4), rel=0.15, abs=2e-5)
    assert_close(protected["lrt"]["t"], exact["lrt"]["t"], 3e-3, 5e-2)


@pytest.mark.parametrize("seed", range(3))
def test_sparse_and_wild_counts_give_the_same_answer_at_both_precisions(seed):
    random, samples = np.random.default_rng(seed), helpers.fixture("samples")
    cells = samples.groupby(["tissue", "grade"]).ngroup()
    means = np.exp(np.minimum(random.normal(1, 3, (300, 1)) + random.normal(0, 3, (300, 6))[:, cells], 13))
    counts = pd.DataFrame(random.poisson(random.gamma(2, means / 2)), columns=samples.index).rename(index="g{}".format)
    study = helpers.study(["~ tissue * grade", "~ patient + tissue", "~ site + age + tissue"][seed], method="edger-ql")
    protected, exact = (
        run(study, helpers.sites(counts=counts), precision=p)["lrt"]["t"] for p in ("protected", "exact")
    )
    assert not protected.isna().any(axis=None) and not exact.isna().any(axis=None)
    assert (np.abs(protected["F"] - exact["F"]) / (1 + exact["F"])).quantile(0.99) < 0.05


@pytest.mark.parametrize("method", ["edger-lrt", "edger-ql"])
def test_a_threshold_holds_for_genes_that_are_abundant_only_outside_the_comparison(method, monkeypatch):
    random, size = np.random.default_rng(0), 600
    samples = pd.DataFrame({"grade": np.resize(["low", "mid", "high"], size), "site": np.repeat([*"abc"], size // 3)})
    means = np.exp(random.normal(5, 1.5, (200, 1))) * np.ones(size)
    for grade, most in {"low": 0.02, "mid": 0.2, "high": 4000}.items():
        means[:60, samples["grade"] == grade] = random.uniform(0, most, (60, 1))
    counts = pd.DataFrame(random.poisson(random.gamma(20, means / 20))).rename(index="g{}".format, columns="s{}".format)
    cut = helpers.sites(counts=counts, samples=samples.set_axis(counts.columns))
    test = {"term": "grade", "level": "mid", "versus": "low", "lfc": 1}
    study = helpers.study("~ site + grade", test, method=method, filter=False)

    got = fedomics.simulate(study, cut)["lrt"]["t"]
    monkeypatch.setattr(ratios, "_coarseness", np.ones_like)
    want = fedomics.simulate(study, cut)["lrt"]["t"]
    assert len(got) == len(counts)
    np.testing.assert_allclose(np.log(got["PValue"]), np.log(want["PValue"]), rtol=0.02, atol=0.03)
