"""`logcpm`: counts to normalised log2 counts per million, for the linear methods."""

from dataclasses import replace

from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods.edger import preparation
from fedomics.methods.outcome import Outcome
from fedomics.methods.transforms import CountsToLogCpm
from fedomics.study.schema import Study
from fedomics.study.steps import LogCpm

RELEASES = preparation.RELEASES


def run(step: LogCpm, study: Study, cohort: Cohort, sites: Sites) -> Outcome:
    """R: filterByExpr, calcNormFactors and cpm(log = TRUE). TMM's reference is the mean profile."""
    formula = study.formulas[step.model]
    _, selection, features, libraries, outcome = preparation.prepare_counts(step, formula, cohort, sites)

    scaling = libraries.reference, libraries.geometric_mean, libraries.mean_effective_size
    outcome.transform = transform = CountsToLogCpm(features, step.normalization, *scaling, step.prior_count)
    outcome.cohort = replace(
        cohort.without(selection.reasons), values=transform.of(selection.counts, libraries.effective)
    )
    outcome.own["logcpm"] = outcome.cohort.table()
    return outcome
