"""The weighted linear model over all sites, with each feature's own missing values. R: lmFit.

Site, batch and patient effects are removed at the site. One round sums what is left.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fedomics.boundary.releases import RESIDUAL_DF, VETOES, Part, Release
from fedomics.boundary.sites import Sites
from fedomics.methods.design import Design
from fedomics.stats import stacked
from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.linear import LinearModel

RELEASES = (RESIDUAL_DF, VETOES)
NO_INFORMATION = 1e-9  # of a column's sum of squares in the whole design


class LinearFit(NamedTuple):
    """Features are on the last axis."""

    coefficients: Floats  # [shared]; zero where the values cannot tell a column from the earlier ones
    products: Floats  # [shared, shared]
    inverse: Floats
    rank: Floats
    residual_squares: Floats
    df: Floats
    vetoed: Bools  # by some site, so that everything above is zero
    alongside: Sequence[Floats]  # the totals of other parts that shared its round

    @property
    def variances(self) -> Floats:
        return self.residual_squares / np.maximum(self.df, 1) * (self.df > 0)

    def only(self, features: Bools) -> "LinearFit":
        def kept(array: Any) -> Any:
            return array.compress(features, axis=-1)

        return LinearFit._make([*map(kept, self[:-1]), [*map(kept, self.alongside)]])

    def estimate(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """Each contrast, and its variance over sigma^2. NaN where the feature's values do not determine it."""
        solved = np.einsum("ci,ijg->cjg", contrasts, self.inverse)
        missed = np.abs(np.einsum("cjg,jkg->ckg", solved, self.products) - contrasts[:, :, None]).max(axis=1)
        known = np.where(missed < 1e-6 * np.abs(contrasts).max(axis=1, keepdims=True), 1.0, np.nan)
        return contrasts @ self.coefficients * known, np.einsum("cjg,cj->cg", solved, contrasts) * known


def fit(
    model: LinearModel, design: Design, release: Release, sites: Sites, *alongside: Part, veto: Bools | None = None
) -> LinearFit:
    """`alongside` parts have features on their last axis. A veto keeps their totals closed too."""
    shared = len(design.squares)
    lower = np.tril_indices(shared + 1)

    def solve(vetoes: Floats, *totals: Floats) -> LinearFit:
        packed, local_df, *others = (np.where(vetoes > 0, 0.0, total) for total in totals)
        sums = stacked.symmetric(packed)
        products, with_values = sums[:shared, :shared], sums[shared, :shared]
        inverse, kept = stacked.pseudo_inverse(products, NO_INFORMATION * design.squares)
        coefficients, rank = stacked.transposed_times(inverse, with_values), kept.sum(axis=0).astype(float)
        left = sums[shared, shared] - stacked.dot(coefficients, with_values)
        left[left < 1e-14 * sums[shared, shared]] = 0.0  # rounding error, where the fit is perfect
        return LinearFit(
            coefficients, products, inverse, rank, left, np.maximum(local_df - rank, 0), vetoes > 0, others
        )

    parts = release.of(model.sums.products[lower]), RESIDUAL_DF.of(model.sums.df), *alongside
    veto = np.zeros(len(model.sums.df), bool) if veto is None else veto
    return LinearFit(*sites.sum_then(solve, VETOES.of(veto), *(part._replace(veto=veto) for part in parts)))
