"""`edger-lrt`: differential expression by likelihood-ratio tests."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fedomics.boundary.releases import DEVIANCES
from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods import design as designs
from fedomics.methods.design import pooled_design
from fedomics.methods.edger import dispersion, filtering, glm, normalization
from fedomics.methods.edger.dispersion import Dispersions, estimate_dispersions
from fedomics.methods.edger.filtering import ONE_SAMPLE, select_genes
from fedomics.methods.edger.glm import Fit, Model, fit, own_residuals
from fedomics.methods.edger.normalization import normalize
from fedomics.methods.outcome import Outcome
from fedomics.stats.arrays import Floats
from fedomics.stats.multiple_testing import benjamini_hochberg
from fedomics.study.formula import Formula, Hypothesis
from fedomics.study.schema import EdgerLrt, Study

RELEASES = (*designs.RELEASES, *filtering.RELEASES, *normalization.RELEASES, *glm.RELEASES, *dispersion.RELEASES)

_PRIOR_COUNT = 0.125


def run(step: EdgerLrt, study: Study, cohort: Cohort, sites: Sites) -> Outcome:
    """R: filterByExpr, calcNormFactors, estimateDisp, glmFit, glmLRT and topTags.

    It differs from edgeR's defaults in that TMM's reference is the mean profile, every fit runs to convergence, and at
    protected precision a gene with counts in one sample only is left out. It releases `RELEASES`.
    """
    formula = Formula.parse(step.formula, study.kept_variables)
    hypotheses = {name: formula.hypothesis(test.term, test.level, test.versus) for name, test in step.tests.items()}

    sites.phase("design")
    design = pooled_design(formula, cohort.samples, sites)

    sites.phase("filtering")
    kept, totals, reasons = select_genes(cohort.values, design, step.filter, sites)
    counts, features = cohort.values.take(kept, axis=1), cohort.features[kept]

    sites.phase("normalisation")
    libraries = normalize(counts, totals, step.normalization, cohort.samples, design.samples, sites)

    model = Model(counts, libraries, design, totals / design.samples)
    dispersions = estimate_dispersions(model, sites)

    sites.phase("tests")
    results = _test(model, dispersions, list(hypotheses.values()), sites)

    outcome = Outcome(figures={"samples": design.samples, "genes": len(kept)})
    outcome.figures |= {"common_dispersion": dispersions.common, "prior_df": dispersions.prior_df}
    for (name, hypothesis), (log_fold_changes, ratio, p_values, fdr) in zip(hypotheses.items(), results, strict=True):
        columns = dict(zip(hypothesis.fold_change_columns, log_fold_changes, strict=True))
        columns |= {"logCPM": dispersions.log_cpm, "LR": ratio, "PValue": p_values, "FDR": fdr}
        outcome.shared[name] = pd.DataFrame(columns, features)
        outcome.comparisons[name] = hypothesis.description
    outcome.shared["dispersions"] = pd.DataFrame(
        {"common": dispersions.common, "trended": dispersions.trended, "tagwise": dispersions.tagwise}, features
    )
    outcome.shared["dropped"] = pd.DataFrame({"reason": reasons}, cohort.features, dtype=object)[reasons != ""]
    outcome.own["libraries"] = pd.DataFrame(
        {"lib_size": libraries.sizes, "norm_factor": libraries.factors}, cohort.samples.index.rename("sample")
    )
    if alone := int(np.sum(reasons == ONE_SAMPLE)):
        outcome.notices.append(f"left out {alone} genes with {ONE_SAMPLE}. They are listed in dropped.tsv.")
    return outcome


def _test(
    model: Model, dispersions: Dispersions, hypotheses: list[Hypothesis], sites: Sites
) -> list[tuple[Floats, Floats, Floats, Floats]]:
    """For each hypothesis: log fold changes, likelihood ratio, p-value and FDR. Genes without counts get 0, 0, 1."""
    genes = np.flatnonzero(model.means > 0)
    tagwise = dispersions.tagwise[genes]

    # Start from the dispersion fits where there are any. One that ran to zero counts is no start for another model.
    cold, warm = model.start(genes, tagwise).point, model.start(genes, tagwise).point
    known = dispersions.path.at(dispersions.tagwise[dispersions.path.pilot.point.genes]).point
    places = np.searchsorted(genes, known.genes)
    warm.coefficients[:, places], warm.frame[:, :, places] = known.coefficients, known.frame
    finite = dispersions.path.pilot.informed.all(axis=0)
    cold.coefficients[:, places[finite]] = known.coefficients[:, finite]

    guesses = [Fit(model, warm), model.with_prior_count(_PRIOR_COUNT).start(genes, tagwise, cold.coefficients)]
    for hypothesis in hypotheses:
        design, projection = model.design.without(hypothesis.contrasts, sites)
        start = np.einsum("ij,jg->ig", projection, cold.coefficients)
        guesses.append(replace(model, design=design).start(genes, tagwise, start))
    full, shrunk, *nulls = fit(guesses, sites, frames=False)

    def tabulate(*ratios: Floats) -> list[tuple[Floats, Floats, Floats, Floats]]:
        results = []
        for hypothesis, total in zip(hypotheses, ratios, strict=True):
            df = len(hypothesis.contrasts)
            log_fold_changes, ratio = np.zeros((df, len(model.means))), np.zeros(len(model.means))
            contrasts = hypothesis.contrasts @ model.design.to_formula
            log_fold_changes[:, genes] = np.einsum("ij,jg->ig", contrasts, shrunk.point.coefficients) / np.log(2)
            ratio[genes] = np.maximum(total, 0)
            p_values = chdtrc(df, ratio)
            results.append((log_fold_changes, ratio, p_values, benjamini_hochberg(p_values)))
        return results

    full_deviance = own_residuals(full)[0]
    return sites.sum_then(tabulate, *(DEVIANCES.of(own_residuals(null)[0] - full_deviance) for null in nulls))
