"""The weighted linear model over all sites, with each feature's own missing values. R: lmFit.

Site, batch and patient effects are removed at the site. One round sums what is left.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import RESIDUAL_DF, Part, Release
from fedomics.boundary.sites import Sites
from fedomics.methods.design import Design
from fedomics.stats import stacked
from fedomics.stats.arrays import Floats
from fedomics.stats.linear import LinearModel

NO_INFORMATION = 1e-9  # of a column's sum of squares in the whole design


class LinearFit(NamedTuple):
    """Features are on the last axis."""

    coefficients: Floats  # [shared]; zero where the values cannot tell a column from the earlier ones
    products: Floats  # [shared, shared]
    inverse: Floats
    rank: Floats
    residual_squares: Floats
    df: Floats
    alongside: Sequence[Floats]  # the totals of other parts that shared its round

    @property
    def variances(self) -> Floats:
        return self.residual_squares / np.maximum(self.df, 1) * (self.df > 0)

    def estimate(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """Each contrast, and its variance over sigma^2. NaN where the feature's values do not determine it."""
        solved = np.einsum("ci,ijg->cjg", contrasts, self.inverse)
        missed = np.abs(np.einsum("cjg,jkg->ckg", solved, self.products) - contrasts[:, :, None]).max(axis=1)
        known = np.where(missed < 1e-6 * np.abs(contrasts).max(axis=1, keepdims=True), 1.0, np.nan)
        return contrasts @ self.coefficients * known, np.einsum("cjg,cj->cg", solved, contrasts) * known


def fit(model: LinearModel, design: Design, release: Release, sites: Sites, *alongside: Part) -> LinearFit:
    shared = len(design.squares)
    lower = np.tril_indices(shared + 1)

    def solve(packed: Floats, local_df: Floats, *others: Floats) -> LinearFit:
        sums = stacked.symmetric(packed)
        products, with_values = sums[:shared, :shared], sums[shared, :shared]
        inverse, kept = stacked.pseudo_inverse(products, NO_INFORMATION * design.squares)
        coefficients, rank = stacked.transposed_times(inverse, with_values), kept.sum(axis=0).astype(float)
        left = sums[shared, shared] - stacked.dot(coefficients, with_values)
        left[left < 1e-14 * sums[shared, shared]] = 0.0  # rounding error, where the fit is perfect
        return LinearFit(coefficients, products, inverse, rank, left, np.maximum(local_df - rank, 0), others)

    parts = release.of(model.sums.products[lower]), RESIDUAL_DF.of(model.sums.df), *alongside
    return LinearFit(*sites.sum_then(solve, *parts))
