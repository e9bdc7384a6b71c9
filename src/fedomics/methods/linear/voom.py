"""`voom`: limma on log counts, weighted by the trend of variance against count."""

import numpy as np
import pandas as pd

from fedomics.boundary.releases import LOG_COUNT_EQUATIONS
from fedomics.boundary.sites import Sites
from fedomics.errors import StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.methods.design import Design, null_designs
from fedomics.methods.edger import preparation
from fedomics.methods.linear import model as linear
from fedomics.methods.linear.model import Equations, fit
from fedomics.methods.linear.top_tables import add_tests, all_contrasts
from fedomics.methods.outcome import Outcome
from fedomics.stats.arrays import Floats
from fedomics.stats.linear import DesignSums, LinearModel, ValueSums
from fedomics.stats.patterns import by_blocks
from fedomics.stats.scaling import log_cpm
from fedomics.stats.smoothing import BrokenLine, lowess
from fedomics.study.schema import Study
from fedomics.study.steps import CountTesting

RELEASES = (*preparation.RELEASES, *linear.RELEASES, LOG_COUNT_EQUATIONS)


def run(step: CountTesting, study: Study, cohort: Cohort, sites: Sites) -> Outcome:
    """R: filterByExpr, calcNormFactors, voom, lmFit, eBayes and topTable. TMM's reference is the mean profile.

    Releases those of the filter and the normalisation and, for each gene, the sum of its log counts and the normal
    equations of the shared coefficients, without and with weights.
    """
    formula = study.formulas[step.model]
    design, selection, features, libraries, outcome = preparation.prepare_counts(step, formula, cohort, sites)
    hypotheses = step.hypotheses(formula)
    nulls = null_designs(hypotheses, design, cohort.samples, sites)
    expressed = selection.totals > 0
    if expressed.sum() < 2:
        raise StudyError("voom needs at least two genes with counts, to fit its trend")
    model, sizes = LinearModel(design.local, design.shared), libraries.effective + 1
    equal = np.ones((len(sizes), 1))

    def logs(block: slice) -> Floats:
        """Logs and weights are made a block at a time, because each would be as large as all the counts."""
        return log_cpm(selection.counts[:, block], np.full(len(sizes), 0.5), sizes)

    sites.phase("mean-variance trend")
    sums = ValueSums(*by_blocks(lambda block: model.value_sums(logs(block), equal), len(sizes), len(features)))
    equations = Equations(design, model.design_sums(equal), sums, LOG_COUNT_EQUATIONS)
    unweighted = fit(equations, sites, LOG_COUNT_EQUATIONS.of(sums.totals))
    (totals,) = unweighted.alongside
    means = pd.Series(totals / design.samples, features)
    log_counts = means.to_numpy() + libraries.mean_log_size - np.log2(1e6)
    corners, roots = sites.once(lambda: lowess(log_counts[expressed], unweighted.variances[expressed] ** 0.25, 0.5))
    trend = BrokenLine(corners, roots)
    if roots.min() < 0.02:
        raise StudyError(
            "voom's trend reaches a variance of zero: too many genes are fitted perfectly. Use the filter."
        )

    def weighted(target: Design) -> Equations:
        fitting = LinearModel(target.local, target.shared)

        def block_sums(block: slice) -> list[Floats]:
            values = logs(block)
            fitted = model.fitted(values, equal, unweighted.coefficients[:, block]) + np.log2(sizes / 1e6)[:, None]
            weights = 1 / np.square(np.square(trend.at(fitted)))
            return [*fitting.design_sums(weights), *fitting.value_sums(values, weights)]

        sums = by_blocks(block_sums, fitting.height, len(features))
        return Equations(target, DesignSums(*sums[:2]), ValueSums(*sums[2:]), LOG_COUNT_EQUATIONS, weighted=True)

    sites.phase("weighted fit")
    fitted = fit(weighted(design), sites, contrasts=all_contrasts(hypotheses, design))
    null_fits = {name: fit(weighted(null.design), sites) for name, null in nulls.items()}
    add_tests(outcome, hypotheses, design, fitted, null_fits, means, sites, trend=False, robust=step.robust)
    return outcome
