"""`combat`: adjust each batch's mean and variance, shrunk towards their averages over features."""

from dataclasses import replace
from functools import partial

import numpy as np

from fedomics.boundary.releases import BATCH_FAULTS, BATCH_SPREADS, VARIANCE_PARTS
from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods.linear import batch_model
from fedomics.methods.linear import picture as picture_releases
from fedomics.methods.linear.batches import Batches
from fedomics.methods.linear.coverage import VETOED, drop, require_features
from fedomics.methods.linear.picture import Picture
from fedomics.methods.linear.variance import report_correction
from fedomics.methods.outcome import Outcome
from fedomics.methods.transforms import BatchAdjustment
from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.combat import shrink_batch
from fedomics.study.schema import Study
from fedomics.study.steps import Correction

RELEASES = (*batch_model.RELEASES, *picture_releases.RELEASES, BATCH_FAULTS, BATCH_SPREADS, VARIANCE_PARTS)


def run(step: Correction, study: Study, cohort: Cohort, sites: Sites, reported: bool = True) -> Outcome:
    """R: sva's parametric ComBat. A feature needs two values in every batch, and every kept coefficient.

    The priors are over features within one batch, so a site shrinks its own batches and sends nothing about them.
    """
    sites.phase("design")
    batches = Batches.of(step, study.formulas[step.model], cohort, sites)
    design = batches.design

    sites.phase("coverage")
    own_counts = batches.own_counts(cohort)
    own_faults = BATCH_FAULTS.of(_faults(cohort.values, own_counts, batches))
    survey = batches.survey(cohort, own_counts, sites, own_faults)
    (reasons, totals, veto, ((sparse, constant), _), _), counts = survey.coverage, survey.counts
    sparse = np.asarray((counts < 2).any(axis=0) if batches.shared else sparse > 0)[reasons == ""]
    drop(reasons, sparse, "under 2 values in some batch")
    require_features(reasons, least=2)
    survey = survey._replace(coverage=survey.coverage._replace(veto=veto[~sparse]))

    sites.phase("fitting")
    picture = Picture(study if reported else None, cohort, survey, batches, sites)
    covered = reasons == ""
    weights = np.repeat(batches.sizes[:, None] / design.samples, covered.sum(), axis=1)
    fitted = picture.beside_fit(partial(batch_model.fit_batches, survey, batches, weights), sites)
    drop(reasons, fitted.vetoed, VETOED)
    drop(
        reasons, fitted.rank[~fitted.vetoed] < len(design.squares), "its values cannot estimate every kept coefficient"
    )
    require_features(reasons, least=2)
    kept, fitted = cohort.without(reasons), fitted.only(reasons[covered] == "")
    counts, values_in_all, constant = (array[..., reasons == ""] for array in (counts, totals[0], constant > 0))

    biology = fitted.kept_columns @ fitted.kept
    residuals = kept.values - biology - fitted.effects[batches.of_sample]
    squares = batches.members @ np.fmax(np.square(residuals), 0.0)  # fmax makes missing values zero
    if batches.shared:
        squares, constant = _pool_spreads(squares, np.nan_to_num(residuals + biology), counts, batches, sites)

    # As in sva, a feature that is constant in a batch stays as it is, and any missing value changes the divisor.
    adjusted = ~constant & (fitted.residual_squares > 0)
    require_features(np.where(adjusted, "", "constant in some batch"), least=2)
    complete = (values_in_all[adjusted] == design.samples).all()
    deviation = np.sqrt(fitted.residual_squares / (values_in_all - (not complete)))[adjusted]

    level, scale = np.tile(fitted.centre, (len(counts), 1)), np.ones(counts.shape)
    for batch, effects in enumerate(fitted.effects):
        standardized = (effects - fitted.centre)[adjusted] / deviation
        shift, variance = shrink_batch(standardized, squares[batch, adjusted] / deviation**2, counts[batch, adjusted])
        level[batch, adjusted] += shift * deviation
        scale[batch, adjusted] = variance**-0.5

    residuals += (fitted.effects - level)[batches.of_sample]
    residuals *= scale[batches.of_sample]
    corrected = np.where(adjusted, residuals + biology + fitted.centre, kept.values)

    after = replace(kept, values=corrected)
    if not reported:
        return Outcome(cohort=after)
    outcome = report_correction(kept.values, after, batches, fitted, survey, picture, sites)
    outcome.list_dropped(cohort.features, reasons)
    if unchanged := int(np.sum(~adjusted)):
        outcome.notices.append(f"features that are constant in some batch, and were left as they are: {unchanged:,}.")
    # A new sample has no labels, so it is scaled about the average kept effect here.
    typical = fitted.typical_values()
    shift = typical - (level + typical - fitted.centre) * scale
    outcome.transform = BatchAdjustment(kept.features, step.batch, batches.labels, shift, scale, typical)
    return outcome


def _faults(values: Floats, own_counts: Floats, batches: Batches) -> Floats:
    """For each feature, how many of this site's local batches have under two values, and how many only equal ones."""
    faults = np.zeros((2, values.shape[1]))
    for batch in range(0 if batches.shared else len(own_counts)):
        faults += own_counts[batch] < 2, np.ptp(values[batches.of_sample == batch], axis=0) == 0
    return faults


def _pool_spreads(
    own_squares: Floats, centred: Floats, counts: Floats, batches: Batches, sites: Sites
) -> tuple[Floats, Bools]:
    """For batches that span sites: each one's residual squares, and the features that are constant in one."""

    def judge(squares: Floats, sums: Floats, plain_squares: Floats) -> tuple[Floats, Bools]:
        flat = plain_squares - sums**2 / counts <= 1e-13 * plain_squares + 1e-18
        return squares, np.asarray((flat & (counts == batches.sizes[:, None])).any(axis=0))

    own = own_squares, batches.members @ centred, batches.members @ np.square(centred)
    return sites.sum_then(judge, *map(BATCH_SPREADS.of, own))
