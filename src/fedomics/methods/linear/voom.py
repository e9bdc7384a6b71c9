"""`voom`: limma on log counts, weighted by the trend of variance against count."""

import numpy as np
import pandas as pd

from fedomics.boundary.releases import LOG_COUNT_EQUATIONS
from fedomics.boundary.sites import Sites
from fedomics.errors import StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.methods.design import null_designs
from fedomics.methods.edger import preparation
from fedomics.methods.linear import model as linear
from fedomics.methods.linear.limma import add_tests, fit_nulls
from fedomics.methods.linear.model import fit
from fedomics.methods.outcome import Outcome
from fedomics.stats.arrays import Floats
from fedomics.stats.linear import LinearModel
from fedomics.stats.scaling import log_cpm
from fedomics.stats.smoothing import lowess
from fedomics.study.schema import Study
from fedomics.study.steps import CountTesting

RELEASES = (*preparation.RELEASES, *linear.RELEASES, LOG_COUNT_EQUATIONS)


def run(step: CountTesting, study: Study, cohort: Cohort, sites: Sites) -> Outcome:
    """R: filterByExpr, calcNormFactors, voom, lmFit, eBayes and topTable. TMM's reference is the mean profile."""
    formula = study.formulas[step.model]
    design, selection, features, libraries, outcome = preparation.prepare_counts(step, formula, cohort, sites)
    nulls = null_designs(step.hypotheses(formula), design, cohort.samples, sites)
    expressed = selection.totals > 0
    if expressed.sum() < 2:
        raise StudyError("voom needs at least two genes with counts, to fit its trend")

    sites.phase("mean-variance trend")
    sizes = libraries.effective + 1
    logs = log_cpm(selection.counts, np.full(len(sizes), 0.5), sizes)
    model = LinearModel(logs, design.local, design.shared)
    unweighted = fit(model, design, LOG_COUNT_EQUATIONS, sites, LOG_COUNT_EQUATIONS.of(logs.sum(axis=0)))
    means = unweighted.alongside[0] / design.samples

    def trend() -> tuple[Floats, Floats]:
        log_counts = means + libraries.mean_log_size - np.log2(1e6)
        return lowess(log_counts[expressed], unweighted.variances[expressed] ** 0.25, span=0.5)

    corners, root_deviations = sites.once(trend)
    if root_deviations.min() < 0.02:
        raise StudyError(
            "voom's trend reaches a variance of zero: too many genes are fitted perfectly. Use the filter."
        )
    fitted_log_counts = model.fitted(unweighted.coefficients) + np.log2(sizes / 1e6)[:, None]
    weights = 1 / np.square(np.square(np.interp(fitted_log_counts, corners, root_deviations)))

    sites.phase("weighted fit")
    model = LinearModel(logs, design.local, design.shared, weights)
    weighted = fit(model, design, LOG_COUNT_EQUATIONS, sites)
    null_fits = fit_nulls(model, nulls, LOG_COUNT_EQUATIONS, sites)
    add_tests(outcome, step, formula, design, weighted, null_fits, pd.Series(means, features), False, sites)
    return outcome
