"""One site's share of edgeR 4's bias-adjusted deviances and degrees of freedom (Chen et al. 2025)."""

from dataclasses import dataclass

import numpy as np

from fedomics.stats import quasi_kernels as kernels
from fedomics.stats.arrays import Floats, Ints
from fedomics.stats.negbin import NegativeBinomial, Point, over_genes


@dataclass(frozen=True)
class Fitted:
    """Counts with variance `quasi * mean + dispersion * mean^2`, about means that stay as they were fitted."""

    model: NegativeBinomial
    genes: Ints
    means: Floats
    dispersion: float

    @classmethod
    def at(cls, model: NegativeBinomial, point: Point, dispersion: float) -> "Fitted":
        return cls(model, point.genes, model.means(point), dispersion)

    def information(self, quasi: float, frame: Floats) -> Floats:
        """The Fisher information in the frame, after the local effects, as packed lower triangles."""
        return self._evaluate(quasi, frame, np.empty((0, 0)), rows=len(frame) * (len(frame) + 1) // 2)

    def adjusted(self, quasi: float, frame: Floats, moments: Floats) -> Floats:
        """[2, genes]: deviances and degrees of freedom. In `frame`, all sites' information is the identity."""
        return self._evaluate(quasi, frame, moments, rows=2)

    def _evaluate(self, quasi: float, frame: Floats, moments: Floats, rows: int) -> Floats:
        model, out = self.model, np.zeros((rows, len(self.genes)))
        if len(self.means):
            data = (model.counts, model.local.order, self.genes, self.means, model.design, model.local.bounds)
            variance = (self.dispersion / quasi, quasi, moments)
            over_genes(kernels.evaluate, (*data, np.ascontiguousarray(frame), *variance, out), *self.means.shape)
        return out
