import helpers
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fedomics
from fedomics.methods import features, influence
from fedomics.methods.edger import glm, lrt

HIGH = {"term": "grade", "level": "high", "versus": "mid"}
CASES = {
    "covariates": helpers.study(),
    "paired": helpers.study("~ patient + tissue"),
    "interaction": helpers.study("~ tissue * grade", {"term": "grade:tissue"}, normalization="RLE"),
    "versus": helpers.study("~ site + tissue + grade", HIGH, normalization="given"),
    "site-slopes": helpers.study("~ site * age + tissue", {"term": "tissue"}, normalization="upperquartile"),
    "unfiltered": helpers.study("~ tissue + age", {"term": "age"}, normalization="none", filter=False),
}
WITHOUT_SITE = ["paired", "interaction", "unfiltered"]


def run(study, labels=None, precision="exact", **tables):
    return fedomics.simulate(study, helpers.sites(labels, **tables), precision=precision, public_data=True)


@pytest.mark.parametrize("case", WITHOUT_SITE)
def test_one_site_equals_r(case):
    helpers.assert_close(helpers.everything(run(CASES[case], [0] * 48)), helpers.fixture(case), exact=True)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("precision", ["protected", "exact"])
def test_three_sites_equal_r(case, precision):
    result = run(CASES[case], precision=precision)
    got, want = helpers.everything(result), helpers.fixture(case)
    capped = result["lrt"].get("capped", pd.DataFrame()).index
    assert len(capped) < 8
    helpers.assert_close(got.drop(capped), want.drop(capped), precision == "exact")


@st.composite
def splits(draw, units):
    """Each of so many units' site: 2 to 10 sites of very unequal sizes."""
    count = draw(st.integers(2, 10))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    shares = random.dirichlet(np.full(count, 0.5))
    return random.permutation([*range(count), *random.choice(count, units - count, p=shares)])


@settings(max_examples=25)
@given(st.data(), st.sampled_from(WITHOUT_SITE), st.sampled_from(["pairwise", "compensator"]), st.booleans())
def test_any_split_equals_one_site(data, case, masking, one_class_site):
    study = CASES[case] | {"masking": masking}
    labels = np.repeat(data.draw(splits(24)), 2) if case == "paired" else data.draw(splits(48))
    if one_class_site and case != "paired":
        tumours = helpers.fixture("samples")["tissue"] == "tumour"
        labels[(labels == 0) & tumours] = 1
        labels[0] = 0
    for precision in ("exact", "protected"):
        split, pooled = (helpers.everything(run(study, cut, precision)) for cut in (labels, [0] * 48))
        helpers.assert_close(split, pooled, precision == "exact")
        if precision == "exact":
            np.testing.assert_allclose(split["tagwise"], pooled["tagwise"], rtol=1e-5)


@pytest.mark.parametrize("count", [2, 5, 10, 30])
def test_a_site_term_equals_the_same_factor_at_one_site(count):
    samples = helpers.fixture("samples")
    samples["patient"] = np.minimum(np.arange(48) * 7 % (count + 1), count - 1)
    samples.loc[samples["patient"] == 0, "tissue"] = "normal"
    split = run(helpers.study("~ site + age + tissue"), samples["patient"], samples=samples)
    pooled = run(helpers.study("~ patient + age + tissue"), [0] * 48, samples=samples)
    helpers.assert_close(helpers.everything(split), helpers.everything(pooled), exact=True)


def test_the_ledger_holds_only_declared_releases_and_no_local_coefficient():
    result = run(CASES["paired"], precision="protected")
    genes = len(result["lrt"]["t"])
    for site in result.sites.values():
        entries = site.ledger.entries
        assert {entry.release for entry in entries} <= {
            release.name for release in lrt.RELEASES + features.RELEASES + influence.RELEASES
        }
        scores = [entry for entry in entries if entry.release == "scores"]
        assert scores[0].values == genes  # one shared coefficient, however many patients
        assert {entry.resolution for entry in scores} == {2**-7}


def test_tests_and_steps_do_not_disturb_each_other():
    study = helpers.study("~ site + tissue + grade", HIGH, normalization="given")
    study["steps"][0]["tests"] |= {"back": HIGH | {"level": "mid", "versus": "high"}, "any": {"term": "grade"}}
    study["steps"].append(helpers.study()["steps"][0] | {"name": "second"})
    result = run(study)
    helpers.assert_close(helpers.everything(result), helpers.fixture("versus"), exact=True)
    np.testing.assert_allclose(result["lrt"]["back"]["logFC"], -result["lrt"]["t"]["logFC"])
    assert list(result["lrt"]["any"])[:2] == ["logFC.grademid", "logFC.gradehigh"]
    pd.testing.assert_frame_equal(result["second"]["t"], run(helpers.study())["lrt"]["t"], check_exact=True)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e7, 1.7e9), (1, 2000)])
def test_a_numbers_unit_changes_nothing(scale, shift):
    samples = helpers.fixture("samples")
    samples["age"] = samples["age"] * scale + shift
    got = helpers.everything(run(CASES["unfiltered"], samples=samples))
    got["logFC"] *= scale
    helpers.assert_close(got, helpers.fixture("unfiltered"), exact=True)


@pytest.mark.parametrize("formula", ["~ 0 + tissue + site + age", "tissue + age + site", "~ (tissue + site) + `age`"])
def test_other_ways_to_write_a_model(formula):
    helpers.assert_close(helpers.everything(run(helpers.study(formula))), helpers.fixture("covariates"), exact=True)


@pytest.mark.parametrize("seed", range(6))
def test_sparse_and_wild_counts_converge_to_the_same_answer_at_both_precisions(seed):
    random = np.random.default_rng(seed)
    samples = helpers.fixture("samples")
    cells = samples.groupby(["tissue", "grade"]).ngroup()
    means = np.exp(np.minimum(random.normal(1, 3, (300, 1)) + random.normal(0, 3, (300, 6))[:, cells], 13))
    counts = pd.DataFrame(random.poisson(random.gamma(2, means / 2)), columns=samples.index).rename(index="g{}".format)
    study = helpers.study(["~ tissue * grade", "~ patient + tissue", "~ site + age + tissue"][seed % 3])
    protected, exact = (run(study, precision=p, counts=counts)["lrt"]["t"]["LR"] for p in ("protected", "exact"))
    assert not protected.isna().any() and not exact.isna().any()
    assert (np.abs(protected - exact) / (1 + exact)).quantile(0.99) < 0.05


def test_a_gene_that_does_not_converge_gets_no_test(monkeypatch):
    monkeypatch.setattr(glm, "_MOST_ROUNDS", 4)
    result = run(helpers.study(), precision="protected")
    missing = result["lrt"]["t"]["PValue"].isna()
    assert 0 < missing.sum() < 50
    assert repr(missing.idxmax()) in result.run["steps"]["lrt"]["notices"][0]
    assert result["lrt"]["t"]["FDR"][~missing].between(0, 1).all()


@pytest.mark.parametrize("genes", [1, 2, 3, 8])
def test_a_handful_of_genes(genes):
    counts = helpers.fixture("counts").loc[lambda table: table.min(axis=1) > 20].head(genes)
    table = run(helpers.study(), precision="protected", counts=counts)["lrt"]["t"]
    assert len(table) == genes
    assert table["PValue"].between(0, 1).all()


def test_each_dropped_gene_has_a_reason():
    tables = run(helpers.study())["lrt"]
    assert sorted([*tables["t"].index, *tables["dropped"].index]) == list(helpers.fixture("counts").index)
    assert tables["dropped"]["reason"].str.contains("CPM").all()
