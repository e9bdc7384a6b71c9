"""`limma`: moderated t and F tests on log values."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fedomics.boundary.releases import FEATURE_SUMS, NORMAL_EQUATIONS, Release
from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods import design as designs
from fedomics.methods.design import Design, NullDesign, pooled_design
from fedomics.methods.linear import coverage
from fedomics.methods.linear import model as linear
from fedomics.methods.linear.coverage import VETOED, check_coverage, drop, group_members, require_features
from fedomics.methods.linear.model import LinearFit, fit
from fedomics.methods.outcome import Outcome
from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.empirical_bayes import variance_prior
from fedomics.stats.linear import LinearModel
from fedomics.stats.moderation import Moderated
from fedomics.stats.multiple_testing import benjamini_hochberg
from fedomics.study.formula import Formula
from fedomics.study.hypotheses import Hypothesis
from fedomics.study.schema import Study
from fedomics.study.steps import Correction, Limma, Testing

RELEASES = (*designs.RELEASES, *coverage.RELEASES, *linear.RELEASES, NORMAL_EQUATIONS, FEATURE_SUMS)


def run(step: Limma, study: Study, cohort: Cohort, sites: Sites) -> Outcome:
    """R: lmFit, eBayes or treat, and topTable.

    Where missing values leave a contrast undetermined it is NA; limma may report another contrast under its name.
    """
    formula = study.formulas[step.model]
    sites.phase("design")
    design = pooled_design(formula, cohort.samples, sites)
    model = LinearModel(cohort.values, design.local, design.shared)
    reasons, counts, veto, *_ = check_coverage(model, group_members(formula, cohort.samples), design, sites)
    vetoes = np.zeros(len(reasons), bool)
    vetoes[reasons == ""] = veto
    nulls = designs.null_designs(step.hypotheses(formula), design, cohort.samples, sites)
    for null, null_design in nulls.values():
        members = group_members(null, cohort.samples)
        coverage_of_null = check_coverage(_with_design(model, null_design), members, null_design, sites)
        vetoes[coverage_of_null.reasons == ""] |= coverage_of_null.veto
        reasons = np.where(reasons == "", coverage_of_null.reasons, reasons)

    sites.phase("fitting")
    model, veto = model.only(reasons == ""), vetoes[reasons == ""]
    fitted = fit(model, design, NORMAL_EQUATIONS, sites, FEATURE_SUMS.of(np.nansum(model.values, axis=0)), veto=veto)
    null_fits = fit_nulls(model, nulls, NORMAL_EQUATIONS, sites, veto)
    drop(reasons, fitted.vetoed, VETOED)
    require_features(reasons)
    null_fits = {name: null_fit.only(~fitted.vetoed) for name, null_fit in null_fits.items()}
    fitted, features = fitted.only(~fitted.vetoed), cohort.features[reasons == ""]
    means = fitted.alongside[0] / counts[0, reasons == ""]

    outcome = Outcome(figures={"samples": design.samples, "features": len(features)})
    outcome.list_dropped(cohort.features, reasons)
    add_tests(outcome, step, formula, design, fitted, null_fits, pd.Series(means, features), step.trend, sites)
    for earlier in study.steps[: study.steps.index(step)]:
        if isinstance(earlier, Correction):
            outcome.notices.append(
                f"these tests use the values that {earlier.name!r} corrected, which overstates significance. Put this "
                f"step before the correction, with {earlier.batch} in its formula."
            )
    return outcome


def fit_nulls(
    model: LinearModel, nulls: dict[str, NullDesign], release: Release, sites: Sites, veto: Bools | None = None
) -> dict[str, LinearFit]:
    """The same values and weights under each test's own null model."""
    return {
        name: fit(_with_design(model, null.design), null.design, release, sites, veto=veto)
        for name, null in nulls.items()
    }


def _with_design(model: LinearModel, design: Design) -> LinearModel:
    return replace(model, local=design.local, shared=design.shared)


def add_tests(
    outcome: Outcome,
    step: Testing,
    formula: Formula,
    design: Design,
    fitted: LinearFit,
    null_fits: dict[str, LinearFit],
    means: pd.Series,
    trend: bool,
    sites: Sites,
) -> None:
    """Add a table with topTable's columns for each of the step's tests."""
    sites.phase("tests")
    hypotheses, average = step.hypotheses(formula), means.to_numpy()

    def test() -> tuple[float, list[list[Floats]]]:
        prior = variance_prior(fitted.variances, fitted.df, average if trend else None, step.robust)
        moderated, tables = Moderated.of(fitted.variances, fitted.df, prior), []
        for name, hypothesis in hypotheses.items():
            contrasts = hypothesis.contrasts @ design.to_formula
            if null := null_fits.get(name):
                estimates = np.empty((0, len(average)))
                found = moderated.nested_test(null.residual_squares - fitted.residual_squares, null.df - fitted.df)
                statistic, p_values, *odds = found
            else:
                estimates, unscaled = fitted.estimate(contrasts)
                roots = contrasts / np.sqrt(design.squares)
                statistic, p_values, *odds = _test_contrasts(moderated, hypothesis, estimates, unscaled, roots)
            tables.append([*estimates, average, statistic, p_values, benjamini_hochberg(p_values), *odds])
        return float(prior.df), tables

    outcome.figures["prior_df"], tables = sites.once(test)
    for (name, hypothesis), columns in zip(hypotheses.items(), tables, strict=True):
        statistic = "t" if len(hypothesis.names) == 1 else "F"
        names = [*hypothesis.fold_change_columns(""), "AveExpr", statistic, "P.Value", "adj.P.Val", "B"]
        outcome.shared[name] = pd.DataFrame(np.column_stack(columns), means.index, names[: len(columns)])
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
