"""Summing likelihood ratios, with no more digits than their p-values need."""

import numpy as np

from fedomics.boundary.releases import DEVIANCES
from fedomics.boundary.sites import AtHub, Sites
from fedomics.methods.design import Design
from fedomics.stats.arrays import Floats, Ints
from fedomics.study.hypotheses import Hypothesis

_COARSENESS = 64.0  # per standard error, which rounds the root of a ratio to 1/256
_FARTHEST = 2.0  # in log counts; beyond it, a distance says little about the ratio
_TOO_COARSE = 4.0  # times what a ratio's size calls for


def expected_roots(
    hypothesis: Hypothesis, design: Design, coefficients: Floats, weights: Floats, sites: Sites
) -> Floats:
    """[nulls, genes]: how many standard errors lie between the estimate and each end of a threshold.

    That is about the root of the ratio. Zero stands for a ratio that keeps all its digits.
    """
    if sites.exact or not hypothesis.threshold:
        return np.zeros((2 if hypothesis.threshold else 1, len(weights)))
    (contrast,) = hypothesis.contrasts @ design.to_formula
    ends = hypothesis.threshold * np.log(2) * np.array([[1], [-1]])
    distances = np.minimum(np.abs(np.einsum("j,jg->g", contrast, coefficients) - ends), _FARTHEST)
    return distances * np.sqrt(weights / np.sum(contrast**2 / design.squares))


def _coarseness(roots: Floats) -> Floats:
    """How many times coarser each of a test's ratios is rounded.

    A threshold lies many standard errors from most genes' estimates. The last digits of such a ratio are an equation in
    the counts, and do not move the p-value.
    """
    return np.maximum(_COARSENESS * roots * 2 ** np.minimum(roots - roots.min(axis=0), 4), 1)


def sum_ratios(own: list[Floats], expected: list[Floats], sites: Sites) -> AtHub[list[Floats]]:
    """Each test's [nulls, genes] ratios over all sites.

    The expected roots take a gene to be as abundant in the compared samples as in the others. Where it is not, they are
    far too large, and the rounding swallows the ratio. Those few are summed again, more finely.
    """
    terms, units = np.vstack(own), np.vstack([*map(_coarseness, expected)])
    ratios, cuts = np.zeros(terms.shape), np.cumsum([*map(len, own)])[:-1]

    def review(total: Floats) -> tuple[Ints, Floats]:
        ratios.flat[places] = total * units.flat[places]
        largest = np.split(np.sqrt(np.maximum(ratios, 0) + units * DEVIANCES.resolution), cuts)
        due = np.vstack([*map(_coarseness, map(np.minimum, expected, largest))])
        too_coarse = np.flatnonzero(units > _TOO_COARSE * due)
        return too_coarse, due.flat[too_coarse]

    places = np.arange(terms.size)
    while len(places):
        places, finer = sites.sum_then(review, DEVIANCES.of(terms.flat[places] / units.flat[places]))
        units.flat[places] = finer
    return AtHub(np.split(ratios, cuts))
