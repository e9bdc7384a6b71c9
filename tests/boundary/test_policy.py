import helpers
import numpy as np
import pandas as pd
import pytest

import fedomics
from fedomics.boundary.releases import GENE_TOTALS


def with_tumours(*ids):
    samples = helpers.fixture("samples")
    samples["tissue"] = np.where(samples.index.isin(ids), "tumour", "normal")
    return samples


def with_age_only_for(*ids):
    samples = helpers.fixture("samples")
    samples["age"] = samples.index.isin(ids)
    return samples.astype({"age": float})


def two_steps(formula, test, **keys):
    study = helpers.study(top={"variables": helpers.VARIABLES | {"revised": ["normal", "tumour"]}})
    return study | {"steps": [*study["steps"], helpers.study(formula, test, **keys)["steps"][0] | {"name": "again"}]}


def with_one_relabelled():
    samples = helpers.fixture("samples")
    return samples.assign(revised=samples["tissue"].where(samples.index != "s21", "tumour"))


EXACT = {"precision": "exact"}
CONSENT = {"policy": {"allow_exact": True}}
REFUSALS = {
    "two sites": (helpers.study(), helpers.sites([0] * 24 + [1] * 24), "min_sites = 3 .* 2 sites"),
    "stricter site": (helpers.study(), helpers.sites(b={"policy": {"min_sites": 4}}), "^site b: .*min_sites = 4"),
    "exact": (helpers.study(top=EXACT), helpers.sites(a=CONSENT, c=CONSENT), "^site b: .*allow_exact"),
    "small level": (helpers.study(), helpers.sites(samples=with_tumours("s01", "s22", "s23", "s40")), "tumour: 4 in"),
    "small remainder": (
        helpers.study(),
        helpers.sites(samples=with_tumours("s01", "s02", "s03", "s04", "s05", "s40")),
        "^site a: .*tumour: the other sites hold only 1",
    ),
    "small cell": (
        helpers.study("~ tissue * grade"),
        helpers.sites(),
        "tissue = normal, grade = low: the other sites hold only 4",
    ),
    "two with a dose": (
        helpers.study(),
        helpers.sites(samples=with_age_only_for("s01", "s21")),
        "(?s)site a: .*'s01'.*site b: .*'s21'",
    ),
    "the rest cancelled by a site's mean": (
        helpers.study(),
        helpers.sites(samples=with_tumours(*(f"s{n:02}" for n in [*range(1, 7), 21, *range(37, 49)]))),
        "^site b: .*'s21'",
    ),
    "steps that differ in one sample": (
        two_steps("~ site + age + revised", {"term": "revised"}),
        helpers.sites(samples=with_one_relabelled()),
        "^site b: .*'s21'",
    ),
    "two normalisations": (two_steps("~ tissue", helpers.TUMOUR, normalization="RLE"), helpers.sites(), "2 different"),
    "a far threshold": (helpers.study(test=helpers.TUMOUR | {"lfc": 1.5}), helpers.sites(), "lfc above 1"),
    "one for edger-ql": (
        helpers.study(test=helpers.TUMOUR | {"lfc": 3}, method="edger-ql"),
        helpers.sites(),
        "above 2",
    ),
    "a small fixed dispersion": (helpers.study(dispersion=0.01), helpers.sites(), "dispersion below 0.1"),
    "lone covariate": (helpers.study(), helpers.sites(samples=with_age_only_for("s21")), "^site b: .*'s21'"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_comes_before_any_expression_leaves(case, released, tmp_path):
    study, sites, message = REFUSALS[case]
    with pytest.raises(fedomics.PolicyError, match=message):
        fedomics.simulate(study, sites, out=tmp_path / "out")
    assert not any(part.release.uses_expression for part in released)
    assert not (tmp_path / "out").exists()
    assert len(fedomics.simulate(study, sites, public_data=True)["lrt"]["t"]) > 200


def test_a_lenient_site_still_enforces_its_peers_min_group():
    samples = with_tumours("s01", "s02", "s03", "s04", "s05", "s40")
    with pytest.raises(fedomics.PolicyError, match=r"^site a: policy min_group = 5"):
        fedomics.simulate(helpers.study(), helpers.sites(samples=samples, a={"policy": {"public_data": True}}))


def test_a_level_that_one_site_alone_holds_is_admitted():
    samples = with_tumours("s01", "s02", "s03", "s04", "s05")
    assert fedomics.simulate(helpers.study(), helpers.sites(samples=samples)).run["steps"]["lrt"]["samples"] == 48


def test_exact_runs_with_every_sites_consent():
    result = fedomics.simulate(helpers.study(top=EXACT), helpers.sites(a=CONSENT, b=CONSENT, c=CONSENT))
    helpers.assert_close(helpers.everything(result), helpers.fixture("covariates"), exact=True)


def test_public_data_changes_no_result():
    tables = [
        helpers.everything(fedomics.simulate(helpers.study(), helpers.sites(), public_data=p)) for p in (False, True)
    ]
    pd.testing.assert_frame_equal(*tables, check_exact=True)


@pytest.mark.parametrize(
    ("keys", "labels", "cap"),
    [
        ({}, None, None),
        ({"filter": False}, None, 1),
        ({}, [0] * 16 + [1] * 16 + [2] * 15 + [3], 15),  # a site of one lets a gene pass on one sample
    ],
)
def test_a_count_that_one_patient_alone_has_is_never_summed(keys, labels, cap, released):
    counts = helpers.fixture("counts")
    counts.loc["lone"] = np.where(counts.columns == "s05", 77_777, 0)
    tables = fedomics.simulate(helpers.study(**keys), helpers.sites(labels, counts), public_data=True)["lrt"]
    totals = np.concatenate([part.values for part in released if part.release == GENE_TOTALS])
    assert len(totals) and 77_777 not in totals
    if cap:
        assert tables["capped"].loc["lone", "count"] == cap
        assert tables["t"].loc["lone", "logCPM"] < tables["t"]["logCPM"].median()
    else:
        assert "lone" in tables["dropped"].index


def test_a_copied_site_is_refused():
    sites = helpers.sites()
    with pytest.raises(fedomics.InputError, match="a and d hold the same samples"):
        fedomics.simulate(helpers.study(), sites | {"d": sites["a"]})
