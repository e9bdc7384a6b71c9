"""How much of one sample's counts the opened totals give back, in a linear model of a real run.

Gene totals, the mean profile, scores and observed information are all linear in the counts. The adversary knows the
design, the library sizes and every coefficient, and sees those totals with their rounding. A sample's exposure is the
share of its residual variance that the best linear use of them recovers, averaged over genes.
"""

import threading
import tomllib

import helpers
import numpy as np
import pytest

import fedomics
from fedomics.boundary.releases import MEAN_PROFILE, OBSERVED_INFORMATION, SCORES
from fedomics.stats.negbin import NegativeBinomial


def evaluations(monkeypatch, name, precision, change):
    """The dispersions of the last fit, and for each evaluation of the scores, every site's model and the point."""
    calls, derivatives = {}, NegativeBinomial.derivatives

    def spy(model, point):
        if len(model.offsets):
            calls.setdefault(threading.get_ident(), []).append((model, point))
        return derivatives(model, point)

    monkeypatch.setattr(NegativeBinomial, "derivatives", spy)
    path, sites = helpers.real_study(name)
    study = tomllib.loads(path.read_text())
    study["steps"] = change(study["steps"][0])
    result = fedomics.simulate(study, sites, precision=precision, public_data=True)
    together = [([model for model, _ in call], call[0][1]) for call in zip(*calls.values(), strict=True)]
    last = study["steps"][-1]["name"]
    if "dispersions" in result[last]:
        return result[last]["dispersions"]["tagwise"].to_numpy(), together
    figures = result.run["steps"][last]
    return np.full(figures["features"], figures["common_dispersion"] / figures["average_ql_dispersion"]), together


def pooled(models):
    """Prior counts, offsets, local group indicators and shared columns of all samples."""
    labels, groups = [], 0
    for model in models:
        sizes = np.diff(model.local.bounds)
        labels.append(
            (groups + np.repeat(np.arange(len(sizes)), sizes))[np.argsort(model.local.order)] if len(sizes) else []
        )
        groups += len(sizes)
    added, offsets = (np.concatenate([getattr(model, name) for model in models]) for name in ("added", "offsets"))
    local = np.eye(groups)[np.concatenate(labels)] if groups else np.empty((len(offsets), 0))
    return added, offsets, local, np.vstack([model.shared for model in models])


def fitted_means(y, base, local, phi):
    if not local.size:
        return base
    mu = base * (local @ (y @ local / (base @ local)))
    for _ in range(12):
        score = (y - mu) / (1 + phi * mu) @ local
        curvature = mu * (1 + phi * y) / (1 + phi * mu) ** 2 @ local + 1e-200
        mu = mu * (local @ np.maximum(1 + score / curvature * (1 + phi * score / local.sum(axis=0)), 0.05))
    return mu


def largest_exposure(monkeypatch, name, precision, change=lambda step: [step]):
    tagwise, calls = evaluations(monkeypatch, name, precision, change)
    counts = np.vstack([model.counts for model in calls[0][0]])
    calls = [(*pooled(models), point) for models, point in calls]
    steps = [release.step(precision == "exact", 3) for release in (SCORES, OBSERVED_INFORMATION, MEAN_PROFILE)]
    _, offsets, full_local, full_shared, _ = next(call for call in calls if not call[0].any())

    exposures = []
    for gene in np.random.default_rng(0).choice(len(tagwise), 250, replace=False):
        y = counts[:, gene]
        profile = np.exp(-offsets) / np.sqrt(y.sum() + 0.1 * y.sum() ** 2 / len(y)) / max(steps[2], 1e-9)
        equations = [np.full(len(y), 1e3), profile]  # in rounding steps per count
        for added, shifted, local, shared, point in calls:
            for at in np.flatnonzero(point.genes == gene):
                phi = point.dispersions[at]
                mu = fitted_means(y + added, np.exp(shifted + shared @ point.coefficients[:, at]), local, phi)
                weights = mu / (1 + phi * mu)
                centres = (local.T * weights @ shared) / (weights @ local + 1e-200)[:, None]
                columns = point.scale[at] * point.frame[..., at] @ (shared - local @ centres).T
                products = (columns[:, None] * columns)[np.tril_indices(len(columns))]
                equations += [
                    *columns / (1 + phi * mu) / steps[0],
                    *products * weights * phi / (1 + phi * mu) / steps[1],
                ]
                if phi == tagwise[gene] and not added.any() and np.array_equal(shared, full_shared):
                    means = mu

        spread = np.sqrt(means * (1 + tagwise[gene] * means))
        basis, sizes, _ = np.linalg.svd(np.hstack([full_local, full_shared]) * (means / (spread + 1e-100))[:, None])
        residuals = basis[:, np.sum(sizes > 1e-8) :]
        signal = np.array(equations) * spread / np.sqrt(3 / 12)  # three sites' rounding errors
        _, strengths, directions = np.linalg.svd(signal @ residuals, full_matrices=False)
        recovered = (strengths**2 / (1 + strengths**2)) @ (directions @ residuals.T) ** 2
        exposures.append(recovered / np.maximum(np.sum(residuals**2, axis=1), 1e-9))
    largest = np.mean(exposures, axis=0).max()
    print(f"\n{name}, {precision}: {largest:.2f}")
    return largest


@pytest.mark.parametrize("method", ["lrt", "ql"])
@pytest.mark.parametrize("data", ["melanoma", "brca", "hapmap", "kidney"])
def test_protected_precision_leaves_every_sample_blurred(monkeypatch, data, method):
    assert largest_exposure(monkeypatch, f"{data}/{method}", "protected") < 0.6


def test_exact_precision_gives_a_patient_away(monkeypatch):
    assert largest_exposure(monkeypatch, "melanoma/lrt", "exact") > 0.95
