"""`limma`: moderated t and F tests on log values."""

import numpy as np
import pandas as pd

from fedomics.boundary.releases import FEATURE_SUMS, NORMAL_EQUATIONS
from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods import design as designs
from fedomics.methods.design import Design, pooled_design
from fedomics.methods.linear import coverage
from fedomics.methods.linear import model as linear
from fedomics.methods.linear.coverage import VETOED, check_coverage, drop, group_members, require_features
from fedomics.methods.linear.model import LinearFit, fit
from fedomics.methods.outcome import Outcome
from fedomics.stats.arrays import Floats
from fedomics.stats.empirical_bayes import variance_prior
from fedomics.stats.linear import LinearModel
from fedomics.stats.moderation import Moderated
from fedomics.stats.multiple_testing import benjamini_hochberg
from fedomics.study.formula import Formula
from fedomics.study.schema import Study
from fedomics.study.steps import Correction, Limma, Testing

RELEASES = (*designs.RELEASES, *coverage.RELEASES, *linear.RELEASES, NORMAL_EQUATIONS, FEATURE_SUMS)


def run(step: Limma, study: Study, cohort: Cohort, sites: Sites) -> Outcome:
    """R: lmFit, eBayes and topTable.

    Where missing values leave a contrast undetermined it is NA; limma may report another contrast under its name.
    """
    formula = study.formulas[step.model]
    sites.phase("design")
    design = pooled_design(formula, cohort.samples, sites)
    model = LinearModel(cohort.values, design.local, design.shared)
    reasons, counts, veto, _ = check_coverage(model, group_members(formula, cohort.samples), design, sites)

    sites.phase("fitting")
    model = model.only(reasons == "")
    fitted = fit(model, design, NORMAL_EQUATIONS, sites, FEATURE_SUMS.of(np.nansum(model.values, axis=0)), veto=veto)
    drop(reasons, fitted.vetoed, VETOED)
    require_features(reasons)
    fitted, features = fitted.only(~fitted.vetoed), cohort.features[reasons == ""]
    means = fitted.alongside[0] / counts[0, reasons == ""]

    outcome = Outcome(figures={"samples": design.samples, "features": len(features)})
    outcome.list_dropped(cohort.features, reasons)
    add_tests(outcome, step, formula, design, fitted, pd.Series(means, features), step.trend, sites)
    for earlier in study.steps[: study.steps.index(step)]:
        if isinstance(earlier, Correction):
            outcome.notices.append(
                f"these tests use the values that {earlier.name!r} corrected, which overstates significance. Put this "
                f"step before the correction, with {earlier.batch} in its formula."
            )
    return outcome


def add_tests(
    outcome: Outcome,
    step: Testing,
    formula: Formula,
    design: Design,
    fitted: LinearFit,
    means: pd.Series,
    trend: bool,
    sites: Sites,
) -> None:
    """Add a table with topTable's columns for each of the step's tests."""
    sites.phase("tests")
    hypotheses = {name: formula.hypothesis(test.term, test.level, test.versus) for name, test in step.tests.items()}
    average = means.to_numpy()

    def test() -> tuple[float, list[list[Floats]]]:
        prior = variance_prior(fitted.variances, fitted.df, average if trend else None)
        moderated, tables = Moderated.of(fitted.variances, fitted.df, prior), []
        for hypothesis in hypotheses.values():
            contrasts = hypothesis.contrasts @ design.to_formula
            estimates, unscaled = fitted.estimate(contrasts)
            if len(contrasts) == 1:
                statistic, p_values, *odds = moderated.t_test(estimates[0], unscaled[0])
            else:
                roots = contrasts / np.sqrt(design.squares)
                roots /= np.linalg.norm(roots, axis=1, keepdims=True)
                statistic, p_values, *odds = moderated.f_test(estimates, unscaled, roots @ roots.T)
            tables.append([*estimates, average, statistic, p_values, benjamini_hochberg(p_values), *odds])
        return float(prior.df), tables

    outcome.figures["prior_df"], tables = sites.once(test)
    for (name, hypothesis), columns in zip(hypotheses.items(), tables, strict=True):
        statistics = ["t", "P.Value", "adj.P.Val", "B"] if len(hypothesis.names) == 1 else ["F", "P.Value", "adj.P.Val"]
        names = [*hypothesis.fold_change_columns(""), "AveExpr", *statistics]
        outcome.shared[name] = pd.DataFrame(np.column_stack(columns), means.index, names)
        outcome.comparisons[name] = hypothesis.description
