"""`combat`: adjust each batch's mean and variance, shrunk towards their averages over features."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fedomics.boundary.releases import BATCH_FAULTS, BATCH_SPREADS
from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods.linear import batch_model, reporting
from fedomics.methods.linear.batch_model import BatchFit, Corrected, fit_batches, rewrite
from fedomics.methods.linear.batches import Batches
from fedomics.methods.linear.survey import Survey, survey_batches
from fedomics.methods.outcome import Outcome
from fedomics.methods.screen import Screen
from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.combat import shrink_batch
from fedomics.stats.patterns import by_blocks, only
from fedomics.study.schema import Study
from fedomics.study.steps import Correction

RELEASES = (*batch_model.RELEASES, *reporting.RELEASES, BATCH_SPREADS)


def run(step: Correction, study: Study, cohort: Cohort, sites: Sites) -> Outcome:
    """R: sva's parametric ComBat. A feature needs two values in every batch, and every kept coefficient.

    Releases, for each feature: the normal equations of the kept terms, and its mean. The priors are over features
    within one batch, so a site shrinks its own batches and sends nothing about them. Batches that span sites release
    their spreads. The report adds shares of variance and a blurred picture.
    """
    batches = Batches.of(step, study.formulas[step.model], cohort, sites)
    return reporting.with_report(*prepare(step, study, cohort, batches, sites), study, sites)


def prepare(
    step: Correction, study: Study, cohort: Cohort, batches: Batches, sites: Sites
) -> tuple[Survey, Callable[[Sites], Corrected]]:
    """Find where the values are. Returns that, and the rest of the correction."""
    survey, (sparse, constant) = survey_batches(cohort, batches, partial(_find_faults, cohort.values, batches), sites)
    survey.screen.drop(sparse | (survey.counts < 2).any(axis=0) & batches.shared, "under 2 values in some batch")
    survey.screen.require(2)
    return survey, partial(_correct, survey, constant)


def _correct(survey: Survey, constant: Bools, sites: Sites) -> Corrected:
    batches, screen, covered = survey.batches, survey.screen, survey.screen.kept
    design, groups, columns = batches.design, batches.groups, batches.kept_columns

    fitted = fit_batches(survey, batches.sizes[:, None] / design.samples, sites)
    screen.drop(fitted.linear.rank < len(design.squares), "its values cannot estimate every kept coefficient", covered)
    screen.require(2)
    fitted = fitted.only(screen.kept[covered])
    counts = np.broadcast_to(only(survey.counts, screen.kept), fitted.effects.shape)
    own_squares, squares, flat = _spreads(survey, fitted, counts, sites)

    # As in sva, a feature that is constant in a batch stays as it is, and any missing value changes the divisor.
    adjusted = ~constant[screen.kept] & ~flat & (fitted.linear.residual_squares > 0)
    varying = Screen(len(adjusted))
    varying.drop(~adjusted, "constant in some batch")
    varying.require(2)
    values_in_all = only(only(survey.coverage.counts[0], screen.kept), adjusted)
    divisor = values_in_all - (values_in_all < design.samples).any()
    deviation = np.sqrt(fitted.linear.residual_squares[adjusted] / divisor)

    level, scale = np.tile(fitted.centre, (len(counts), 1)), np.ones(counts.shape)
    for batch, effects in enumerate(fitted.effects):
        standardized = (effects - fitted.centre)[adjusted] / deviation
        shift, variance = shrink_batch(standardized, squares[batch, adjusted] / deviation**2, counts[batch, adjusted])
        level[batch, adjusted] += shift * deviation
        scale[batch, adjusted] = variance**-0.5

    def adjust(old: Floats, block: slice, new: Floats) -> None:
        biology, unchanged = columns @ fitted.kept[:, block], old[:, ~adjusted[block]]
        standardized = (old - biology - groups.spread(level[:, block])) * groups.spread(scale[:, block])
        np.add(standardized, biology + fitted.centre[block], new)
        new[:, ~adjusted[block]] = unchanged

    after = rewrite(survey.cohort, screen.reasons, adjust)
    # A new sample has no labels, so it is scaled about the average kept effect here.
    typical = fitted.typical_values(columns)
    shift = typical - (level + typical - fitted.centre) * scale
    left_over = (fitted.effects - level) * scale, np.sum(own_squares * scale**2, axis=0)
    notice = f"features that are constant in some batch, and were left as they are: {np.sum(~adjusted):,}."
    return Corrected(after, fitted, shift, scale, left_over, () if adjusted.all() else (notice,))


def _find_faults(values: Floats, batches: Batches, own_counts: Floats, sites: Sites) -> tuple[Bools, Bools]:
    """The features for which some local batch has under two values, and those for which one has only equal values."""
    groups, first = batches.groups, np.unique(batches.groups.labels, return_index=True)[1]

    def count_constant(block: slice) -> list[Floats]:
        return [np.sum(groups.sum(values[:, block] != groups.spread(values[first, block])) == 0, axis=0)]

    (constant,) = [np.zeros(values.shape[1])] if batches.shared else by_blocks(count_constant, *values.shape)
    parts = BATCH_FAULTS.of(np.sum(own_counts < 2, axis=0)), BATCH_FAULTS.of(constant)
    return sites.sum_then(lambda sparse, constant: (sparse > 0, constant > 0), *parts)


def _spreads(survey: Survey, fitted: BatchFit, counts: Floats, sites: Sites) -> tuple[Floats, Floats, Bools]:
    """Each batch's residual squares, here and over all sites; and the features that are constant in a shared batch."""
    batches, groups, kept = survey.batches, survey.batches.groups, np.flatnonzero(survey.screen.kept)

    def sums(block: slice) -> list[Floats]:
        centred = survey.cohort.values.take(kept[block], axis=1) - groups.spread(fitted.effects[:, block])
        residuals = centred - batches.kept_columns @ fitted.kept[:, block]
        squares = groups.sum(np.fmax(np.square(residuals), 0.0))  # fmax makes missing values zero
        if not batches.shared:
            return [squares]
        centred = np.nan_to_num(centred)
        return [squares, groups.sum(centred), groups.sum(np.square(centred))]

    def judge(squares: Floats, sums: Floats, plain_squares: Floats) -> tuple[Floats, Bools]:
        flat = plain_squares - sums**2 / counts <= 1e-13 * plain_squares + 1e-18
        return squares, np.asarray((flat & (counts == batches.sizes[:, None])).any(axis=0))

    own = by_blocks(sums, len(groups.labels), len(kept))
    if not batches.shared:
        return own[0], own[0], np.zeros(len(kept), bool)
    return own[0], *sites.sum_then(judge, *map(BATCH_SPREADS.of, own))
