"""`edger-lrt`: differential expression by likelihood-ratio tests."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fedomics.boundary.releases import DEVIANCES
from fedomics.boundary.sites import Sites
from fedomics.errors import some
from fedomics.inputs.cohort import Cohort
from fedomics.methods.edger import dispersion, glm, preparation
from fedomics.methods.edger.dispersion import Dispersions, estimate_dispersions
from fedomics.methods.edger.glm import Fit, Model, fit_together
from fedomics.methods.edger.path import Path
from fedomics.methods.outcome import Outcome
from fedomics.stats.arrays import Floats, Ints
from fedomics.stats.multiple_testing import benjamini_hochberg
from fedomics.study.formula import Hypothesis
from fedomics.study.schema import Study
from fedomics.study.steps import CountTesting

RELEASES = (*preparation.RELEASES, *glm.RELEASES, *dispersion.RELEASES)

_PRIOR_COUNT = 0.125
_FAR_OUT = 12.0


def run(step: CountTesting, study: Study, cohort: Cohort, sites: Sites) -> Outcome:
    """R: filterByExpr, calcNormFactors, estimateDisp, glmFit, glmLRT and topTags.

    It differs from edgeR's defaults in that TMM's reference is the mean profile, every fit runs to convergence, and at
    protected precision a count that only one sample has is capped. It releases `RELEASES`.
    """
    formula = study.formulas[step.model]
    hypotheses = {name: formula.hypothesis(test.term, test.level, test.versus) for name, test in step.tests.items()}

    design, selection, features, libraries, outcome = preparation.prepare_counts(step, formula, cohort, sites)
    model = Model(selection.counts, libraries, design, selection.totals / design.samples)
    dispersions = estimate_dispersions(model, sites)

    sites.phase("tests")
    results = _test(model, dispersions, list(hypotheses.values()), sites)

    outcome.figures |= {"common_dispersion": dispersions.common, "prior_df": dispersions.prior_df}
    for (name, hypothesis), (log_fold_changes, ratio, p_values, fdr) in zip(hypotheses.items(), results, strict=True):
        columns = dict(zip(hypothesis.fold_change_columns("logFC."), log_fold_changes, strict=True))
        columns |= {"logCPM": dispersions.log_cpm, "LR": ratio, "PValue": p_values, "FDR": fdr}
        outcome.shared[name] = pd.DataFrame(columns, features)
        outcome.comparisons[name] = hypothesis.description
    outcome.shared["dispersions"] = pd.DataFrame(
        {"common": dispersions.common, "trended": dispersions.trended, "tagwise": dispersions.tagwise}, features
    )
    if model.unconverged:
        names = some(features[sorted(model.unconverged)])
        outcome.notices.append(f"the fit of {names} did not converge, so there is no test. A simpler formula may help.")
    return outcome


def _test(
    model: Model, dispersions: Dispersions, hypotheses: list[Hypothesis], sites: Sites
) -> list[tuple[Floats, Floats, Floats, Floats]]:
    """For each hypothesis: log fold changes, likelihood ratio, p-value and FDR. Genes without counts get 0, 0, 1."""
    genes = np.flatnonzero(model.means > 0)
    tagwise = dispersions.tagwise[genes]
    warm, safe = _starts(model, genes, tagwise, dispersions.path, sites)
    guesses = [warm, model.with_prior_count(_PRIOR_COUNT).start(genes, tagwise, safe)]
    for hypothesis in hypotheses:
        design, projection = model.design.without(hypothesis.contrasts, sites)
        start = np.einsum("ij,jg->ig", projection, safe)
        guesses.append(replace(model, design=design).start(genes, tagwise, start))
    full, shrunk, *nulls = fit_together(guesses, sites)

    def tabulate(*ratios: Floats) -> list[tuple[Floats, Floats, Floats, Floats]]:
        results, unconverged = [], sorted(model.unconverged)
        for hypothesis, total in zip(hypotheses, ratios, strict=True):
            df = len(hypothesis.contrasts)
            log_fold_changes, ratio = np.zeros((df, len(model.means))), np.zeros(len(model.means))
            contrasts = hypothesis.contrasts @ model.design.to_formula
            log_fold_changes[:, genes] = np.einsum("ij,jg->ig", contrasts, shrunk) / np.log(2)
            ratio[genes] = np.maximum(total, 0)
            ratio[unconverged] = log_fold_changes[:, unconverged] = np.nan
            p_values = chdtrc(df, ratio)
            results.append((log_fold_changes, ratio, p_values, benjamini_hochberg(p_values)))
        return results

    # edgeR's deviance jumps at mu phi = 1e6. Its one-way fits ignore the jump and report it, so follow them. Its other
    # fits minimise it and mostly stop short of it, near the true ratio.
    own_full, ratios = guesses[0].own_residuals(full), []
    for hypothesis, guess, null in zip(hypotheses, guesses[2:], nulls, strict=True):
        own_null = guess.own_residuals(null)
        as_edger = own_null.edger_deviance - own_full.edger_deviance
        ratios.append(as_edger if hypothesis.null_is_one_way else own_null.deviance - own_full.deviance)
    return sites.sum_then(tabulate, *map(DEVIANCES.of, ratios))


def _starts(model: Model, genes: Ints, dispersions: Floats, path: Path, sites: Sites) -> tuple[Fit, Floats]:
    """A guess at the full fit, and coefficients from which other models can safely start.

    Both come from the dispersion fits where there are any. One that ran off to zero counts is not safe.
    """
    places = np.searchsorted(genes, path.pilot.point.genes)
    known, guess = path.at(dispersions[places]).point, model.start(genes, dispersions)
    safe = guess.point.coefficients.copy()
    finite = sites.once(lambda: np.abs(known.coefficients).max(axis=0) < _FAR_OUT)
    safe[:, places[finite]] = known.coefficients[:, finite]
    for name in ("coefficients", "frame", "scale"):
        getattr(guess.point, name)[..., places] = getattr(known, name)
    return guess, safe
