import helpers
import numpy as np
import pytest
from scipy import stats
from scipy.special import xlogy

from fedomics.stats import deviance_moments, stacked
from fedomics.stats.distributions import log_f_tail
from fedomics.stats.empirical_bayes import variance_prior
from fedomics.stats.local_effects import LocalEffects
from fedomics.stats.negbin import NegativeBinomial, Point
from fedomics.stats.quasi import Fitted


def deviance(counts, mean, size):
    return 2 * (xlogy(counts, counts / mean) - (counts + size) * np.log((counts + size) / (mean + size)))


def summed_moments(mean, dispersion):
    counts, size = np.arange(int(100 + mean * (3 + 40 * dispersion + 10 * dispersion**0.5))), 1 / dispersion
    chances, deviances = stats.nbinom.pmf(counts, size, size / (size + mean)), deviance(counts, mean, size)
    first = chances @ deviances
    return 2 * np.array([first, first**2]) / (chances @ (deviances - first) ** 2)


@pytest.mark.parametrize("dispersion", [1e-6, 0.01, 0.3, 1.5, 4.0, 50.0])
def test_the_table_holds_the_moments_that_a_plain_sum_gives(dispersion):
    table = deviance_moments.moment_table(dispersion)
    grid = deviance_moments.LOWEST_LOG_MEAN + np.arange(table.shape[1]) / deviance_moments.POINTS_PER_UNIT
    for log_mean in np.linspace(-9.03, 6.51, 23):
        got = [np.interp(log_mean, grid, row) for row in table]
        np.testing.assert_allclose(got, summed_moments(np.exp(log_mean), dispersion), rtol=2e-4)
    assert np.isfinite(table).all()


def test_adjusted_deviances_equal_the_dense_formula():
    random, phi, quasi = np.random.default_rng(0), 0.4, 1.7
    groups = random.permutation([0, *np.arange(19) % 3 + 1])  # one group of one, which has no residual
    local, shared = LocalEffects.of(groups, random.normal(size=(20, 2))), random.normal(size=(20, 2))
    counts = 1.0 + random.poisson(random.gamma(2, 3, (20, 5)))
    frame = np.repeat(np.eye(2)[:, :, None], 5, axis=2)
    point = Point(np.arange(5), random.normal(0, 0.2, (2, 5)), np.full(5, phi), frame, np.ones(5))
    fitted = Fitted.at(NegativeBinomial(counts, random.normal(0, 0.3, 20), local, shared), point, phi)
    lower = stacked.unpack(fitted.information(quasi, frame))
    stacked.cholesky(lower, floor=0)
    got = fitted.adjusted(quasi, stacked.solve_lower(lower, frame), deviance_moments.moment_table(phi))

    design = np.hstack([np.eye(4)[groups], local.columns, shared])[local.order]
    for gene, means in enumerate(fitted.means.T):
        basis = np.linalg.qr(design * np.sqrt(means / (1 + phi / quasi * means))[:, None])[0]
        scales, df = np.array([summed_moments(mean / quasi, phi) for mean in means]).T
        want = scales @ deviance(counts[local.order, gene], means, quasi / phi), df @ (1 - np.sum(basis**2, axis=1))
        np.testing.assert_allclose(got[:, gene], want, rtol=1e-4)


@pytest.mark.parametrize("case", ["equal", "zeros", "unequal", "infinite"])
def test_the_robust_prior_equals_squeeze_var(case):
    r = helpers.fixture("options/priors")
    df = {"zeros": 8.0 * (r["df"] > 0), "unequal": r["df"]}.get(case, np.full(len(r), 8.0))
    variances = r["alike" if case == "infinite" else "spread"].to_numpy()
    prior = variance_prior(variances, np.asarray(df, float), r["x"].to_numpy(), robust=True)
    used = np.asarray(df) > 0
    np.testing.assert_allclose(prior.variance[used], r[f"{case}_prior"][used], rtol=1e-5)
    np.testing.assert_allclose(prior.each_df, r[f"{case}_df"], rtol=1e-5)
    assert prior.each_df.min() < prior.df / 3
    assert np.isinf(prior.df) == (case == "infinite")


def test_the_log_tail_goes_on_where_the_tail_underflows():
    f = np.array([1e2, 1e5, 1e9, 1e30])
    np.testing.assert_allclose(log_f_tail(f, 2, 200.0), -100 * np.log1p(f / 100), rtol=1e-9)
    np.testing.assert_allclose(log_f_tail(f[:2], 1, np.inf), stats.norm.logsf(f[:2] ** 0.5) + np.log(2), rtol=1e-5)
