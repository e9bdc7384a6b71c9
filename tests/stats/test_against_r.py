"""Each building block on R's own inputs."""

import shutil
import subprocess

import numpy as np
import pytest
from helpers import fixture, require

from fedomics.stats.empirical_bayes import Prior, variance_prior
from fedomics.stats.moderation import Moderated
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


@pytest.mark.parametrize(("missing", "limit"), [(0, 1e-9), (200, 1e-3)])
def test_log_odds_are_limmas_where_p_values_underflow(missing, limit, tmp_path):
    require(shutil.which("Rscript"), "R with limma")
    random = np.random.default_rng(1)
    df, unscaled = 2000.0 - random.integers(0, missing + 1, 2000), np.full(2000, 0.002)
    estimates, variances = random.normal(0, 0.9, 2000), random.chisquare(6, 2000) / 6
    np.savetxt(tmp_path / "fit", np.column_stack([estimates, unscaled, variances, df]))
    script = """x <- read.table("fit")
        fit <- list(coefficients = cbind(x$V1), stdev.unscaled = cbind(sqrt(x$V2)),
                    sigma = sqrt(x$V3), df.residual = x$V4)
        fit <- limma::eBayes(fit)
        cat(format(c(fit$s2.prior, fit$df.prior, fit$lods), digits = 17))"""
    printed = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, check=True, capture_output=True, text=True)
    variance, prior_df, *odds = map(float, printed.stdout.split())
    prior = Prior(np.full(2000, variance), prior_df, np.full(2000, prior_df))
    _, p_values, found = Moderated.of(variances, df, prior).t_test(estimates, unscaled)
    assert (p_values == 0).sum() > 20
    np.testing.assert_allclose(found, odds, atol=limit)
