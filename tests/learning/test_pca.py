import numpy as np
import pandas as pd
import pytest
from cohorts import cut, factor_data, own_rows, rounds_of, squared_correlations, standardized, study, watch_hub

import fedomics

PCA = {"method": "pca", "components": 5}


def cosines(got, want):
    got = np.asarray(got)[:, : want.shape[1]]
    return np.abs(np.sum(got * want, axis=0)) / np.linalg.norm(got, axis=0) / np.linalg.norm(want, axis=0)


@pytest.mark.parametrize(("samples", "features", "sites"), [(150, 1000, 3), (90, 300, 5), (300, 40, 3), (400, 500, 40)])
@pytest.mark.parametrize("scale", [True, False])
def test_the_top_components_match_a_pooled_svd(samples, features, sites, scale):
    values = factor_data(samples, features, [1.0, 0.65, 0.4]) * np.linspace(0.8, 1.2, features)
    result = fedomics.simulate(study(PCA | {"scale": scale}), cut(values, sites=sites))
    left, sizes, right = np.linalg.svd(standardized(values) if scale else values - values.mean(axis=0), False)

    assert cosines(result["pca"]["loadings"], right[:3].T).min() > 0.99
    assert cosines(own_rows(result, "pca", "scores"), left[:, :3]).min() > 0.99
    variance = result["pca"]["variance"]
    np.testing.assert_allclose(variance["variance"][:3], sizes[:3] ** 2 / (samples - 1), rtol=0.02)
    np.testing.assert_allclose(variance["explained"][:3], sizes[:3] ** 2 / np.sum(sizes**2), rtol=0.02)
    assert rounds_of(result, "pca") <= 40


@pytest.mark.parametrize("sites", [1, 4])
def test_exact_precision_is_the_pooled_svd_for_any_split(sites):
    values = factor_data(80, 400, [1.0, 0.5])
    result = fedomics.simulate(study(PCA, precision="exact"), cut(values, sites=sites), public_data=True)
    _, sizes, right = np.linalg.svd(standardized(values), False)
    loadings, scaling = result["pca"]["loadings"], result["pca"]["scaling"]
    assert cosines(loadings, right[:5].T).min() > 1 - 1e-6
    np.testing.assert_allclose(result["pca"]["variance"]["variance"], sizes[:5] ** 2 / 79, rtol=1e-6)
    projected = (values + 20 - scaling["centre"].to_numpy()) / scaling["scale"].to_numpy() @ loadings.to_numpy()
    np.testing.assert_allclose(own_rows(result, "pca", "scores"), projected, atol=1e-9)
    assert rounds_of(result, "pca") <= 40


@pytest.mark.parametrize("seed", range(3))
def test_an_outlier_gets_no_component_of_its_own(seed):
    values = factor_data(90, 600, [1.0, 0.6], seed)
    values[7] += 8 * np.random.default_rng(9).normal(size=600)
    standard = standardized(values)
    assert squared_correlations(np.linalg.svd(standard, False)[2][:5], standard[[7]]).max() > 0.75

    result = fedomics.simulate(study(PCA), cut(values))
    assert squared_correlations(result["pca"]["loadings"].T, standard[[7]]).max() < 0.3
    others = np.delete(standard, 7, axis=0)
    scores = np.delete(own_rows(result, "pca", "scores").to_numpy(), 7, axis=0)
    assert cosines(scores, np.linalg.svd(others, False)[0][:, :2]).min() > 0.97
    assert rounds_of(result, "pca") <= 40


def test_features_with_gaps_are_left_out_and_counted_or_filled_on_request():
    values = factor_data(60, 50, [1.0])
    values[3, :7], values[:40, 7], values[:, 8] = np.nan, np.nan, 1.5
    omitted = fedomics.simulate(study(PCA), cut(values))
    assert omitted.run["steps"]["pca"]["features_with_missing_values"] == 8
    assert omitted["pca"]["dropped"]["reason"].value_counts().to_dict() == {
        "missing in some sample": 8,
        "the same in all samples": 1,
    }
    filled = fedomics.simulate(study(PCA | {"missing": "mean"}), cut(values))
    assert list(filled["pca"]["dropped"].index) == ["f0007", "f0008"]
    kept = pd.DataFrame(np.delete(values, [7, 8], axis=1))
    right = np.linalg.svd(((kept - kept.mean()) / kept.std()).fillna(0), False)[2]
    assert cosines(filled["pca"]["loadings"], right[:1].T) > 0.9999

    values[np.arange(50), np.arange(50)] = np.nan
    with pytest.raises(fedomics.StudyError, match='missing = "mean"'):
        fedomics.simulate(study(PCA), cut(values))


