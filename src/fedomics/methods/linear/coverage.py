"""Which features have values in enough samples to be analysed without describing a few patients."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.boundary.releases import COVERAGE, ROUGH_DESIGN, Part
from fedomics.boundary.sites import Group, Sites
from fedomics.errors import StudyError
from fedomics.methods.design import Design
from fedomics.methods.features import sites_needed
from fedomics.stats import stacked
from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.linear import LinearModel
from fedomics.stats.threads import in_blocks
from fedomics.study.formula import Formula

RELEASES = (COVERAGE, ROUGH_DESIGN)
VETOED = "its missing values leave a coefficient resting on one sample"

_FEWEST_VALUES = 5
_MOST_LEVERAGE = 0.85
_MOST_LONE = 0.01  # of the features
_FAINT = 0.04  # information that the rounding of ROUGH_DESIGN could make up


class Coverage(NamedTuple):
    reasons: np.ndarray  # why each feature is left out, or ""
    counts: Floats  # [design's groups, features] over all sites; the first group is all samples
    veto: Bools  # of the other features, those whose sums this site will not let be opened
    alongside: Sequence[Floats]  # the totals of other parts that shared its round
    holders: Floats  # how many sites have values of each feature


def fewest_values(sites: Sites) -> int:
    return max(_FEWEST_VALUES, sites.min_group)


def count_values(values: Floats, members: Floats) -> Floats:
    """How many values each group has for each feature. `members` is [groups, samples]."""
    return np.hstack(in_blocks(lambda block: members @ ~np.isnan(values[:, block]), *values.shape))


def check_coverage(model: LinearModel, members: Floats, design: Design, sites: Sites, *alongside: Part) -> Coverage:
    """A feature needs values at three sites, five values in all, and in each group five or none.

    A smaller group, which only a lenient policy admits, must be complete. `members` is [design's groups, own samples].
    """
    own, shared = count_values(model.values, members), len(design.squares)
    own_products = ROUGH_DESIGN.of(model.sums.products[np.tril_indices(shared)])

    def invert(packed: Floats, *others: Floats) -> tuple[Floats, Sequence[Floats]]:
        return stacked.pseudo_inverse(stacked.symmetric(packed), np.full(shared, _FAINT))[0], others

    parts = own_products, COVERAGE.of(own[0] > 0), COVERAGE.of(own), *alongside
    inverse, (measured, counts, *others) = sites.sum_then(invert, *parts)

    reasons = np.full(len(measured), "", object)
    for group, count in reversed(list(zip(design.groups, counts, strict=True))):
        least = min(fewest_values(sites), group.total)
        reasons[(count > 0) & (count < least)] = f"under {least} values in {group.label}"
    reasons[measured < sites_needed(sites)] = f"measured at fewer than {sites_needed(sites)} sites"
    require_features(reasons)

    # Missing values can leave a coefficient resting on one sample. Without any, the policy has already judged.
    veto = (model.largest_leverage(inverse, _MOST_LEVERAGE) > _MOST_LEVERAGE) & (counts[0] < design.samples)
    sites.admit(_lone_values(design.groups, own[:, reasons == ""], counts[:, reasons == ""]))
    return Coverage(reasons, counts, veto[reasons == ""], others, measured)


def _lone_values(groups: Sequence[Group], own: Floats, counts: Floats) -> list[Group]:
    """The groups in which, for many features, this site could subtract its own values and be left with one."""
    found = []
    for group, own_counts, totals in zip(groups, own, counts, strict=True):
        lone = np.flatnonzero((totals - own_counts == 1) & (own_counts > 0))
        if len(lone) > _MOST_LONE * len(totals):
            label = f"Values of {group.label}, in {len(lone):,} features"
            found.append(Group(label, int(own_counts[lone[0]]), int(totals[lone[0]])))
    return found


def drop(reasons: np.ndarray, which: Bools, reason: str) -> None:
    """Give a reason to some of the features that have none yet."""
    reasons[np.flatnonzero(reasons == "")[which]] = reason


def group_members(formula: Formula, samples: pd.DataFrame) -> Floats:
    return np.array(list(formula.shared_groups(samples).values()), float)


def require_features(reasons: np.ndarray, least: int = 1) -> None:
    if (left := np.sum(reasons == "")) < least:
        kinds, counts = np.unique(reasons[reasons != ""].astype(str), return_counts=True)
        cause = f" Most were left out as: {kinds[counts.argmax()]}." if len(kinds) else ""
        raise StudyError(f"{left} features can be analysed, and this method needs {least}.{cause}")
