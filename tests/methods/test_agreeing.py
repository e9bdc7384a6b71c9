"""What the sites settle before any model is fitted: features, design, and the median library size."""

from types import SimpleNamespace

import helpers
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fedomics
from fedomics.methods.median import median_library_size


@given(st.lists(st.floats(1, 1e12) | st.integers(10**9, 10**9 + 3).map(float), min_size=1, max_size=12))
def test_the_median_is_exact(sizes):
    alone = SimpleNamespace(sum=lambda *parts: [part.values for part in parts])
    assert median_library_size(np.array(sizes), len(sizes), alone) == np.median(sizes)


def changed(sites, name, counts):
    return sites | {name: fedomics.Site(counts, sites[name].samples)}


def test_features_are_joined_by_id_and_a_missing_row_is_not_zero():
    names = {"g010": "β-glöbin 基因", "g011": "007", "g012": "NA", "g013": "x" * 500}
    counts = helpers.fixture("counts").rename(index=names)
    sites = helpers.sites(counts=counts)
    sites = changed(sites, "a", sites["a"].counts.iloc[::-1, ::-1].drop("g020"))
    sites = changed(sites, "b", pd.concat([sites["b"].counts, sites["b"].counts.add_prefix("extra", axis=0)]))
    got = fedomics.simulate(helpers.study(filter=False), sites, precision="exact", public_data=True)
    want = fedomics.simulate(
        helpers.study(filter=False), helpers.sites(counts=counts.drop("g020")), precision="exact", public_data=True
    )
    assert set(got["lrt"]["t"].index) == set(counts.index) - {"g020"}
    helpers.assert_close(helpers.everything(got).sort_index(), helpers.everything(want).sort_index(), exact=True)
    assert got.sites["c"].left_out == {"g020": "not at every site"}


def test_versioned_ids_at_one_site_stop_the_run_unless_the_study_strips_them():
    sites = helpers.sites(counts=helpers.fixture("counts").rename(index=lambda name: "ENSG" + name[1:]))
    sites = changed(sites, "b", sites["b"].counts.add_suffix(".12", axis=0))
    with pytest.raises(fedomics.InputError, match=r"site b: only 0 of the 400 .*'ENSG001.12'.*strip_versions"):
        fedomics.simulate(helpers.study(), sites)
    result = fedomics.simulate(helpers.study(top={"features": {"strip_versions": True}}), sites)
    assert len(result["lrt"]["t"]) == len(helpers.fixture("covariates"))


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        (
            "~ site + tissue",
            lambda s: s.assign(tissue=np.where(s.site == "a", "tumour", "normal")),
            "'tissue' .* 'site'",
        ),
        ("~ patient + age + tissue", lambda s: s, "'age' cannot be told apart from 'patient'"),
        ("~ age + tissue", lambda s: s.assign(age=(s.tissue == "tumour") * 3.3 + 1), "'tissue' .* 'age'"),
        ("~ age + tissue", lambda s: s.assign(age=0.1), "'age' cannot be told apart from a constant"),
        ("~ grade + tissue", lambda s: s.replace("high", "mid"), "no site has a sample with grade = high"),
        (
            "~ tissue * grade",
            lambda s: s.iloc[[0, 1, 20, 21, 44, 45]].assign(grade=["low", "low", "mid", "mid", "high", "high"]),
            "no residual",
        ),
    ],
)
def test_a_design_that_cannot_be_fitted_is_refused_by_name(formula, change, message):
    with pytest.raises(fedomics.StudyError, match=f"^step 'lrt': .*{message}"):
        fedomics.simulate(helpers.study(formula), helpers.sites(samples=change(helpers.fixture("samples"))))


def test_another_kind_of_id_is_named_with_its_site():
    sites = helpers.sites(counts=helpers.fixture("counts").rename(index=lambda name: "ENSG" + name[1:]))
    sites = changed(sites, "c", sites["c"].counts.rename(index=lambda name: "ABC" + name[4:]))
    with pytest.raises(fedomics.InputError, match="Ensembl gene ids at 'a', 'b'; gene symbols at 'c'"):
        fedomics.simulate(helpers.study(), sites)


