"""`remove-batch-effect`: subtract each batch's effect, estimated beside the terms to keep."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fedomics.boundary.releases import DESIGN_BY_FEATURE
from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods.linear import batch_model, centring, reporting
from fedomics.methods.linear.batch_model import Corrected, fit_batches, rewrite
from fedomics.methods.linear.batches import Batches
from fedomics.methods.linear.centring import ON_THE_MEAN, Centring
from fedomics.methods.linear.model import NO_INFORMATION
from fedomics.methods.linear.survey import Survey, survey_batches
from fedomics.methods.outcome import Outcome
from fedomics.methods.together import together
from fedomics.stats.arrays import Bools, Floats, Ints
from fedomics.stats.normal_equations import Factor, pair_products
from fedomics.stats.patterns import only
from fedomics.study.schema import Study
from fedomics.study.steps import Correction, Limma

RELEASES = (*batch_model.RELEASES, *centring.RELEASES, *reporting.RELEASES)


def run(step: Correction, study: Study, cohort: Cohort, sites: Sites) -> Outcome:
    """R: limma's removeBatchEffect.

    It differs where limma would centre a feature on a batch with under five values, and leaves out a feature whose
    missing values confound batch with a kept term.

    Releases, for each feature: which batches have values, the normal equations of the kept terms, and one weighted mean
    of the batch means. The report adds shares of variance and a blurred picture.
    """
    batches = Batches.of(step, study.formulas[step.model], cohort, sites)
    return reporting.with_report(*prepare(step, study, cohort, batches, sites), study, sites)


def prepare(
    step: Correction, study: Study, cohort: Cohort, batches: Batches, sites: Sites
) -> tuple[Survey, Callable[[Sites], Corrected]]:
    """Find where the values are. Returns that, and the rest of the correction."""

    def ask(own_counts: Floats, sites: Sites) -> Centring | None:
        return None if batches.shared else Centring.of_local(batches, own_counts, sites)

    survey, of_local = survey_batches(cohort, batches, ask, sites)
    centres = of_local or Centring.of_shared(survey.counts, sites)
    weights = centres.weights(survey.counts, batches.first)
    if any(isinstance(earlier, Limma) for earlier in study.steps[: study.steps.index(step)]):
        # Its AveExpr weights the batches by their values. Other weights here could be solved for a lone one.
        by_values = survey.counts / np.maximum(survey.coverage.counts[0], 1)
        weights = np.where(survey.delicate & (centres.on == ON_THE_MEAN), by_values, weights)
    return survey, partial(_correct, survey, weights, centres.present)


def _correct(survey: Survey, weights: Floats, present: Ints, sites: Sites) -> Corrected:
    screen, groups, covered = survey.screen, survey.batches.groups, survey.screen.kept
    doubtful = covered & survey.coverage.fragile & survey.batches.have_gaps
    fitted, confounded = _fit_and_find_confounded(survey, weights, present, doubtful, sites)
    screen.drop(confounded, "its missing values confound batch with a kept term", among=doubtful)
    screen.require()
    fitted = fitted.only(screen.kept[covered])

    shift = np.where(only(survey.counts, screen.kept) > 0, fitted.centre - fitted.effects, np.nan)
    after = rewrite(survey.cohort, screen.reasons, lambda old, at, new: np.add(old, groups.spread(shift[:, at]), new))
    return Corrected(after, fitted, shift, np.broadcast_to(1.0, shift.shape))


def _fit_and_find_confounded(
    survey: Survey, weights: Floats, present: Ints, doubtful: Bools, sites: Sites
) -> tuple[batch_model.BatchFit, Bools]:
    """Also finds the `doubtful` features whose kept columns have a higher rank alone than beside the batches."""
    batches, covered = survey.batches, survey.screen.kept
    if not doubtful.any():
        return fit_batches(survey, weights, sites), np.zeros(0, bool)
    columns = np.column_stack([np.ones(len(batches.kept_columns)), batches.kept_columns])
    veto = survey.coverage.veto[doubtful]
    own = DESIGN_BY_FEATURE.of(pair_products(columns) @ survey.observed.seen[:, doubtful], veto)

    def rank_alone(products: Floats) -> Floats:
        diagonal = products[np.equal(*np.tril_indices(columns.shape[1]))]
        return Factor.of(products, NO_INFORMATION * np.abs(diagonal)).rank

    tasks: list[Callable[[Sites], Any]] = [
        partial(fit_batches, survey, weights),
        lambda sites: sites.sum_then(rank_alone, own),
    ]
    fitted, alone = together(sites, tasks)
    return fitted, fitted.linear.rank[doubtful[covered]] - present[doubtful] * batches.shared < alone - 1
