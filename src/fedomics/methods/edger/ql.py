"""`edger-ql`: differential expression by quasi-likelihood F tests."""

import numpy as np
import pandas as pd

from fedomics.boundary.releases import ADJUSTED_DEVIANCES, FISHER_INFORMATION, ROUGH_ADJUSTED_DEVIANCES
from fedomics.boundary.sites import Sites
from fedomics.errors import StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.methods.edger import common_dispersion, glm, offsets
from fedomics.methods.edger.abundance import DEFAULT_DISPERSION, average_log_cpm
from fedomics.methods.edger.comparisons import FullModel, add_tests, plan_tests
from fedomics.methods.edger.dispersion import factored
from fedomics.methods.edger.glm import Fit, fit
from fedomics.methods.outcome import Outcome
from fedomics.stats import stacked
from fedomics.stats.arrays import Floats
from fedomics.stats.deviance_moments import moment_table
from fedomics.stats.empirical_bayes import Prior, variance_prior
from fedomics.stats.moderation import Moderated
from fedomics.stats.quasi import Fitted
from fedomics.stats.smoothing import lowess
from fedomics.study.schema import Study
from fedomics.study.steps import EdgerQl

RELEASES = (*offsets.RELEASES, *glm.RELEASES, *common_dispersion.RELEASES, ROUGH_ADJUSTED_DEVIANCES, ADJUSTED_DEVIANCES)

_NO_DF = 1e-4
_UPDATES = 2


def run(step: EdgerQl, study: Study, cohort: Cohort, sites: Sites) -> Outcome:
    """R: filterByExpr, calcNormFactors, edgeR 4's glmQLFit, glmQLFTest or glmTreat, and topTags.

    It has `edger-lrt`'s differences from edgeR, and computes the moments of the deviance where edgeR looks them up. It
    releases `RELEASES`.
    """
    formula = study.formulas[step.model]
    model, libraries, features, outcome = counts = offsets.model_counts(step, formula, cohort, sites)
    tests = plan_tests(model, step.hypotheses(formula), cohort.samples, sites)

    sites.phase("common dispersion")
    log_cpm = average_log_cpm(model, libraries, DEFAULT_DISPERSION, sites)
    dispersion = step.dispersion or common_dispersion.abundant_genes_dispersion(model, log_cpm, sites)
    moments = sites.once(lambda: moment_table(dispersion))

    sites.phase("average quasi-dispersion")
    genes = np.flatnonzero(model.means > 0)
    fitted, quasi = fit(model.start(genes, np.full(len(genes), dispersion)), sites), 1.0
    own = Fitted.at(model.own, fitted.point, dispersion)
    for _ in range(_UPDATES):
        rough = ROUGH_ADJUSTED_DEVIANCES.of(_own_adjusted(own, fitted, quasi, moments, sites))
        earlier, quasi = quasi, sites.sum_then(lambda total: _average(total, log_cpm[genes]), rough)
        if quasi == earlier:
            break

    sites.phase("quasi-dispersions")
    if quasi > 1:
        fitted = fit(fitted.moved(np.full(len(genes), dispersion / quasi)), sites)
        own = Fitted.at(model.own, fitted.point, dispersion)

    def squeeze(total: Floats) -> tuple[Floats, Floats, Floats, float, Floats]:
        raw, df = np.zeros((2, len(features)))
        raw[genes], df[genes] = _ratios(total), total[1]
        prior = variance_prior(raw, df, log_cpm, step.robust, by_likelihood=True)
        return raw, df, prior.variance, float(prior.df), prior.each_df

    adjusted = ADJUSTED_DEVIANCES.of(_own_adjusted(own, fitted, quasi, moments, sites))
    raw, df, trend, prior_df, each_df = sites.sum_then(squeeze, adjusted)
    posterior = sites.once(lambda: Moderated.of(raw, df, Prior(trend, prior_df, each_df)).variances)
    moderated = Moderated(posterior, df, Prior(trend, prior_df, each_df), len(features) * model.design.residual_df)

    full = FullModel(np.full(len(features), dispersion / quasi), log_cpm, fitted, converged=True, moderated=moderated)
    add_tests(counts, tests, full, sites)
    outcome.figures |= {"common_dispersion": dispersion, "average_ql_dispersion": quasi, "prior_df": prior_df}
    outcome.shared["ql-dispersions"] = pd.DataFrame(
        {"s2": raw, "s2.prior": trend, "s2.post": posterior, "df.residual.adj": df, "df.prior": each_df}, features
    )
    return outcome


def _own_adjusted(own: Fitted, fitted: Fit, quasi: float, moments: Floats, sites: Sites) -> Floats:
    """This site's adjusted deviances and degrees of freedom. Its leverages need all sites' information first."""
    point = fitted.moved(np.full(len(own.genes), own.dispersion / quasi)).point
    frame = point.frame * point.scale
    information = FISHER_INFORMATION.of(own.information(quasi, frame))
    whitening = sites.sum_then(lambda total: stacked.solve_lower(factored(total, sites), frame), information)
    return own.adjusted(quasi, whitening, moments)


def _ratios(adjusted: Floats) -> Floats:
    deviance, df = adjusted
    return np.where(df < _NO_DF, 0.0, np.maximum(deviance, 0) / np.maximum(df, _NO_DF))


def _average(adjusted: Floats, log_cpm: Floats) -> float:
    """The upper decile of the trend of the quasi-dispersions, and at least 1."""
    used = adjusted[1] > 1e-8
    if not used.any():
        raise StudyError("every gene is fitted perfectly, so there is no dispersion to estimate. Add replicates.")
    roots = _ratios(adjusted)[used] ** 0.25
    trend = np.interp(log_cpm[used], *lowess(log_cpm[used], roots, span=0.5)) if len(roots) > 1 else roots
    return float(max(np.quantile(trend, 0.9), 1.0) ** 4)
