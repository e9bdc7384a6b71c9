"""Which features have values in enough samples to be analysed without describing a few patients."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.boundary.releases import COVERAGE, GAPS, ROUGH_DESIGN, Part
from fedomics.boundary.sites import Group, Sites
from fedomics.methods.design import Design
from fedomics.methods.linear.model import Equations
from fedomics.methods.quorum import fewest_values, sites_needed
from fedomics.methods.screen import Screen
from fedomics.stats import stacked
from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.linear import LinearModel, design_sums, value_sums
from fedomics.stats.normal_equations import Factor, eigenvalue_bound
from fedomics.stats.patterns import Observed, by_blocks, only
from fedomics.study.formula import Formula

RELEASES = (GAPS, COVERAGE, ROUGH_DESIGN)
VETOED = "its missing values leave a coefficient resting on one sample"

_MOST_LEVERAGE = 0.85
_MOST_LONE = 0.01  # of the features
_FAINT = 0.04  # information that the rounding of ROUGH_DESIGN could make up


class Coverage(NamedTuple):
    """Of all features. Arrays have patterns on their last axis."""

    equations: Equations
    counts: Floats  # [design's groups] over all sites; the first group is all samples
    holders: Floats  # how many sites have values
    veto: Bools  # where this site will not let the sums be opened
    fragile: Bools  # where the values may not determine every coefficient


def gaps_in(values: Floats) -> Part:
    """Its total tells `Observed.of` whether each feature needs a pattern of its own."""
    return GAPS.of(np.isnan(values.max(initial=0)))


def check_coverage(
    observed: Observed, design: Design, formula: Formula, samples: pd.DataFrame, screen: Screen, sites: Sites
) -> Coverage:
    """A feature needs values at three sites, five values in all, and in each group five or none.

    A smaller group, which only a lenient policy admits, must be complete.
    """
    model, units = LinearModel(design.local, design.shared), np.sqrt(design.squares)
    equations = Equations(design, design_sums(model, observed), value_sums(model, observed))
    members = np.array(list(formula.shared_groups(samples).values()), float)
    (own,) = by_blocks(lambda block: [members @ observed.weights(block)], *observed.seen.shape)

    def invert(products: Floats, *others: Floats) -> list[Floats]:
        def block(part: slice) -> tuple[Floats, Floats, Bools]:
            factor = Factor.of(products[:, part], np.full(len(units), _FAINT))
            bound = eigenvalue_bound(inverse := factor.inverse(), units)
            rounding = len(sites.names) * ROUGH_DESIGN.step(sites.exact, len(sites.names)) * np.sum(units**-2.0)
            return inverse, bound, ~factor.kept.all(axis=0) | (bound * rounding >= 1)

        return [*by_blocks(block, len(units) ** 2, products.shape[1]), *others]

    parts = ROUGH_DESIGN.of(equations.of_design.products), COVERAGE.of(own[0] > 0), COVERAGE.of(own)
    inverse, bound, fragile, holders, counts = sites.sum_then(invert, *parts)

    screen.drop(holders < sites_needed(sites), f"measured at fewer than {sites_needed(sites)} sites")
    for group, count in zip(design.groups, counts, strict=True):
        least = min(fewest_values(sites), group.total)
        screen.drop((count > 0) & (count < least), f"under {least} values in {group.label}")
    screen.require()
    sites.admit(_lone_values(design.groups, only(own, screen.kept), only(counts, screen.kept)))

    # Without missing values, the policy has already judged the leverages.
    incomplete = (counts[0] < design.samples) & screen.kept[: len(holders)]
    veto = _rests_on_one(model, observed, inverse, bound, units) & incomplete if incomplete.any() else incomplete
    return Coverage(equations, counts, holders, veto, fragile > 0)


def _rests_on_one(model: LinearModel, observed: Observed, inverse: Floats, bound: Floats, units: Floats) -> Bools:
    """Where missing values leave a coefficient to one of this site's samples."""
    samples, size = model.shared.shape
    if not samples or not size:
        return np.zeros(len(bound), bool)
    (reach,) = by_blocks(lambda block: [model.reach(observed.weights(block), units)], model.height, len(bound))
    largest = reach * np.maximum(bound, 1e-300)
    doubtful = np.flatnonzero(largest > _MOST_LEVERAGE)

    def exactly(block: slice) -> list[Floats]:
        features = doubtful[block]
        return [model.largest_leverage(observed.weights(features), stacked.symmetric(inverse[:, features]))]

    (largest[doubtful],) = by_blocks(exactly, model.height + samples * size, len(doubtful))
    return largest > _MOST_LEVERAGE


def _lone_values(groups: Sequence[Group], own: Floats, counts: Floats) -> list[Group]:
    """The groups in which, for many features, this site could subtract its own values and be left with one."""
    found = []
    for group, own_counts, totals in zip(groups, own, counts, strict=True):
        lone = np.flatnonzero((totals - own_counts == 1) & (own_counts > 0))
        if len(lone) > _MOST_LONE * len(totals):
            label = f"Values of {group.label}, in {len(lone):,} features"
            found.append(Group(label, int(own_counts[lone[0]]), int(totals[lone[0]])))
    return found
