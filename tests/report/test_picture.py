"""The PCA of a correction: close to the pooled one, and about groups alone."""

import helpers
import numpy as np
import pandas as pd
import pytest

import fedomics
from fedomics.methods.linear.picture import _about_mean, _blurred_products
from fedomics.report.sections.correction import clear_shares

STUDY = {
    "name": "picture",
    "variables": {"label": ["a", "b"], "kit": ["old", "new"]},
    "steps": [{"name": "fix", "method": "remove-batch-effect", "keep": "~ label"}],
}


def cohort(sizes, features=1500, shares=None):
    """Returns the pooled values and the sites."""
    random, sites, pooled = np.random.default_rng(3), {}, []
    effect, kit = random.normal(0, 1, (2, features))
    for number, size in enumerate(sizes):
        ids = [f"s{number}-{i}" for i in range(size)]
        label = np.arange(size) < size * (shares[number] if shares else 0.5)
        new = np.arange(size) % 2 == 0
        values = 20 + random.normal(0, 1 + number / 2, features) + np.outer(label, effect) + np.outer(new, kit) / 2
        pooled.append(
            pd.DataFrame((values + random.normal(0, 0.5, values.shape)).T, columns=ids).rename(index="f{}".format)
        )
        sheet = pd.DataFrame({"label": np.where(label, "b", "a"), "kit": np.where(new, "new", "old")}, ids)
        sites[f"site{number}"] = fedomics.Site(intensities=pooled[-1], samples=sheet)
    return pd.concat(pooled, axis=1), sites


def scores_of(result):
    return pd.concat([site.tables["fix"]["pca"] for site in result.sites.values()])


def assert_like_pooled(result, step, stage, values):
    values = values.dropna()
    left, lengths, _ = np.linalg.svd(values.T - values.T.mean(), full_matrices=False)
    found = pd.concat([site.tables[step]["pca"] for site in result.sites.values()]).loc[values.columns]
    assert abs(np.corrcoef(left[:, 0], found[f"PC1_{stage}"])[0, 1]) > 0.97
    assert result.run["steps"][step][f"pc1_{stage}"] == pytest.approx(lengths[0] ** 2 / np.sum(lengths**2), abs=0.08)


@pytest.mark.parametrize("method", ["remove-batch-effect", "combat"])
@pytest.mark.parametrize("batch", ["site", "kit"])
def test_the_first_component_is_that_of_the_pooled_values(method, batch):
    pooled, sites = cohort([20, 30, 24], shares=[0.2, 0.8, 0.5])
    result = fedomics.simulate(STUDY | {"steps": [STUDY["steps"][0] | {"method": method, "batch": batch}]}, sites)
    assert_like_pooled(result, "fix", "before", pooled)
    assert_like_pooled(result, "fix", "after", helpers.pooled_table(result, "fix"))


def test_it_matches_a_pooled_pca_of_five_real_laboratories():
    study, sites = helpers.real_study("ecoli/rbe")
    result = fedomics.simulate(study, sites)
    assert_like_pooled(result, "rbe", "after", helpers.pooled_table(result, "rbe"))
    assert result.run["rounds"] <= 8


def test_each_ellipse_is_the_mean_and_covariance_of_its_samples():
    _, sites = cohort([20, 30, 24])
    result = fedomics.simulate(STUDY, sites)
    sheet = pd.concat([site.samples.assign(site=name) for name, site in sites.items()])
    groups = result["fix"]["pca-groups"]
    assert len(groups) == 2 * (3 + 2)
    for row in groups.itertuples():
        points = scores_of(result).loc[sheet[row.by] == row.group, [f"PC1_{row.Index}", f"PC2_{row.Index}"]]
        assert row.samples == len(points)
        assert row[4:] == pytest.approx([*points.mean(), *points.cov().to_numpy()[[0, 0, 1], [0, 1, 1]]], abs=1e-3)


def test_a_site_smaller_than_a_group_adds_nothing_and_still_sees_its_samples(released):
    result = fedomics.simulate(STUDY, cohort([20, 30, 24, 4])[1])
    groups = result["fix"]["pca-groups"].loc["after"]
    assert "site3" not in set(groups["group"])
    assert groups.groupby("by")["samples"].sum().tolist() == [74, 74]
    assert len(result.sites["site3"].tables["fix"]["pca"]) == 4
    covariances = [p.values for p in released if p.release.name == "mixture-covariance" and p.values.size > 100]
    assert sorted(bool(part.any()) for part in covariances) == [False, True, True, True]


