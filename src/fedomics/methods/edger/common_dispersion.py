"""One dispersion for the most abundant genes. R: estimateGLMCommonDisp, as glmQLFit calls it."""

import numpy as np

from fedomics.boundary.releases import COMMON_LIKELIHOOD, FISHER_INFORMATION
from fedomics.boundary.sites import Sites
from fedomics.methods.edger.abundance import DEFAULT_DISPERSION
from fedomics.methods.edger.dispersion import genes_with_counts, half_log_determinant
from fedomics.methods.edger.glm import Fit, Model, fit, fit_together
from fedomics.stats.arrays import Floats
from fedomics.stats.spline import maximize_on_grid

RELEASES = (COMMON_LIKELIHOOD, FISHER_INFORMATION)

_COARSE_GRID = np.array([*range(-10, 3, 2)], float)  # log2 dispersions; edgeR allows up to 4
_LOWEST = -22.0
_FINE_GRID = np.linspace(-0.3, 0.3, 5)
_MOST_MOVES = 40


def abundant_genes_dispersion(model: Model, log_cpm: Floats, sites: Sites) -> float:
    """Close in on the largest adjusted profile likelihood: a wide grid, and then narrow ones around a new fit.

    The coefficients of abundant genes hardly depend on the dispersion, and near a fit the likelihood hardly depends on
    them. So protected precision keeps them fixed along each grid, and opens no scores there.
    """

    def most_abundant() -> np.ndarray:
        share = min(0.02 + 0.98 * (20 / (len(log_cpm) * np.sqrt(model.design.residual_df))) ** (1 / 3), 1.0)
        return np.sort(np.argsort(-log_cpm, kind="stable")[: int(np.ceil(share * len(log_cpm)))])

    genes = genes_with_counts(model, sites.once(most_abundant))
    fitted = fit(model.start(genes, np.full(len(genes), DEFAULT_DISPERSION)), sites)
    best = _best_on(_COARSE_GRID, fitted, False, sites)
    if best < _COARSE_GRID[1]:  # nearly Poisson
        best = _best_on(np.arange(_LOWEST, _COARSE_GRID[2] + 1, 2), fitted, False, sites)

    if not sites.exact:
        fitted = fit(fitted.moved(np.full(len(genes), 2**best)), sites)
    for _ in range(_MOST_MOVES):
        centre, best = best, _best_on(best + _FINE_GRID, fitted, sites.exact, sites)
        if abs(best - centre) < _FINE_GRID[-1] * 0.75 or not _LOWEST < best < _COARSE_GRID[-1]:
            break
    if sites.exact:
        best = _best_on(best + _FINE_GRID / 10, fitted, True, sites)
    return sites.once(lambda: float(2 ** np.clip(best, _LOWEST, _COARSE_GRID[-1])))


def _best_on(grid: Floats, fitted: Fit, refit: bool, sites: Sites) -> float:
    fits = [fitted.moved(np.full(len(fitted.point.genes), 2**value)) for value in grid]
    if refit:
        fits = [
            at.moved(at.point.dispersions, found) for at, found in zip(fits, fit_together(fits, sites), strict=True)
        ]
    likelihoods, information = zip(*(fitted.model.own.likelihood(at.point) for at in fits), strict=True)

    def best(rises: Floats, *totals: Floats) -> float:
        adjustments = [half_log_determinant(at, total, sites).sum() for at, total in zip(fits, totals, strict=True)]
        return float(maximize_on_grid(grid, (np.cumsum([0.0, *rises]) - adjustments)[:, None])[0])

    own_rises = COMMON_LIKELIHOOD.of(np.diff(likelihoods, axis=0).sum(axis=1))
    return sites.sum_then(best, own_rises, *map(FISHER_INFORMATION.of, information))
