"""`remove-batch-effect`: subtract each batch's effect, estimated beside the terms to keep."""

from dataclasses import replace
from functools import partial

import numpy as np

from fedomics.boundary.releases import BATCH_PRESENCE, VARIANCE_PARTS
from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods.linear import batch_model
from fedomics.methods.linear import picture as picture_releases
from fedomics.methods.linear.batches import Batches
from fedomics.methods.linear.coverage import VETOED, drop, fewest_values, require_features
from fedomics.methods.linear.picture import Picture
from fedomics.methods.linear.variance import report_correction
from fedomics.methods.outcome import Outcome
from fedomics.methods.transforms import BatchAdjustment
from fedomics.stats.arrays import Bools, Floats, Ints
from fedomics.study.schema import Study
from fedomics.study.steps import Correction, Limma

RELEASES = (*batch_model.RELEASES, *picture_releases.RELEASES, BATCH_PRESENCE, VARIANCE_PARTS)

_ABSENT, _FEW, _ENOUGH = range(3)
_BATCHES_PER_VALUE = 26  # two bits each


def run(step: Correction, study: Study, cohort: Cohort, sites: Sites, reported: bool = True) -> Outcome:
    """R: limma's removeBatchEffect.

    It differs where limma would centre a feature on a batch with under five values, and leaves out a feature whose
    missing values confound batch with a kept term.
    """
    sites.phase("design")
    batches = Batches.of(step, study.formulas[step.model], cohort, sites)

    sites.phase("coverage")
    own_counts = batches.own_counts(cohort)
    presence = [] if batches.shared else [BATCH_PRESENCE.of(_packed(_presence(own_counts, sites), batches))]
    survey = batches.survey(cohort, own_counts, sites, *presence)
    reasons, counts = survey.coverage.reasons, survey.counts
    states = _presence(counts, sites) if batches.shared else _unpacked(survey.coverage.alongside[0], batches.total)
    weights, on_one = _centring_weights(states)
    weights = weights[batches.first : batches.first + len(batches.labels)]
    if any(isinstance(earlier, Limma) for earlier in study.steps[: study.steps.index(step)]):
        # Its AveExpr weights the batches by their values. Other weights here could be solved for a lone one.
        weights = np.where(survey.delicate & ~on_one, counts / np.maximum(survey.coverage.counts[0], 1), weights)

    sites.phase("fitting")
    picture = Picture(study if reported else None, cohort, survey, batches, sites)
    covered, present = reasons == "", np.count_nonzero(states, axis=0).astype(float)
    fit = partial(batch_model.fit_batches_and_find_confounded, survey, batches, weights[:, covered], present[covered])
    fitted, confounded = picture.beside_fit(fit, sites)
    drop(reasons, fitted.vetoed, VETOED)
    drop(reasons, confounded[~fitted.vetoed], "its missing values confound batch with a kept term")
    require_features(reasons)
    kept, fitted = cohort.without(reasons), fitted.only(reasons[covered] == "")

    shift = np.where(counts[:, reasons == ""] > 0, fitted.centre - fitted.effects, np.nan)
    corrected = shift[batches.of_sample]
    corrected += kept.values

    after = replace(kept, values=corrected)
    if not reported:
        return Outcome(cohort=after)
    outcome = report_correction(kept.values, after, batches, fitted, survey, picture, sites)
    outcome.list_dropped(cohort.features, reasons)
    typical = fitted.typical_values()
    outcome.transform = BatchAdjustment(kept.features, step.batch, batches.labels, shift, np.ones(shift.shape), typical)
    return outcome


def _centring_weights(states: Ints) -> tuple[Floats, Bools]:
    """[all batches, features]: the weights of the mean on which limma centres each feature; where it is one batch.

    limma codes batches to sum to zero, so it centres on their mean. With a batch absent, one column is redundant and
    it drops the last such. Unless the absent batches all lie just before the final one, that is the column of the
    last other batch present, whose effect so becomes zero.
    """
    present, features = states != _ABSENT, np.arange(states.shape[1])
    last = len(states) - 2 - present[-2::-1].argmax(axis=0)
    no_gap = present[-1] & (present[:-1].sum(axis=0) == last + 1)
    on_one = ~no_gap & (states[last, features] == _ENOUGH)
    return np.where(
        on_one, np.arange(len(states))[:, None] == last, present / np.maximum(present.sum(axis=0), 1)
    ), on_one


def _presence(counts: Floats, sites: Sites) -> Ints:
    return np.where(counts >= fewest_values(sites), _ENOUGH, np.where(counts > 0, _FEW, _ABSENT))


def _packed(own_states: Ints, batches: Batches) -> Ints:
    packed = np.zeros((-(-batches.total // _BATCHES_PER_VALUE), own_states.shape[1]), np.int64)
    for batch, states in enumerate(own_states, start=batches.first):
        packed[batch // _BATCHES_PER_VALUE] += states << (2 * (batch % _BATCHES_PER_VALUE))
    return packed


def _unpacked(packed: Floats, batches: int) -> Ints:
    rows, places = np.divmod(np.arange(batches), _BATCHES_PER_VALUE)
    return (packed.astype(np.int64)[rows] >> (2 * places[:, None])) & 3