@pytest.mark.parametrize(
    "shares",
    [[0.1, 0.1, 0, 1, 1], [0.5, 0.1, 0, 1, 1]],
    ids=["the large sites hold four", "one site could subtract all but two"],
)
def test_a_factor_is_not_shown_if_the_small_sites_made_up_its_group(shares):
    result = fedomics.simulate(STUDY, cohort([20, 20, 20, 4, 4], shares=shares)[1])
    assert set(result["fix"]["pca-groups"]["by"]) == {"site"}


def relabelled(sites, **columns):
    """Each column gives, per site, the rows that have its second level."""
    for name, chosen in columns.items():
        for site, rows in zip(sites.values(), chosen, strict=True):
            site.samples[name] = [STUDY["variables"][name][row in rows] for row in range(len(site.samples))]
    return sites


@pytest.mark.parametrize(
    ("second", "shown"),
    [
        ([range(20), range(20), [0], []], False),
        ([range(20), range(20), [0, 1], []], False),
        ([range(20), range(19), range(3), []], False),
        ([range(20), [0], range(10), []], False),
        ([range(20), range(10), range(10), []], True),
    ],
    ids=["one sample", "two", "four", "one after a site's own part", "many"],
)
def test_levels_are_not_placed_if_subtracting_sites_leaves_a_few_samples(second, shown):
    study = STUDY | {"steps": [STUDY["steps"][0] | {"batch": "kit"}]}
    study["variables"] = dict(reversed(STUDY["variables"].items()))
    result = fedomics.simulate(study, relabelled(cohort([20] * 4, features=64)[1], label=second))
    assert set(result["fix"]["pca-groups"]["by"]) == {"site", "kit", *["label"] * shown}


def test_of_two_factors_that_differ_by_one_sample_only_the_first_is_placed():
    steps = [STUDY["steps"][0] | {"name": "other", "keep": "~ kit"}, *STUDY["steps"]]
    sites = relabelled(cohort([20] * 3, features=64)[1], kit=[range(11), range(10), range(10)])
    result = fedomics.simulate(STUDY | {"steps": steps}, sites, public_data=True)
    assert set(result["fix"]["pca-groups"]["by"]) == {"site", "label"}


@pytest.mark.parametrize("size", [6, 30])
def test_noise_is_not_called_a_component(size):
    sites, random = cohort([size] * 3)[1], np.random.default_rng(size)
    for site in sites.values():
        site.intensities[:] = random.normal(20, 1, site.intensities.shape) + random.normal(0, 2, (1500, 1))
    result = fedomics.simulate(STUDY, sites)
    assert [len([*clear_shares(result.run["steps"]["fix"], stage)]) for stage in ("before", "after")] == [2, 0]
    page = result.files()["report.html"]
    assert page.count(b"No component stands out") == page.count(b"PC1 (about") > 0


def test_with_few_features_there_is_no_picture_and_no_release():
    result = fedomics.simulate(STUDY, cohort([10, 10, 10], features=30)[1])
    assert "mixture-covariance" not in result.run["releases"]
    assert b"There is no PCA" in result.files()["report.html"]


@pytest.mark.parametrize("size", [3, 30, 1000])
def test_no_eigenvector_of_the_total_is_an_outlier(size):
    random = np.random.default_rng(size)
    sites = random.normal(size=(3, 20, 128))
    sites[0, 0] *= size

    def likeness(products):
        leading = np.linalg.eigh(_about_mean(products)[1])[1][:, -10:]
        return np.max((sites[0, 0] @ leading) ** 2) / np.sum(sites[0, 0] ** 2)

    rows = np.column_stack([np.ones(60), sites.reshape(60, -1)])
    assert likeness(rows.T @ rows) > 0.8
    assert likeness(sum(_blurred_products(values, 5, 3, 0) for values in sites)) < 0.4


def test_of_many_sites_only_the_largest_are_drawn():
    files = fedomics.simulate(STUDY, cohort([6] * 12 + [8, 8], features=64)[1]).files()
    assert b"The 12 largest of 14 groups" in files["report.html"]
    assert b"site13 (n = 8)" in files["sites/site9/report.html"]
    assert b"s9-0: site9" in files["sites/site9/report.html"]
