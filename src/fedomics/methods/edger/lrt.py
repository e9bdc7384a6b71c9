"""`edger-lrt`: differential expression by likelihood-ratio tests."""

import numpy as np
import pandas as pd

from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods.edger import dispersion, glm, offsets
from fedomics.methods.edger.abundance import DEFAULT_DISPERSION, average_log_cpm
from fedomics.methods.edger.comparisons import FullModel, add_tests, plan_tests
from fedomics.methods.edger.dispersion import estimate_dispersions
from fedomics.methods.outcome import Outcome
from fedomics.study.schema import Study
from fedomics.study.steps import Edger

RELEASES = (*offsets.RELEASES, *glm.RELEASES, *dispersion.RELEASES)


def run(step: Edger, study: Study, cohort: Cohort, sites: Sites) -> Outcome:
    """R: filterByExpr, calcNormFactors, estimateDisp, glmFit, glmLRT or glmTreat, and topTags.

    It differs from edgeR's defaults in that TMM's reference is the mean profile, every fit runs to convergence, and at
    protected precision a count that only one sample has is capped. It releases `RELEASES`.
    """
    formula = study.formulas[step.model]
    model, libraries, features, outcome = counts = offsets.model_counts(step, formula, cohort, sites)
    tests = plan_tests(model, step.hypotheses(formula), cohort.samples, sites)

    if step.dispersion is None:
        common, trended, tagwise, prior_df, log_cpm, path = estimate_dispersions(model, libraries, step.robust, sites)
        full = FullModel(tagwise, log_cpm, path.at(tagwise[path.pilot.point.genes]))
    else:
        common, prior_df = step.dispersion, np.inf
        trended = tagwise = np.full(len(features), common)
        full = FullModel(tagwise, average_log_cpm(model, libraries, DEFAULT_DISPERSION, sites), None)

    add_tests(counts, tests, full, sites)
    outcome.figures |= {"common_dispersion": common, "prior_df": prior_df}
    outcome.shared["dispersions"] = pd.DataFrame({"common": common, "trended": trended, "tagwise": tagwise}, features)
    return outcome
