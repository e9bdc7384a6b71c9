"""A step's tests, on one fit of the full model. R: glmLRT, glmQLFTest, glmTreat and topTags."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fedomics.boundary.sites import Sites
from fedomics.errors import some
from fedomics.methods.design import null_designs
from fedomics.methods.edger.glm import Fit, Model, fit_together
from fedomics.methods.edger.offsets import Counts
from fedomics.methods.edger.ratios import expected_roots, sum_ratios
from fedomics.stats.arrays import Floats, Ints
from fedomics.stats.distributions import f_to_z
from fedomics.stats.moderation import Moderated
from fedomics.stats.multiple_testing import benjamini_hochberg
from fedomics.stats.threshold import interval_p_values
from fedomics.study.hypotheses import Hypothesis

_PRIOR_COUNT = 0.125
_FAR_OUT = 12.0


class Test(NamedTuple):
    hypothesis: Hypothesis
    nulls: list[Model]  # one or, with a threshold, one at each end
    projection: Floats | None  # takes the full model's coefficients near to theirs


class FullModel(NamedTuple):
    """What a method has found out before it tests."""

    dispersions: Floats  # for every gene
    log_cpm: Floats
    known: Fit | None  # a guess at the fit for some of the genes
    converged: bool = False  # it is the fit itself, for all genes that have counts
    moderated: Moderated | None = None  # quasi-dispersions, which turn likelihood ratios into F


def plan_tests(model: Model, hypotheses: dict[str, Hypothesis], sheet: pd.DataFrame, sites: Sites) -> dict[str, Test]:
    own_designs, tests = null_designs(hypotheses, model.design, sheet, sites), {}
    for name, hypothesis in hypotheses.items():
        if name in own_designs:
            tests[name] = Test(hypothesis, [replace(model, design=own_designs[name].design)], None)
            continue
        design, projection = model.design.without(hypothesis.contrasts, sites)
        nulls = [replace(model, design=design)]
        if hypothesis.threshold:
            (contrast,) = hypothesis.contrasts @ model.design.to_formula
            direction = contrast / model.design.squares
            shift = model.design.shared @ direction * (hypothesis.threshold * np.log(2) / (contrast @ direction))
            nulls = [replace(model, design=design, offsets=model.offsets + side * shift) for side in (1, -1)]
        tests[name] = Test(hypothesis, nulls, projection)
    return tests


def add_tests(counts: Counts, tests: dict[str, Test], full: FullModel, sites: Sites) -> None:
    """Add a table for each test. Genes without counts get no change and a p-value of 1."""
    sites.phase("tests")
    model, _, features, outcome = counts
    genes = np.flatnonzero(model.means > 0)
    coefficients, shrunk, own_ratios = _fit_all(model, genes, list(tests.values()), full, sites)
    weights = model.weights(genes, full.dispersions[genes])
    roots = [expected_roots(test.hypothesis, model.design, shrunk, weights, sites) for test in tests.values()]
    ratios = sum_ratios(own_ratios, roots, sites)

    def of_all_genes(values: Floats) -> Floats:
        spread = np.zeros((len(values), len(model.means)))
        spread[:, genes] = values
        spread[:, sorted(model.unconverged)] = np.nan
        return spread

    def tabulate() -> list[tuple[list[str], list[Floats]]]:
        tables = []
        for (hypothesis, nulls, _), total in zip(tests.values(), ratios.value, strict=True):
            contrasts = hypothesis.contrasts @ model.design.to_formula / np.log(2)
            changes, unshrunk = (of_all_genes(np.einsum("ij,jg->ig", contrasts, c)) for c in (shrunk, coefficients))
            columns = dict(zip(hypothesis.fold_change_columns("logFC."), changes, strict=True))
            ratio, df = of_all_genes(np.maximum(total, 0)), nulls[0].design.residual_df - model.design.residual_df
            if hypothesis.threshold:
                columns |= {"unshrunk.logFC": unshrunk[0], "logCPM": full.log_cpm}
                columns["PValue"] = _beyond(ratio, np.abs(unshrunk[0]) <= hypothesis.threshold, full.moderated)
            else:
                columns |= {"logCPM": full.log_cpm} | _against_zero(ratio[0], df, full.moderated)
            tables.append(([*columns, "FDR"], [*columns.values(), benjamini_hochberg(columns["PValue"])]))
        return tables

    tables = sites.once(tabulate)
    for (name, test), (headings, columns) in zip(tests.items(), tables, strict=True):
        outcome.shared[name] = pd.DataFrame(dict(zip(headings, columns, strict=True)), features)
        outcome.comparisons[name] = test.hypothesis.description
    if model.unconverged:
        names = some(features[sorted(model.unconverged)])
        outcome.notices.append(f"the fit of {names} did not converge, so there is no test. A simpler formula may help.")


def _against_zero(ratio: Floats, df: int, moderated: Moderated | None) -> dict[str, Floats]:
    if moderated is None:
        return {"LR": ratio, "PValue": chdtrc(df, ratio)}
    return dict(zip(("F", "PValue"), moderated.nested_test(ratio, np.full(len(ratio), df)), strict=True))


def _beyond(ratios: Floats, within: np.ndarray, moderated: Moderated | None) -> Floats:
    distances = np.sqrt(ratios) if moderated is None else f_to_z(ratios / moderated.variances, moderated.total_df)
    return interval_p_values(distances, within)


def _fit_all(
    model: Model, genes: Ints, tests: list[Test], full: FullModel, sites: Sites
) -> tuple[Floats, Floats, list[Floats]]:
    """The coefficients without and with a prior count, and for each test this site's [nulls, genes] ratios."""
    dispersions = full.dispersions[genes]
    warm, safe = _starts(model, genes, dispersions, full.known, sites)
    guesses = [model.with_prior_count(_PRIOR_COUNT).start(genes, dispersions, safe)]
    for _, nulls, projection in tests:
        start = None if projection is None else np.einsum("ij,jg->ig", projection, safe)
        guesses += [null.start(genes, dispersions, start) for null in nulls]
    found = fit_together(guesses if full.converged else [warm, *guesses], sites)
    coefficients, shrunk, *of_nulls = [warm.point.coefficients, *found] if full.converged else found

    # edgeR's deviance jumps at mu phi = 1e6. Its one-way fits ignore the jump and report it, so follow them. Its other
    # fits minimise it and mostly stop short of it, near the true ratio.
    own_full, ratios = warm.own_residuals(coefficients), []
    own_nulls = (guess.own_residuals(null) for guess, null in zip(guesses[1:], of_nulls, strict=True))
    for test in tests:
        kind = "edger_deviance" if test.hypothesis.null_is_one_way else "deviance"
        ratios.append(np.array([getattr(next(own_nulls), kind) - getattr(own_full, kind) for _ in test.nulls]))
    return coefficients, shrunk, ratios


def _starts(model: Model, genes: Ints, dispersions: Floats, known: Fit | None, sites: Sites) -> tuple[Fit, Floats]:
    """A guess at the full fit, and coefficients from which other models can safely start.

    Both come from the known fits where there are any. One that ran off to zero counts is not safe.
    """
    guess = model.start(genes, dispersions)
    safe = guess.point.coefficients.copy()
    if known is not None:
        places, point = np.searchsorted(genes, known.point.genes), known.point
        finite = sites.once(lambda: np.abs(point.coefficients).max(axis=0, initial=0) < _FAR_OUT)
        safe[:, places[finite]] = point.coefficients[:, finite]
        for name in ("coefficients", "frame", "scale"):
            getattr(guess.point, name)[..., places] = getattr(point, name)
    return guess, safe
