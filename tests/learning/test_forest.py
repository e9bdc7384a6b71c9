import numpy as np
import pandas as pd
import pytest
from cohorts import LEVELS, cut, group_data, own_rows, rounds_of, study
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier

import fedomics

FOREST = {"method": "random-forest", "name": "forest", "target": "label"}
SMALL = FOREST | {"trees": 60}
RBE = {"method": "remove-batch-effect", "keep": "~ label"}


def hard_data(kind, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(450, 16) if kind == "interaction" else (240, 200))
    labels = (random.random(len(values)) < (0.2 if kind == "rare" else 0.5)).astype(int)
    if kind == "interaction":
        return values, (values[:, 0] * values[:, 1] + 0.7 * values[:, 2] + 0.2 * values[:, 3] > 0).astype(int)
    if kind == "three classes":
        labels = random.integers(3, size=len(values))
        values[:, :30] += random.normal(0, 0.4, (3, 30))[labels]
    else:
        values[:, :20] += 0.7 * labels[:, None]
    if kind == "gaps":
        values[random.random(values.shape) < 0.25] = np.nan
    return values, labels


@pytest.mark.parametrize("kind", ["weak", "interaction", "rare", "three classes", "gaps"])
def test_over_ten_seeds_it_is_as_good_as_pooled_scikit_learn(kind):
    ours, theirs = [], []
    for seed in range(10):
        values, labels = hard_data(kind, seed)
        keys = study(FOREST | {"validation": "split"}, levels=labels.max() + 1, seed=seed)
        result = fedomics.simulate(keys, cut(values, labels))
        held = own_rows(result, "forest", "predictions").index.str[1:].astype(int)
        pooled = RandomForestClassifier(random_state=seed).fit(np.delete(values, held, 0), np.delete(labels, held))
        theirs.append(metrics.matthews_corrcoef(labels[held], pooled.predict(values[held])))
        ours.append(result.run["steps"]["forest"]["mcc"])
    print(f"\n{kind}: {np.mean(ours):.3f}, scikit-learn {np.mean(theirs):.3f}")
    assert 0.9 > np.mean(ours) > np.mean(theirs) - 0.03


@pytest.mark.parametrize("classes", [2, 4])
def test_metrics_from_sums_are_those_of_the_predictions(classes):
    values, labels = group_data(240, 60, classes, 0.25)
    result = fedomics.simulate(study(SMALL, levels=classes), cut(values, labels))
    rows = own_rows(result, "forest", "predictions")
    assert list(rows["true"]) == [LEVELS[label] for label in labels]

    def expected(part):
        true, called, chances = part["true"], part["predicted"], part.filter(like="probability").to_numpy()
        f1 = {"pos_label": "b"} if classes == 2 else {"average": "macro"}
        return [
            metrics.matthews_corrcoef(true, called),
            metrics.f1_score(true, called, **f1),
            metrics.balanced_accuracy_score(true, called),
            metrics.roc_auc_score(true, chances[:, 1] if classes == 2 else chances, multi_class="ovr"),
        ]

    by_site = np.array([expected(rows.iloc[site::3]) for site in range(3)])
    tolerance = np.array([1e-3, 1e-3, 1e-3, 5e-3])  # the AUC is from histograms
    assert (np.abs(result["forest"]["site-metrics"].to_numpy() - by_site) < tolerance).all()
    assert (np.abs(result["forest"]["metrics"].to_numpy() - [expected(rows), by_site.mean(axis=0)]) < tolerance).all()
    assert np.array_equal(result["forest"]["confusion"], pd.crosstab(rows["true"], rows["predicted"]))
    assert rounds_of(result, "forest") <= 40


@pytest.mark.parametrize("validation", ["split", "leave-one-site-out"])
def test_held_out_samples_are_not_learnt_from(validation):
    values, labels = group_data(400, 50, 2, 0.0)
    result = fedomics.simulate(study(SMALL | {"validation": validation}), cut(values, labels))
    assert abs(result.run["steps"]["forest"]["mcc"]) < 0.2
    assert (
        metrics.matthews_corrcoef(
            labels, result.models["forest"].classifier.forest.probabilities(values + 20).argmax(1)
        )
        > 0.8
    )


