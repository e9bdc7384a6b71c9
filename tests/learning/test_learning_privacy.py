"""What the hub can tell about one sample from everything that the learning steps open."""

import tomllib

import helpers
import numpy as np
import pandas as pd
import pytest
from cohorts import cut, factor_data, group_data, own_rows, squared_correlations, standardized, study, watch_hub

import fedomics
from fedomics.boundary.releases import DECLARED
from fedomics.stats.tree_kernels import BITS

PROFILES = ("blurred-components", "loadings", "centroids")
FOREST = {"method": "random-forest", "name": "forest", "target": "label", "trees": 40}


def largest_likeness(vectors, residuals):
    """The squared correlation with any residual: of one vector, and of any sum or difference of two."""
    residuals = residuals - residuals.mean(axis=1, keepdims=True)
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True)
    largest = 0.0
    for scaled in (vectors, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)):
        centred = scaled - scaled.mean(axis=1, keepdims=True)
        products, overlaps = centred @ residuals.T, centred @ centred.T
        for sign in (1, -1):
            squares = np.add.outer(np.diag(overlaps), np.diag(overlaps)) + 2 * sign * overlaps
            reach = np.array([np.max((own + sign * products) ** 2, axis=1) for own in products])
            largest = max(largest, np.max(reach / np.maximum(squares, 1e-9 * np.diag(overlaps))))
    return squared_correlations(vectors, residuals).max(), largest


def likeness_in(name, monkeypatch, **options):
    path, sites = helpers.real_study(f"{name}/learn")
    keys, opened = tomllib.loads(path.read_text()), watch_hub(monkeypatch)
    result = fedomics.simulate(keys | {"steps": keys["steps"][:-1]}, sites, **options)
    loadings = result["pca"]["loadings"]
    values = helpers.pooled_table(result, keys["steps"][-4]["name"]).loc[loadings.index].T
    sheets = [pd.read_csv(site / "samples.tsv", sep="\t", index_col=0).assign(site=site.name) for site in sites]
    design = pd.get_dummies(pd.concat(sheets).loc[values.index, ["site", "condition"]]).to_numpy(float)
    standard = standardized(values.to_numpy())
    residuals = standard - design @ np.linalg.lstsq(design, standard)[0]

    vectors = np.unique(np.vstack([total for release, total in opened if release in PROFILES]), axis=0)
    assert len(vectors) > 60
    alone, paired = np.maximum(largest_likeness(vectors, residuals), largest_likeness(loadings.to_numpy().T, residuals))
    deviations = values.std().to_numpy()
    unscaled = squared_correlations(vectors * deviations, residuals * deviations).max()
    print(
        f"\n{name} {options}: {len(vectors)} vectors; alone {alone:.2f}, paired {paired:.2f}, unscaled {unscaled:.2f}"
    )
    return max(alone, paired, unscaled)


@pytest.mark.parametrize("name", ["ecoli", "serum", "breast-pairs"])
def test_no_opened_vector_or_difference_resembles_a_sample(name, monkeypatch):
    assert likeness_in(name, monkeypatch) < 0.6


def test_without_the_protection_some_do(monkeypatch):
    assert likeness_in("breast-pairs", monkeypatch, precision="exact", public_data=True) > 0.7


@pytest.mark.parametrize(("precision", "least", "most"), [("protected", 0, 0.4), ("exact", 0.99, 1)])
def test_a_centroid_less_a_level_mean_is_not_the_sample_in_which_they_differ(precision, least, most):
    values, labels = group_data(90, 400, 2, 1.0)
    keys = study({"method": "kmeans", "k": 2}, precision=precision)
    result = fedomics.simulate(keys, cut(values), public_data=True)
    level = (labels == labels[0]) & (np.arange(90) > 0)
    centroid = result["kmeans"]["centroids"].iloc[:, own_rows(result, "kmeans", "clusters")["cluster"].iloc[0] - 1] - 20
    guess = 45 * (centroid.to_numpy() - values[level].mean(axis=0))
    assert least < squared_correlations([guess], [values[0] - values[level].mean(axis=0)]).item() <= most


