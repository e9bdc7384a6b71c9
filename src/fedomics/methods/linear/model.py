"""The weighted linear model over all sites, with each feature's own missing values. R: lmFit.

Site, batch and patient effects are removed at the site. One round sums what is left.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import DESIGN_SHARES, NORMAL_EQUATIONS, RESIDUAL_DF, VETOES, Part, Release
from fedomics.boundary.sites import Sites
from fedomics.methods.design import Design
from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.linear import DesignSums, ValueSums
from fedomics.stats.normal_equations import Factor, pair_products
from fedomics.stats.patterns import by_blocks, of_block, only

RELEASES = (RESIDUAL_DF, VETOES, DESIGN_SHARES)
NO_INFORMATION = 1e-9  # of a column's sum of squares in the whole design


class Equations(NamedTuple):
    """This site's part of them."""

    design: Design
    of_design: DesignSums
    of_values: ValueSums
    release: Release = NORMAL_EQUATIONS
    weighted: bool = False  # by weights that depend on the values, and so must be as blurred

    def only(self, features: Bools) -> "Equations":
        return self._replace(
            of_design=DesignSums._make(only(array, features) for array in self.of_design),
            of_values=ValueSums._make(only(array, features) for array in self.of_values),
        )


class LinearFit(NamedTuple):
    """Features are on the last axis."""

    coefficients: Floats  # [shared]; zero where the values cannot tell a column from the earlier ones
    residual_squares: Floats
    rank: Floats
    df: Floats
    unscaled: Floats  # [contrasts]: each one's variance over sigma^2; NaN where the values do not determine it
    vetoed: Bools  # by some site, so that everything above is zero
    alongside: Sequence[Floats]  # the totals of other parts that shared its round

    @property
    def variances(self) -> Floats:
        return self.residual_squares / np.maximum(self.df, 1) * (self.df > 0)

    def only(self, features: Bools) -> "LinearFit":
        return LinearFit._make([*(only(a, features) for a in self[:-1]), [only(a, features) for a in self.alongside]])


def fit(
    equations: Equations, sites: Sites, *alongside: Part, veto: Bools | None = None, contrasts: Floats | None = None
) -> LinearFit:
    """`alongside` parts have features on their last axis. A veto keeps their totals closed too."""
    design, (products, own_df), (with_values, _), release, weighted = equations
    size, features = len(design.squares), with_values.shape[1]
    asked = np.empty((0, size)) if contrasts is None else contrasts
    # Missing values only take away from X'X, so as shares of the whole design's its entries need few digits.
    whole = 1.0 if weighted else pair_products(np.sqrt(design.squares)[None])

    def solve(vetoes: Floats, *totals: Floats) -> LinearFit:
        if vetoes.any():
            totals = tuple(np.where(vetoes > 0, 0.0, total) for total in totals)
        shares, right, local_df, *others = totals

        def block(part: slice) -> tuple[Floats, ...]:
            factor = Factor.of(of_block(shares, part) * whole, NO_INFORMATION * design.squares)
            coefficients, explained = factor.solve(right[:-1, part])
            return coefficients, right[-1, part] - explained, factor.rank, factor.variances(asked)

        coefficients, left, rank, unscaled = by_blocks(block, size * size if shares.shape[1] > 1 else size, features)
        left[left < 1e-14 * right[-1]] = 0.0  # rounding error, where the fit is perfect
        df, vetoed = np.maximum(local_df - rank, 0), np.broadcast_to(vetoes > 0, features)
        return LinearFit(coefficients, left, rank, df, unscaled, vetoed, others)

    of_design = release.of(products) if weighted else DESIGN_SHARES.of(products / whole)
    parts = [of_design, release.of(with_values), RESIDUAL_DF.of(own_df), *alongside]
    if veto is not None and veto.any():
        parts = [part._replace(veto=veto) for part in parts]
    return LinearFit(*sites.sum_then(solve, VETOES.of([False] if veto is None else veto), *parts))
