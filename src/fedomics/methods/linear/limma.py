"""`limma`: moderated t and F tests on log values."""

import numpy as np
import pandas as pd

from fedomics.boundary.releases import FEATURE_SUMS, NORMAL_EQUATIONS
from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods import design as designs
from fedomics.methods.design import null_designs, pooled_design
from fedomics.methods.linear import coverage, model
from fedomics.methods.linear.coverage import VETOED, check_coverage, gaps_in
from fedomics.methods.linear.model import fit
from fedomics.methods.linear.top_tables import add_tests, all_contrasts
from fedomics.methods.outcome import Outcome
from fedomics.methods.screen import Screen
from fedomics.stats.patterns import Observed, only
from fedomics.study.schema import Study
from fedomics.study.steps import Correction, Limma

RELEASES = (*designs.RELEASES, *coverage.RELEASES, *model.RELEASES, NORMAL_EQUATIONS, FEATURE_SUMS)


def run(step: Limma, study: Study, cohort: Cohort, sites: Sites) -> Outcome:
    """R: lmFit, eBayes or treat, and topTable.

    Where missing values leave a contrast undetermined it is NA; limma may report another contrast under its name.

    Releases, for each feature: how many values each level has, their sum, and the normal equations of the shared
    coefficients.
    """
    sites.phase("design")
    formula, samples = study.formulas[step.model], cohort.samples
    design, hypotheses = pooled_design(formula, samples, sites, gaps_in(cohort.values)), step.hypotheses(formula)
    nulls = null_designs(hypotheses, design, samples, sites)

    sites.phase("coverage")
    (gaps,) = design.alongside
    observed, screen = Observed.of(cohort.values, bool(gaps)), Screen(len(cohort.features))
    full = check_coverage(observed, design, formula, samples, screen, sites)
    nested = {name: check_coverage(observed, n.design, n.formula, samples, screen, sites) for name, n in nulls.items()}
    covered = screen.kept
    veto = only(np.any([full.veto, *(null.veto for null in nested.values())], axis=0), covered)

    sites.phase("fitting")
    equations, contrasts = full.equations.only(covered), all_contrasts(hypotheses, design)
    fitted = fit(equations, sites, FEATURE_SUMS.of(equations.of_values.totals), veto=veto, contrasts=contrasts)
    opened = ~fitted.vetoed
    null_fits = {
        name: fit(null.equations.only(covered), sites, veto=veto).only(opened) for name, null in nested.items()
    }
    screen.drop(fitted.vetoed, VETOED, among=covered)
    screen.require()
    fitted = fitted.only(opened)
    (totals,) = fitted.alongside
    means = pd.Series(totals / only(full.counts[0], screen.kept), cohort.features[screen.kept])

    outcome = Outcome(figures={"samples": design.samples, "features": len(means)})
    outcome.list_dropped(cohort.features, screen.reasons)
    add_tests(outcome, hypotheses, design, fitted, null_fits, means, sites, trend=step.trend, robust=step.robust)
    for earlier in study.steps[: study.steps.index(step)]:
        if isinstance(earlier, Correction):
            outcome.notices.append(
                f"these tests use the values that {earlier.name!r} corrected, which overstates significance. Put this "
                f"step before the correction, with {earlier.batch} in its formula."
            )
    return outcome