@pytest.mark.parametrize(("precision", "recovered"), [("protected", False), ("exact", True)])
def test_trial_clusters_that_differ_by_one_sample_do_not_give_its_scores(precision, recovered, monkeypatch):
    opened = watch_hub(monkeypatch)
    values = factor_data(90, 60, np.linspace(1, 0.5, 10))
    keys = study({"method": "pca"}, {"method": "kmeans", "k": 2}, precision=precision)
    scores = own_rows(fedomics.simulate(keys, cut(values), public_data=True), "pca", "scores").to_numpy()
    scores = np.abs(scores) / np.sqrt(np.mean(np.sum(scores**2, axis=1)))
    sums = np.unique(np.vstack([total.reshape(-1, 11) for name, total in opened if name == "cluster-sums"]), axis=0)
    first, second = np.nonzero(sums[:, :1] - sums[:, 0] == 1)
    moves = np.abs(sums[first, 1:] - sums[second, 1:])
    errors = np.sum(moves**2, axis=1)[:, None] - 2 * moves @ scores.T + np.sum(scores**2, axis=1)
    assert (np.min(errors / np.sum(scores**2, axis=1)) < 0.05) == recovered


def test_clustering_after_pca_opens_no_new_vector_but_the_centroids(monkeypatch):
    opened = watch_hub(monkeypatch)
    sites = cut(factor_data(60, 200, [1.0]))
    fedomics.simulate(study({"method": "pca"}), sites)
    known = {total.tobytes() for name, total in opened if name in PROFILES[:2]}
    fedomics.simulate(study({"method": "pca"}, {"method": "kmeans", "k": 2}), sites)
    assert {total.tobytes() for name, total in opened if name in PROFILES[:2]} == known


def test_no_node_is_small_and_no_small_class_in_a_node_is_described(monkeypatch):
    opened = watch_hub(monkeypatch)
    values, labels = group_data(150, 400, 3, 0.15)
    sites = cut(values, labels)
    sites["site0"] = fedomics.Site(
        None, sites["site0"].samples, {"policy": {"min_group": 8}}, sites["site0"].intensities
    )
    forest = (
        fedomics.simulate(study(FOREST | {"max_features": 400}, levels=3), sites).models["forest"].classifier.forest
    )
    assert forest.counts.sum(axis=1).min() == 8

    # Among 400 features some have an empty top bin, so the largest count of the others is about the class's size.
    packed = np.vstack([total for name, total in opened if name.startswith("node-counts")]).astype(np.int64)
    sizes = sum(packed >> (BITS * place) & (2**BITS - 1) for place in range(4)).max(axis=2)
    assert sizes[sizes > 0].min() == 8


def test_a_fold_never_differs_from_the_others_by_one_sample_of_a_small_class(released):
    values, labels = group_data(80, 30, 2, 1.0)
    sites = np.arange(80) % 4
    labels[np.flatnonzero((sites == 0) & (labels == 1))[1:]] = 0
    result = fedomics.simulate(study(FOREST), cut(values, labels, sites))
    assert "never trained on" in repr(result)
    assert len(own_rows(result, "forest", "predictions")) == 80
    drawn = [part.values for part in released if part.release.name == "fold-sizes" and len(part.values) == 5 * 40]
    assert sorted(counts[:, 1].any() for counts in drawn) == [False, True, True, True]


@pytest.mark.parametrize("validation", ["split", "leave-one-site-out"])
def test_figures_about_one_site_leave_only_when_asked_for_and_are_declared_so(validation):
    steps = {"method": "pca"}, {"method": "kmeans", "k": 2}, FOREST | {"validation": validation}
    result = fedomics.simulate(study(*steps), cut(*group_data(90, 200, 2, 0.5)))
    released = {entry.release for entry in result.sites["site0"].ledger.entries}
    site_level = {name for name in released if DECLARED[name].reveals.startswith("Site-level")}
    assert site_level == (set() if validation == "split" else {"node-counts-without-site", "site-metrics"})


def test_a_small_panel_s_written_loadings_are_guarded_too():
    values = factor_data(200, 100, [0.4, 0.3])
    random = np.random.default_rng(1)
    values += np.outer(np.append([3.0, -2.5], random.normal(0, 0.25, 198)), random.normal(size=100))
    values[2:8] += 2 * np.outer([1, -1] * 3, random.normal(size=100))
    standard = standardized(values)
    assert squared_correlations(np.linalg.svd(standard, False)[2][:5], standard).max() > 0.7
    loadings = fedomics.simulate(study({"method": "pca", "components": 5}), cut(values))["pca"]["loadings"]
    assert squared_correlations(loadings.T, standard).max() < 0.6
