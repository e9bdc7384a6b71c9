"""The kernels against the same model written densely with SciPy."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from fedomics.stats import compiled, negbin
from fedomics.stats.local_effects import LocalEffects
from fedomics.stats.negbin import NegativeBinomial, Point


@pytest.mark.parametrize(
    ("ours", "theirs", "values"),
    [
        (compiled.exp, np.exp, np.linspace(-300, 100, 1001)),
        (compiled.log, np.log, np.geomspace(1e-200, 1e200, 1001)),
        (compiled.log_gamma, special.gammaln, np.geomspace(1e-3, 1e10, 1001)),
    ],
)
def test_elementary_functions(ours, theirs, values):
    got = [ours(value) for value in values]
    np.testing.assert_allclose(got, theirs(values), rtol=1e-13, atol=0 if ours is compiled.exp else 1e-12)


def make(groups, columns, genes=5):
    random = np.random.default_rng(groups + columns)
    labels, extra = random.permutation(24) % max(groups, 1), random.normal(size=(24, columns))
    local = LocalEffects.of(labels, extra) if groups else LocalEffects.none(24)
    counts = random.negative_binomial(3, 0.1, (24, genes)) + 0.25
    model = NegativeBinomial(counts, random.normal(0, 0.3, 24), local, random.normal(size=(24, 2)))
    point = Point(
        np.arange(genes),
        random.normal(0, 0.3, (2, genes)),
        random.uniform(0.01, 2, genes),
        random.normal(size=(2, 2, genes)),
        np.full(genes, 0.5),
    )
    return model, point, np.hstack([np.eye(max(groups, 1))[labels][:, :groups], local.columns])


@pytest.mark.parametrize(("groups", "columns"), [(0, 0), (1, 0), (12, 0), (3, 2)])
def test_sums_equal_the_dense_profile_likelihood(groups, columns):
    model, point, local = make(groups, columns)
    score, observed = model.derivatives(point)
    likelihood, fisher = model.likelihood(point)
    deviance, df, _ = model.residuals(point)

    for gene, (y, phi) in enumerate(zip(model.counts.T, point.dispersions, strict=True)):
        fixed, frame = model.offsets + model.shared @ point.coefficients[:, gene], 0.5 * point.frame[..., gene]

        def residuals(effects, y=y, phi=phi, fixed=fixed):
            mu = np.exp(fixed + local @ effects)
            return (y - mu) / (1 + phi * mu)

        def profiled(weights, frame=frame):
            root = np.sqrt(weights)[:, None]
            left = root * model.shared - root * local @ np.linalg.lstsq(root * local, root * model.shared)[0]
            return (frame @ left.T @ left @ frame.T)[np.tril_indices(2)]

        effects = np.linalg.lstsq(local, np.log(y) - fixed)[0]
        if groups:
            effects = optimize.root(lambda e: local.T @ residuals(e), effects, tol=1e-13).x
        mu, size = np.exp(fixed + local @ effects), 1 / phi
        weights = mu / (1 + phi * mu)

        def log_density(mean, y=y, size=size):
            return np.sum(y * np.log(mean / (mean + size)) + size * np.log(size / (mean + size)))

        constant = np.sum(special.gammaln(y + size) - special.gammaln(size))
        adjustment = np.linalg.slogdet(local.T * weights @ local)[1] / 2
        assert score[:, gene] == pytest.approx(frame @ model.shared.T @ residuals(effects), abs=1e-7)
        assert observed[:, gene] == pytest.approx(profiled(weights * (1 + phi * y) / (1 + phi * mu)), rel=1e-5)
        assert fisher[:, gene] == pytest.approx(profiled(weights), rel=1e-5)
        assert likelihood[gene] == pytest.approx(log_density(mu) + constant - adjustment, abs=1e-5)
        assert deviance[gene] == pytest.approx(2 * (log_density(y) - log_density(mu)), rel=1e-7)
        assert df[gene] == 24 - local.shape[1]


def test_a_group_without_counts_is_set_aside():
    counts = np.array([[0.0], [0.0], [3.0], [9.0]])
    model = NegativeBinomial(
        counts, np.zeros(4), LocalEffects.of(np.array([0, 0, 1, 1]), np.empty((4, 0))), np.empty((4, 0))
    )
    point = Point(np.arange(1), np.empty((0, 1)), np.array([0.5]), np.empty((0, 0, 1)), np.ones(1))
    want = stats.nbinom.logpmf([3, 9], 2, 2 / 8).sum() + special.gammaln([4, 10]).sum() - np.log(2 * 6 / 4) / 2
    assert model.residuals(point).df[0] == 1
    assert model.likelihood(point)[0][0] == pytest.approx(want)


def test_the_number_of_threads_changes_no_digit(monkeypatch):
    model, point, _ = make(12, 0, genes=20_000)
    results = []
    for workers in (1, 3):
        monkeypatch.setattr(negbin, "WORKERS", workers)
        results.append(model.derivatives(point))
    np.testing.assert_array_equal(np.vstack(results[0]), np.vstack(results[1]))
