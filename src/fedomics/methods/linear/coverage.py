"""Which features have values in enough samples to be analysed without describing a few patients."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import COVERAGE, Part
from fedomics.boundary.sites import Sites
from fedomics.errors import StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.methods.design import Design
from fedomics.methods.features import sites_needed
from fedomics.stats.arrays import Floats
from fedomics.stats.threads import in_blocks
from fedomics.study.formula import Formula

_FEWEST_VALUES = 5


class Coverage(NamedTuple):
    reasons: np.ndarray  # why each feature is left out, or ""
    counts: Floats  # [design's groups, features] over all sites; the first group is all samples
    alongside: Sequence[Floats]  # the totals of other parts that shared its round


def fewest_values(sites: Sites) -> int:
    return max(_FEWEST_VALUES, sites.min_group)


def count_values(values: Floats, members: Floats) -> Floats:
    """How many values each group has for each feature. `members` is [groups, samples]."""
    return np.hstack(in_blocks(lambda block: members @ ~np.isnan(values[:, block]), *values.shape))


def check_coverage(cohort: Cohort, formula: Formula, design: Design, sites: Sites, *alongside: Part) -> Coverage:
    """A feature needs values at three sites, five values in all, and in each group five or none.

    A smaller group, which only a lenient policy admits, must be complete.
    """
    own = count_values(cohort.values, np.array(list(formula.shared_groups(cohort.samples).values()), float))
    measured, counts, *others = sites.sum(COVERAGE.of(own[0] > 0), COVERAGE.of(own), *alongside)

    reasons = np.full(len(measured), "", object)
    for group, count in reversed(list(zip(design.groups, counts, strict=True))):
        least = min(fewest_values(sites), group.total)
        reasons[(count > 0) & (count < least)] = f"under {least} values in {group.label}"
    reasons[measured < sites_needed(sites)] = f"measured at fewer than {sites_needed(sites)} sites"
    require_features(reasons)
    return Coverage(reasons, counts, others)


def require_features(reasons: np.ndarray, least: int = 1) -> None:
    if (left := np.sum(reasons == "")) < least:
        kinds, counts = np.unique(reasons[reasons != ""].astype(str), return_counts=True)
        cause = f" Most were left out as: {kinds[counts.argmax()]}." if len(kinds) else ""
        raise StudyError(f"{left} features can be analysed, and this method needs {least}.{cause}")
