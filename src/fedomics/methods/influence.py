"""How far the study's coefficients, over all its steps together, rest on each single sample.

Two steps whose designs differ in one sample give that sample away, as does a number that sets it apart, or a group
whose other members belong to a site that can subtract them. All three are a leverage near 1. This uses designs alone,
and shares the rounds in which features are matched.
"""

import numpy as np
import pandas as pd

from fedomics.boundary.releases import DESIGN_PRODUCTS, LEVERAGE_GAINS, Part
from fedomics.boundary.sites import Influence
from fedomics.stats.arrays import Floats
from fedomics.study.formula import Formula

RELEASES = (DESIGN_PRODUCTS, LEVERAGE_GAINS)


class InfluenceCheck:
    def __init__(self, formulas: list[Formula], samples: pd.DataFrame) -> None:
        self._ids = list(samples.index)
        columns, room = [np.empty((len(samples), 0))], np.full(len(samples), 1e-6)
        for formula in formulas:
            local, raw = formula.local_effects(samples), formula.shared_matrix(samples)
            within = local.residuals(raw)
            columns.append(np.where(np.abs(within) > 1e-12 * np.abs(raw), within, 0.0))
            room = np.maximum(room, 1 - local.leverages())
        self._columns, self._room = np.hstack(columns), room

    def products(self) -> Part:
        return DESIGN_PRODUCTS.of(self._columns.T @ self._columns)

    @staticmethod
    def basis(products: Floats) -> Floats:
        """Makes the columns orthonormal over all sites, and drops repeats."""
        scale = np.sqrt(np.diag(products)) + 1e-300
        strengths, directions = np.linalg.eigh(products / scale / scale[:, None])
        used = strengths > 1e-11
        return directions[:, used] / np.sqrt(strengths[used]) / scale[:, None]

    def gains(self, basis: Floats) -> Part:
        """How much other sites' leverages grow once this site has subtracted its own part."""
        self._rows = self._columns @ basis
        left, directions = np.linalg.eigh(np.eye(basis.shape[1]) - self._rows.T @ self._rows)
        self._own_gains = directions * np.where(left > 1e-8, 1 / np.maximum(left, 1e-8) - 1, 0.0) @ directions.T
        return LEVERAGE_GAINS.of(self._own_gains)

    def result(self, all_gains: Floats) -> Influence:
        leverage = np.sum(self._rows**2, axis=1)
        gain = np.sum(self._rows @ (all_gains - self._own_gains) * self._rows, axis=1)
        return Influence(self._ids, leverage / self._room, (leverage + gain) / self._room)
