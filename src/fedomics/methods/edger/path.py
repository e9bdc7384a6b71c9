"""How each gene's shared coefficients change with its dispersion.

edgeR refits at all 21 dispersions of its grid. Scores at so many are enough equations to solve for one patient's
counts, so protected precision fits at three and interpolates.
"""

from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import ROUGH_LIKELIHOODS, ROUGH_SCORES
from fedomics.boundary.sites import Sites
from fedomics.methods.edger.glm import Fit, fit_together
from fedomics.stats.arrays import Floats
from fedomics.stats.smoothing import local_mean
from fedomics.stats.spline import maximize_on_grid

GRID = np.log2(0.1) + np.arange(-10.0, 11.0)  # log2 dispersions

_COARSE_GRID = GRID[5:18:3]
_COARSE_UNITS = np.array([[8.0], [2.0], [1.0], [1.0]])  # the rises between low dispersions are the largest
_ROUGH_PRIOR_DF = 4


class Path(NamedTuple):
    pilot: Fit
    anchors: Floats  # [anchors, genes]: log2 dispersions, ascending
    coefficients: Floats  # [anchors, shared, genes]
    rough: Floats | None  # each gene's log2 dispersion, at protected precision

    def coarseness(self, where: Floats) -> Floats:
        """[where, genes]: how many times coarser a likelihood can be rounded at these log2 dispersions.

        Far from a gene's own, it is huge and all but linear in the counts, so its last digits give most away. A knot's
        effect on the spline through them falls 3.7-fold with each knot between, so those digits are not missed.
        """
        if self.rough is None:
            return np.ones((len(where), 1))
        return 3 ** np.maximum(np.abs(where[:, None] - self.rough) - 1, 0)

    def on_grid(self, index: int) -> Fit:
        dispersions = np.full(self.anchors.shape[1], 2 ** GRID[index])
        if len(self.anchors) == len(GRID):
            return self.pilot.moved(dispersions, self.coefficients[index])
        return self.at(dispersions)

    def at(self, dispersions: Floats) -> Fit:
        """The parabola through the nearest three anchors, held constant beyond a factor of two past either end."""
        where = np.clip(np.log2(dispersions), self.anchors[0] - 1, self.anchors[-1] + 1)
        anchors, coefficients = self.anchors, self.coefficients
        if len(anchors) > 3:
            first = np.clip(np.rint(where - GRID[0]).astype(int) - 1, 0, len(GRID) - 3)
            size = coefficients[0].size
            places = first * size + np.arange(size).reshape(coefficients.shape[1:])
            anchors = GRID[first] + np.arange(3)[:, None]
            coefficients = coefficients.take(places + size * np.arange(3)[:, None, None])
        a, b, c = where - anchors
        weights = np.array([b * c / ((b - a) * (c - a)), a * c / ((a - b) * (c - b)), a * b / ((a - c) * (b - c))])
        return self.pilot.moved(dispersions, np.einsum("kg,kjg->jg", weights, coefficients))


def trace_path(pilot: Fit, sites: Sites) -> Path:
    grid = np.broadcast_to(GRID[:, None], (len(GRID), len(pilot.point.genes)))
    anchors, rough = (grid, None) if sites.exact else _choose_anchors(pilot, sites)
    fits = fit_together((pilot.moved(2**anchor) for anchor in anchors), sites, ROUGH_SCORES)
    return Path(pilot, anchors, np.stack(fits), rough)


def _choose_anchors(pilot: Fit, sites: Sites) -> tuple[Floats, Floats]:
    """Half and twice a rough dispersion, and a third towards the trend, where other genes borrow this one's likelihood.

    The rough value is the tagwise estimate in miniature: a coarse grid, coarse rounding, and the pilot's coefficients.
    """
    model, point = pilot
    coarse = [np.full(len(point.genes), 2**value) for value in _COARSE_GRID]
    own = [model.own.likelihood(point.without_information()._replace(dispersions=at))[0] for at in coarse]

    def choose(rises: Floats) -> tuple[Floats, Floats]:
        likelihood = np.cumsum(np.insert(rises * _COARSE_UNITS, 0, 0.0, axis=0), axis=0)
        weights = np.array([model.weights(point.genes, at) for at in coarse])
        likelihood -= pilot.informed.sum(axis=0) / 2 * np.log(weights)  # about the shared part of the adjustment
        shared = local_mean(np.log(model.means[point.genes]), likelihood, span=0.5)
        rough = maximize_on_grid(_COARSE_GRID, likelihood + _ROUGH_PRIOR_DF / model.design.residual_df * shared)
        gap = maximize_on_grid(_COARSE_GRID, shared) - rough
        third = rough + np.copysign(np.maximum(np.abs(gap) + 0.5, 2.0), gap)
        return np.sort([rough - 1, rough + 1, third], axis=0), rough

    return sites.sum_then(choose, ROUGH_LIKELIHOODS.of(np.diff(own, axis=0) / _COARSE_UNITS))
