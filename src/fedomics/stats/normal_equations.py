"""Solving X'WX b = X'Wy for many features at once. Features are on the last axis, and one pattern may serve them all.

Symmetric matrices are *packed*: their lower triangles, row by row.
"""

from typing import NamedTuple

import numpy as np

from fedomics.stats import stacked
from fedomics.stats.arrays import Bools, Floats


def pair_products(columns: Floats) -> Floats:
    """[pairs, samples]: multiplying weights by it gives the packed X'WX."""
    rows, others = np.tril_indices(columns.shape[1])
    return columns.T[rows] * columns.T[others]


def subtract_squares(packed: Floats, vectors: Floats) -> None:
    """Subtract each vector's product with itself. `vectors` is [any, size, patterns]."""
    for row in range(vectors.shape[1] if len(vectors) else 0):
        start = row * (row + 1) // 2
        packed[start : start + row + 1] -= np.einsum("kg,kjg->jg", vectors[:, row], vectors[:, : row + 1])


class Factor(NamedTuple):
    """Cholesky's factor. As in R's lm, a column is skipped if the earlier ones leave it next to nothing.

    A skipped column is zero, with infinity on the diagonal, so that solving makes its coefficient zero.
    """

    lower: Floats  # [size, size, patterns]
    kept: Bools  # [size, patterns]

    @classmethod
    def of(cls, packed: Floats, least: Floats) -> "Factor":
        """`least` has a sum of squares for each column."""
        lower = stacked.unpack(packed)
        kept = np.empty(lower.shape[1:], bool)
        for j in range(len(lower)):
            column = lower[j:, j]
            column -= np.einsum("ikg,kg->ig", lower[j:, :j], lower[j, :j])
            kept[j] = column[0] > least[j]
            root = np.sqrt(np.where(kept[j], column[0], np.inf))
            column /= root
            column[0] = root
        return cls(lower, kept)

    @property
    def rank(self) -> Floats:
        return self.kept.sum(axis=0, dtype=float)

    def solve(self, right: Floats) -> tuple[Floats, Floats]:
        """The coefficients, and the sum of squares that they explain."""
        effects = stacked.solve_lower(self.lower, right)
        backwards = self.lower.transpose(1, 0, 2)[::-1, ::-1]
        return stacked.solve_lower(backwards, effects[::-1])[::-1], stacked.dot(effects, effects)

    def variances(self, contrasts: Floats) -> Floats:
        """[contrasts, patterns], over sigma^2. NaN where skipped columns leave a contrast undetermined."""
        right = contrasts.T[:, :, None] * np.ones(self.lower.shape[2])
        solved = stacked.solve_lower(self.lower, right)
        variances = np.einsum("icg,icg->cg", solved, solved)
        if not self.kept.all():
            missed = np.einsum("ijg,jcg->icg", np.nan_to_num(self.lower, posinf=0.0), solved) - right
            variances[np.abs(missed).max(axis=0) >= 1e-6 * np.abs(contrasts).max(axis=1, keepdims=True)] = np.nan
        return variances

    def inverse(self) -> Floats:
        """Packed, with zeros for the skipped columns."""
        size, _, patterns = self.lower.shape
        root, packed = np.zeros_like(self.lower), np.empty((size * (size + 1) // 2, patterns))
        for j in range(size):
            root[j, :j], root[j, j] = -np.einsum("kg,kig->ig", self.lower[j, :j], root[:j, :j]), 1.0
            root[j, : j + 1] /= self.lower[j, j]
        for j in range(size):
            start = j * (j + 1) // 2
            np.einsum("kg,kig->ig", root[j:, j], root[j:, : j + 1], out=packed[start : start + j + 1])
        return packed


def eigenvalue_bound(packed: Floats, units: Floats) -> Floats:
    """With row and column i multiplied by units[i], no eigenvalue is larger: Samuelson's inequality."""
    size, (rows, others) = max(len(units), 1), np.tril_indices(len(units))
    scales = units[rows] * units[others]
    mean = (scales * (rows == others)) @ packed / size
    squares = np.einsum("p,pg,pg->g", scales**2 * (2 - (rows == others)), packed, packed) / size
    return mean + np.sqrt(np.maximum(squares - mean**2, 0) * (size - 1))