def test_the_split_is_stratified_within_sites_and_follows_the_seed():
    values, labels = group_data(200, 20, 2, 1.0)
    sites = cut(values, labels, 4)
    first, second = (fedomics.simulate(study(SMALL | {"validation": "split"}, seed=seed), sites) for seed in (0, 1))
    for name, site in sites.items():
        held = first.sites[name].tables["forest"]["predictions"]["true"].value_counts()
        assert ((held - 0.3 * site.samples["label"].value_counts()).abs() < 1).all()
    assert set(own_rows(first, "forest", "predictions").index) != set(own_rows(second, "forest", "predictions").index)


def test_sites_with_one_class_take_part():
    values, labels = group_data(160, 50, 2, 1.0)
    sites = np.where(np.arange(160) < 80, labels, 2 + np.arange(160) % 2)
    table = fedomics.simulate(study(SMALL), cut(values, labels, sites))["forest"]["site-metrics"]
    assert list(table["mcc"].isna()) == [True, True, False, False]
    assert table["balanced_accuracy"].min() > 0.9


def test_importance_finds_the_features_that_matter_even_through_their_gaps():
    values, labels = group_data(300, 40, 2, 0.0)
    values[:, 3] += 2 * labels
    values[(labels == 1) & (np.arange(300) % 5 > 0), 8] = np.nan
    importance = fedomics.simulate(study(SMALL), cut(values, labels))["forest"]["importance"]["importance"]
    assert set(importance.index[:2]) == {"f0003", "f0008"}
    assert importance.sum() == pytest.approx(1)


@pytest.mark.parametrize("method", ["remove-batch-effect", "combat"])
def test_a_leaked_label_flatters_noise_and_the_clean_figure_does_not(method):
    random = np.random.default_rng(0)
    sites, labels = np.repeat(np.arange(4), 30), np.tile(np.arange(60) % 30 < np.repeat([3, 27], 30), 2).astype(int)
    values = random.normal(size=(120, 1500)) + random.normal(size=(4, 1500))[sites]
    steps = RBE | {"method": method}, SMALL, {"method": "kmeans", "k": 2, "label": "label"}
    result = fedomics.simulate(study(*steps), cut(values, labels, sites))
    pooled, clustering = result["forest"]["metrics"].loc["pooled"], result.run["steps"]["kmeans"]
    assert pooled["mcc"] > 0.6 > 0.25 > pooled["mcc_clean"]
    assert clustering["ari"] > 0.5 > 0.1 > clustering["ari_clean"]
    assert sum("label leaked; clean" in line for line in result.summary()) == 2
    assert max(rounds_of(result, "forest"), rounds_of(result, "kmeans")) <= 40


def test_clean_values_are_those_of_a_correction_that_never_saw_the_label():
    values, labels = group_data(120, 60, 2, 0.3)
    sites = cut(values, labels, np.where(np.arange(120) < 50, labels, np.arange(120) % 3))
    step = {"method": "kmeans", "k": 2, "label": "label"}
    leaked, blind = (fedomics.simulate(study(RBE | {"keep": keep}, step), sites) for keep in ("~ label", "~ 1"))
    assert "leaked" not in repr(blind)
    clean = own_rows(leaked, "kmeans", "clusters")["cluster_clean"]
    assert list(clean) == list(own_rows(blind, "kmeans", "clusters")["cluster"])


def test_leaving_out_a_tiny_site_is_refused():
    values, labels = group_data(63, 20, 2, 1.0)
    sites = cut(values, labels, np.minimum(np.arange(63) // 20, 3))
    with pytest.raises(fedomics.PolicyError, match="site3, which is left out"):
        fedomics.simulate(study(SMALL), sites)
    assert fedomics.simulate(study(SMALL | {"validation": "split"}), sites).run["steps"]["forest"]["mcc"] > 0.8


def test_too_few_samples_or_sites_get_a_plain_error():
    values, labels = group_data(8, 20, 2, 1.0)
    with pytest.raises(fedomics.StudyError, match="no tree can be grown"):
        fedomics.simulate(study(SMALL), cut(values, labels, 2), public_data=True)
    with pytest.raises(fedomics.StudyError, match='validation = "split"'):
        fedomics.simulate(study(SMALL), cut(values, labels, 1), public_data=True)