def test_a_filtered_table_stops_the_run_or_if_most_is_left_gives_a_notice():
    sites = helpers.sites()
    with pytest.raises(fedomics.InputError, match=r"only 100 of the 400 .* 'b' are short, so they were probably filt"):
        fedomics.simulate(helpers.study(), changed(sites, "b", sites["b"].counts[:100]))
    result = fedomics.simulate(helpers.study(), changed(sites, "b", sites["b"].counts[:300]))
    assert "at every site: a 300 of 400; b 300 of 300; c 300 of 400." in repr(result)


LIMMA = {"method": "limma", "formula": "~ site + tissue", "tests": {"t": helpers.TUMOUR}}


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            lambda s: s.assign(grade=s.site.map({"a": "low", "b": "mid", "c": "high"})),
            fedomics.StudyError,
            "'late'.*rank",
        ),
        (
            lambda s: s.assign(grade=["high", *["low", "low", "mid"] * 15, "low", "mid"]),
            fedomics.PolicyError,
            "grade = high: 1",
        ),
    ],
)
def test_a_later_steps_design_is_refused_before_the_first_step_releases_anything(released, change, error, message):
    study = helpers.steps(LIMMA, LIMMA | {"name": "late", "formula": "~ site + grade + tissue"})
    with pytest.raises(error, match=message):
        fedomics.simulate(study, helpers.intensity_sites(samples=change(helpers.fixture("samples"))))
    assert released and not any(part.release.uses_expression for part in released)


def rescaled(name, change, others=lambda logs: logs):
    sites = helpers.intensity_sites()
    return {
        n: fedomics.Site(None, s.samples, {}, (change if n == name else others)(s.intensities))
        for n, s in sites.items()
    }


def test_a_site_on_another_scale_is_stopped(released):
    log10 = rescaled("b", lambda logs: logs * np.log10(2))
    with pytest.raises(fedomics.InputError, match=r"^site b: .*smaller .* this site uses log10"):
        fedomics.simulate(helpers.steps(LIMMA), log10)
    logged = rescaled("c", lambda logs: logs - logs.min(axis=None) + 1, lambda logs: 2**logs)
    with pytest.raises(fedomics.InputError, match=r"^site c: .*logged already"):
        fedomics.simulate(helpers.steps({"method": "log2"}, LIMMA), logged)
    assert {part.release.name for part in released if part.release.uses_expression} == {"scale-bands"}
    assert "spread of values differs" in repr(fedomics.simulate(helpers.steps(LIMMA, features={"logged": True}), log10))


def test_a_shift_at_one_site_is_a_batch_effect_and_not_another_scale():
    result = fedomics.simulate(helpers.steps(LIMMA), rescaled("b", lambda logs: logs - 14))
    want = fedomics.simulate(helpers.steps(LIMMA), helpers.intensity_sites())
    np.testing.assert_allclose(result["limma"]["t"]["logFC"], want["limma"]["t"]["logFC"], atol=1e-8)
    assert "spread" not in repr(result)


def test_identical_lists_need_no_sketch_and_give_what_a_sketch_gives():
    names = {"g010": "β-glöbin 基因", "g011": "007", "g012": "NA", "g013": "x" * 500}
    same = helpers.sites(counts=helpers.fixture("counts").rename(index=names))
    swapped = changed(same, "a", same["a"].counts.iloc[[1, 0, *range(2, len(same["a"].counts))]])
    results = [fedomics.simulate(helpers.study(filter=False), sites) for sites in (same, swapped)]
    sketched = [any(entry.release == "feature-sketch" for entry in one.sites["a"].ledger.entries) for one in results]
    assert sketched == [False, True]
    assert list(results[0]["lrt"]["t"].index) == list(same["a"].counts.index)
    pd.testing.assert_frame_equal(*map(helpers.everything, results), check_exact=True)
