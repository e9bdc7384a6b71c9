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