@pytest.mark.parametrize(("samples", "features", "found"), [(12, 300, 4), (60, 2, 2), (60, 1, 1)])
def test_a_small_table_gives_fewer_components_and_says_so(samples, features, found):
    result = fedomics.simulate(study(PCA), cut(factor_data(samples, features, [1.0])))
    assert result["pca"]["loadings"].shape == (features, found)
    assert f"only {found} components" in repr(result)


def test_a_table_of_low_rank_gives_that_many_components():
    random = np.random.default_rng(0)
    values = random.normal(size=(60, 2)) @ random.normal(size=(2, 200))
    variance = fedomics.simulate(study(PCA), cut(values))["pca"]["variance"]
    assert len(variance) == 2
    assert variance["cumulative"].iloc[-1] > 0.99


@pytest.mark.parametrize(("samples", "features", "far"), [(90, 100, 4), (90, 128, 4), (300, 60, 6)])
def test_with_few_features_neither_the_loadings_nor_the_covariance_show_an_outlier(samples, features, far, monkeypatch):
    values, opened = factor_data(samples, features, [1.0, 0.6]), watch_hub(monkeypatch)
    values[7] += far * np.random.default_rng(9).normal(size=features)
    standard = standardized(values)
    assert squared_correlations(np.linalg.svd(standard, False)[2], standard[[7]]).max() > 0.65

    result = fedomics.simulate(study(PCA), cut(values))
    loadings = result["pca"]["loadings"]
    (covariance,) = (total for _, total in opened if total.shape == (features, features))
    assert squared_correlations(np.vstack([loadings.T, np.linalg.eigh(covariance)[1].T]), standard[[7]]).max() < 0.6
    left, _, right = np.linalg.svd(np.delete(standard, 7, axis=0), False)
    assert cosines(np.delete(own_rows(result, "pca", "scores").to_numpy(), 7, axis=0), left[:, :2]).min() > 0.98
    np.testing.assert_allclose(cosines(loadings, right[:2].T), result["pca"]["variance"]["fidelity"][:2], atol=0.12)


@pytest.mark.parametrize("outlier", [0, 8])
def test_a_wide_table_gives_the_components_of_its_ordinary_samples(outlier):
    values = factor_data(60, 6000, [1.0, 0.5, 0.25], 1)
    values[7] += outlier * np.random.default_rng(5).normal(size=6000)
    standard, result = standardized(values), fedomics.simulate(study(PCA), cut(values))
    ordinary = np.delete(standard, [7] * bool(outlier), axis=0)
    assert cosines(result["pca"]["loadings"], np.linalg.svd(ordinary, False)[2][:3].T).min() > 0.99
    assert squared_correlations(result["pca"]["loadings"].T, standard[[7]]).max() < 0.4
    assert ("weighted down" in repr(result)) == bool(outlier)


def test_a_matrix_that_loses_every_feature_is_named():
    values = factor_data(60, 200, [1.0])
    gaps = np.where(np.eye(60, 30), np.nan, values[:, :30])
    with pytest.raises(fedomics.StudyError, match=r"matrix 'protein'.*missing = \"mean\""):
        fedomics.simulate(study(PCA, matrices=["rna", "protein"]), cut({"rna": values, "protein": gaps}))


def test_a_step_cannot_take_the_name_of_the_script_beside_it():
    with pytest.raises(fedomics.StudyError, match="reserved"):
        fedomics.simulate(study(PCA | {"name": "reproduce.R"}), cut(factor_data(30, 20, [1.0])))


def test_only_a_small_panel_needs_consent():
    assert "pca" in fedomics.simulate(study({"method": "pca"}), cut(factor_data(60, 129, [1.0]), consent=False)).tables
    with pytest.raises(fedomics.PolicyError, match="128 features or fewer"):
        fedomics.simulate(study({"method": "pca"}), cut(factor_data(60, 128, [1.0]), consent=False))
