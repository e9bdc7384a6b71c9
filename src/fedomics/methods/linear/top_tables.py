"""From a linear fit to a table for each test. R: eBayes or treat, and topTable."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fedomics.boundary.sites import Sites
from fedomics.methods.design import Design
from fedomics.methods.linear.model import LinearFit
from fedomics.methods.outcome import Outcome
from fedomics.stats.arrays import Floats
from fedomics.stats.empirical_bayes import variance_prior
from fedomics.stats.moderation import Moderated
from fedomics.stats.multiple_testing import benjamini_hochberg
from fedomics.study.hypotheses import Hypothesis


def all_contrasts(hypotheses: Mapping[str, Hypothesis], design: Design) -> Floats:
    """The tests' contrasts in a row, in the design's basis: what the fit for `add_tests` must be given."""
    return np.vstack([hypothesis.contrasts @ design.to_formula for hypothesis in hypotheses.values()])


def add_tests(
    outcome: Outcome,
    hypotheses: Mapping[str, Hypothesis],
    design: Design,
    fitted: LinearFit,
    null_fits: Mapping[str, LinearFit],
    means: pd.Series,
    sites: Sites,
    *,
    trend: bool,
    robust: bool,
) -> None:
    """`null_fits` are for the tests whose null model is a formula of its own."""
    sites.phase("tests")
    average = means.to_numpy()

    def test() -> tuple[float, list[Floats]]:
        prior = variance_prior(fitted.variances, fitted.df, average if trend else None, robust)
        moderated, tables = Moderated.of(fitted.variances, fitted.df, prior), []
        ends = np.cumsum([len(hypothesis.contrasts) for hypothesis in hypotheses.values()])
        for (name, hypothesis), unscaled in zip(hypotheses.items(), np.split(fitted.unscaled, ends[:-1]), strict=True):
            contrasts = hypothesis.contrasts @ design.to_formula
            if null := null_fits.get(name):
                estimates = np.empty((0, len(average)))
                found = moderated.nested_test(null.residual_squares - fitted.residual_squares, null.df - fitted.df)
                statistic, p_values, *odds = found
            else:
                estimates = np.where(np.isnan(unscaled), np.nan, contrasts @ fitted.coefficients)
                roots = contrasts / np.sqrt(design.squares)
                statistic, p_values, *odds = _test_contrasts(moderated, hypothesis, estimates, unscaled, roots)
            tables.append(np.array([*estimates, average, statistic, p_values, benjamini_hochberg(p_values), *odds]))
        return float(prior.df), tables

    outcome.figures["prior_df"], tables = sites.once(test)
    for (name, hypothesis), columns in zip(hypotheses.items(), tables, strict=True):
        statistic = "t" if len(hypothesis.names) == 1 else "F"
        names = [*hypothesis.fold_change_columns(""), "AveExpr", statistic, "P.Value", "adj.P.Val", "B"]
        outcome.shared[name] = pd.DataFrame(columns.T, means.index, names[: len(columns)], copy=False)
        outcome.comparisons[name] = hypothesis.description


def _test_contrasts(
    moderated: Moderated, hypothesis: Hypothesis, estimates: Floats, unscaled: Floats, roots: Floats
) -> tuple[Floats, ...]:
    """`roots @ roots.T` is the contrasts' covariance in the whole design."""
    if hypothesis.threshold:
        return moderated.threshold_test(estimates[0], unscaled[0], hypothesis.threshold)
    if len(estimates) == 1:
        return moderated.t_test(estimates[0], unscaled[0])
    roots = roots / np.linalg.norm(roots, axis=1, keepdims=True)
    return moderated.f_test(estimates, unscaled, roots @ roots.T)
