"""Each building block on R's own inputs."""

import numpy as np
import pytest
from helpers import fixture

from fedomics.stats.empirical_bayes import variance_prior
from fedomics.stats.smoothing import local_mean, weighted_lowess
from fedomics.stats.spline import maximize_on_grid

R = {name: column.to_numpy(float) for name, column in fixture("blocks").items()}


def test_local_mean_is_locfit():
    np.testing.assert_allclose(local_mean(R["x"], R["y"][None], 0.3)[0], R["locfit"], atol=1e-10)


def test_weighted_lowess_is_limmas():
    np.testing.assert_allclose(weighted_lowess(R["x"], R["y"], R["df"] + 1, 0.4), R["lowess"], atol=1e-9)


@pytest.mark.parametrize("kind", ["equal", "unequal"])
def test_prior_is_squeezevars(kind):
    prior = variance_prior(R["variance"], R["df"] if kind == "unequal" else np.full(300, 8.0), R["x"])
    assert prior.df == pytest.approx(R[f"{kind}_df"][0], rel=1e-7)
    np.testing.assert_allclose(prior.variance, R[f"{kind}_prior"], rtol=1e-7)


def test_spline_maximum_is_edgers():
    curves = np.array([R[f"curve.{k}"] for k in range(1, 7)])
    np.testing.assert_allclose(maximize_on_grid(np.arange(6.0), curves), R["peak"], atol=1e-9)


def test_variances_that_scatter_no_more_than_chance_have_infinite_prior_df():
    assert variance_prior(np.linspace(0.9, 1.1, 50), np.full(50, 4.0), np.arange(50.0) % 7).df == np.inf


def test_smoothing_survives_a_covariate_that_is_mostly_ties():
    x = np.repeat([0.0, 1.0], [90, 10])
    np.testing.assert_allclose(local_mean(x, x[None], 0.1)[0], x)
