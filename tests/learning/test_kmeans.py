import numpy as np
import pandas as pd
import pytest
from cohorts import cut, group_data, own_rows, rounds_of, standardized, study
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import integers
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import fedomics
from fedomics.stats.agreement import cells_to_hide


def clusters(result, column="cluster"):
    return own_rows(result, "kmeans", "clusters")[column].to_numpy()


@pytest.mark.parametrize(
    ("samples", "features", "k", "distance"),
    [(120, 300, 2, 0.25), (300, 500, 8, 0.4), (150, 20, 4, 1), (300, 500, 3, 0.18)],
)
def test_clusters_are_as_good_as_pooled_scikit_learn(samples, features, k, distance):
    ours, theirs = [], []
    for seed in range(3):
        values, labels = group_data(samples, features, k, distance, seed)
        result = fedomics.simulate(study({"method": "kmeans", "k": k}), cut(values))
        ours.append(adjusted_rand_score(labels, clusters(result)))
        theirs.append(
            adjusted_rand_score(labels, KMeans(k, n_init=10, random_state=0).fit_predict(standardized(values)))
        )
        assert rounds_of(result, "kmeans") <= 40
    assert np.mean(ours) > max(np.mean(theirs) - 0.05, 0.7)


def test_a_range_chooses_k_and_centroids_are_cluster_means():
    values, labels = group_data(180, 200, 3, 0.7)
    result = fedomics.simulate(study({"method": "kmeans", "k": "2-6"}), cut(values))
    choice, found = result["kmeans"]["choice"], clusters(result)
    assert (
        result.run["steps"]["kmeans"]["k"] == choice["silhouette"].idxmax() == choice["calinski_harabasz"].idxmax() == 3
    )
    assert choice["inertia"].is_monotonic_decreasing
    assert adjusted_rand_score(labels, found) == 1
    assert np.array_equal(found, clusters(result, "k3"))
    assert len(set(clusters(result, "k5"))) == 5
    assert list(result["kmeans"]["sizes"]["samples"]) == [60] * 3
    errors = result["kmeans"]["centroids"].to_numpy().T - pd.DataFrame(values + 20).groupby(found).mean().to_numpy()
    assert 0.01 < errors.std() < 60**-0.5  # blurred, but by less than a standard error


def test_a_label_gives_rand_indices_and_tables_without_small_cells():
    values, groups = group_data(120, 200, 2, 0.7)
    labels, sites = groups.copy(), np.arange(120) % 6
    labels[np.flatnonzero(groups)[:2]] = 0
    sites[np.flatnonzero((sites == 0) & (groups == 0))[1:]] = 1
    result = fedomics.simulate(study({"method": "kmeans", "k": 2, "label": "label"}), cut(values, labels, sites))
    figures, found = result.run["steps"]["kmeans"], clusters(result)
    assert figures["ari"] == pytest.approx(adjusted_rand_score(labels, found))
    assert figures["ari_site"] == pytest.approx(adjusted_rand_score(sites, found))
    assert "ari_clean" not in figures
    assert result["kmeans"]["by-label"].isna().all(axis=None)  # with its margins, any cell would give the others

    by_site, true = result["kmeans"]["by-site"], pd.crosstab(found, sites).to_numpy()
    shown = by_site.notna().to_numpy()
    assert shown.any()
    assert not shown[:, 0].any()
    assert np.array_equal(by_site.to_numpy(float, na_value=np.nan)[shown], true[shown])


@given(arrays(int, array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=5), elements=integers(0, 30)))
def test_no_small_cell_is_shown_or_alone_in_its_row_or_column(table):
    hidden = cells_to_hide(table, 5)
    assert hidden[(table > 0) & (table < 5)].all()
    assert 1 not in (*hidden.sum(axis=0), *hidden.sum(axis=1))


def test_a_tiny_cluster_never_gets_a_centroid():
    values, _ = group_data(30, 20, 2, 3.0)
    values[:2] += 30 * np.random.default_rng(1).normal(size=20)
    result = fedomics.simulate(study({"method": "kmeans", "k": 6}), cut(values))
    sizes = np.bincount(clusters(result), minlength=7)[1:]
    assert (sizes < 5).any()
    assert list(result["kmeans"]["centroids"].isna().all()) == list(sizes < 5)
    assert result["kmeans"]["sizes"]["samples"][(sizes > 0) & (sizes < 5)].isna().all()
    assert "hidden" in repr(result)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"k": 1}, "from 2 to 30"),
        ({"k": "many"}, "from 2 to 30"),
        ({"k": 2.5}, "from 2 to 30"),
        ({}, "k: this key is required"),
        ({"k": 7}, "at most 6 clusters"),
        ({"k": 2, "label": "lable"}, "Did you mean 'label'"),
    ],
)
def test_bad_keys_are_named(keys, message):
    with pytest.raises(fedomics.StudyError, match=message):
        fedomics.simulate(study({"method": "kmeans", **keys}), cut(group_data(30, 20, 2, 1.0)[0]))


def test_weak_clusters_among_very_many_features_are_found():
    values, labels = group_data(60, 20_000, 2, 0.1, 1)
    result = fedomics.simulate(study({"method": "kmeans", "k": 2}), cut(values))
    assert adjusted_rand_score(labels, clusters(result)) > 0.85


def test_the_clean_run_after_two_corrections_stays_within_40_rounds():
    corrections = ({"method": method, "keep": "~ label"} for method in ("remove-batch-effect", "combat"))
    keys = study(*corrections, {"method": "kmeans", "k": 2, "label": "label"})
    result = fedomics.simulate(keys, cut(*group_data(90, 300, 2, 0.4)))
    assert result.run["steps"]["kmeans"]["ari_clean"] == 1
    assert rounds_of(result, "kmeans") <= 40
