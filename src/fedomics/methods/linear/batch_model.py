"""The model that both corrections fit: an effect per batch, beside the terms to keep."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import CENTRES, DESIGN_BY_FEATURE, NORMAL_EQUATIONS
from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods.linear import batches, model, survey
from fedomics.methods.linear.coverage import VETOED
from fedomics.methods.linear.model import LinearFit, fit
from fedomics.methods.linear.survey import Survey
from fedomics.stats import stacked
from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.patterns import by_blocks, of_block, only
from fedomics.stats.threads import in_blocks

RELEASES = (*batches.RELEASES, *survey.RELEASES, *model.RELEASES, DESIGN_BY_FEATURE, NORMAL_EQUATIONS, CENTRES)


class BatchFit(NamedTuple):
    """values = effects[batch] + kept_columns @ kept + residuals. Features are on the last axis."""

    kept: Floats  # [columns]
    effects: Floats  # [known batches]
    centre: Floats  # the weighted mean of all batches' effects
    kept_sums: Floats  # [2]: the sum of `kept_columns @ kept` over own values, and of its squares
    linear: LinearFit

    def only(self, features: Bools) -> "BatchFit":
        return BatchFit._make([*(only(array, features) for array in self[:-1]), self.linear.only(features)])

    def typical_values(self, kept_columns: Floats) -> Floats:
        """What a corrected sample with this site's average kept effects would have."""
        return self.centre + kept_columns.sum(axis=0) / max(len(kept_columns), 1) @ self.kept


class Corrected(NamedTuple):
    """What a method did, to the features that it kept."""

    cohort: Cohort
    fitted: BatchFit
    shift: Floats  # [known batches]: a new sample becomes value * scale + shift
    scale: Floats
    left_over: tuple[Floats, Floats] | None = None  # each batch's mean about the centre; own residual squares
    notices: tuple[str, ...] = ()


def fit_batches(found: Survey, weights: Floats, sites: Sites) -> BatchFit:
    """Fit the features that the screen has kept so far, and drop from it those that a site vetoes.

    `weights` is [known batches, patterns]. The means of local batches are summed with these weights only.
    """
    sites.phase("fitting")
    groups, columns, observed = found.batches.groups, found.batches.kept_columns, found.observed
    covered, shares = found.screen.kept, 1 / np.maximum(found.own_counts, 1)
    equations, veto = found.coverage.equations.only(covered), only(found.coverage.veto, covered)

    def mean_columns(block: slice) -> list[Floats]:
        return [columns.T @ (observed.weights(block) * groups.spread(of_block(weights, block) * shares[:, block]))]

    if found.batches.shared:
        linear = fit(equations, sites, veto=veto)
        kept, effects = found.batches.split(linear.coefficients)
        centre = stacked.dot(only(weights, covered), effects)
    else:
        (means,) = by_blocks(lambda block: [groups.sum(observed.read(block)[0])], *observed.values.shape)
        means = only(means, covered) * only(shares, covered)
        parts = (
            DESIGN_BY_FEATURE.of(only(by_blocks(mean_columns, *observed.seen.shape)[0], covered)),
            CENTRES.of(stacked.dot(only(weights, covered), means)),
        )
        linear = fit(equations, sites, *parts, veto=veto)
        kept = linear.coefficients
        of_columns, of_values = linear.alongside
        centre = of_values - stacked.dot(of_columns, kept)

    seen = only(observed.seen, covered)

    def sum_kept_effects(block: slice) -> tuple[Floats, Floats]:
        expected = columns @ kept[:, block]
        expected *= of_block(seen, block)
        return groups.sum(expected), stacked.dot(expected, expected)

    by_batch, squares = by_blocks(sum_kept_effects, len(columns), len(centre))
    if not found.batches.shared:
        effects = means - by_batch * only(shares, covered)
    found.screen.drop(linear.vetoed, VETOED, among=covered)
    return BatchFit(kept, effects, centre, np.array([by_batch.sum(axis=0), squares]), linear)


def rewrite(cohort: Cohort, reasons: np.ndarray, change: Callable[[Floats, slice, Floats], object]) -> Cohort:
    """The features without a reason. `change` is given a block's values, its place, and where to write the new ones."""
    kept = cohort.without(reasons)
    changed = np.empty(kept.values.shape) if kept is cohort else kept.values  # which is then a copy already
    in_blocks(lambda block: change(kept.values[:, block], block, changed[:, block]), *changed.shape)
    return replace(kept, values=changed)
