"""Which genes have enough counts. R: filterByExpr with a design."""

from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import (
    EXPRESSED_SAMPLES,
    GENE_TOTALS,
    LEVERAGE_HISTOGRAM,
    LIBRARY_HISTOGRAM,
    NONZERO_SAMPLES,
)
from fedomics.boundary.sites import Sites
from fedomics.errors import StudyError
from fedomics.methods.design import Design
from fedomics.methods.median import median_library_size
from fedomics.stats.arrays import Floats, Ints

RELEASES = (LEVERAGE_HISTOGRAM, LIBRARY_HISTOGRAM, EXPRESSED_SAMPLES, NONZERO_SAMPLES, GENE_TOTALS)

ONE_SAMPLE = "counts in one sample only, which a result would give away"
TOTAL_ROUNDING = 1e-4  # fractional counts that add up to a threshold still reach it

_MIN_COUNT, _MIN_TOTAL = 10, 15
_LARGE_GROUP, _SHARE_BEYOND_LARGE = 10, 0.7


class Selection(NamedTuple):
    kept: Ints
    totals: Floats  # of the kept genes
    reasons: np.ndarray  # for every gene: why it was dropped, or ""


def select_genes(counts: Floats, design: Design, by_expression: bool, sites: Sites) -> Selection:
    """A gene's total is opened only after it is known to come from several samples."""
    reasons = np.full(counts.shape[1], "", object)
    kept, needed = np.arange(counts.shape[1]), 0

    if by_expression:
        needed = _samples_needed(design, sites)
        sizes = counts.sum(axis=1)
        cutoff = _MIN_COUNT / median_library_size(sizes, design.samples, sites) * 1e6
        expressed = np.zeros(counts.shape[1], np.int64)
        for sample, size in zip(counts, sizes, strict=True):
            expressed += sample * 1e6 / size >= cutoff  # edgeR's order of operations, which decides exact ties
        passed = sites.sum_then(lambda total: total >= needed, EXPRESSED_SAMPLES.of(expressed))
        reasons[~passed] = f"under {cutoff:.3g} CPM in all but at most {needed - 1} samples"
        kept = kept[passed]

    if needed < 2 and not sites.exact:
        nonzero = np.minimum(np.count_nonzero(counts, axis=0)[kept], 2)
        alone = sites.sum_then(lambda total: total == 1, NONZERO_SAMPLES.of(nonzero))
        reasons[kept[alone]] = ONE_SAMPLE
        kept = kept[~alone]

    (totals,) = sites.sum(GENE_TOTALS.of(counts.sum(axis=0)[kept]))
    if by_expression:
        enough = totals >= _MIN_TOTAL - TOTAL_ROUNDING
        reasons[kept[~enough]] = f"total count under {_MIN_TOTAL}"
        kept, totals = kept[enough], totals[enough]
    if not totals.any():
        raise StudyError("no gene has enough counts to be analysed. Check that the tables hold raw counts.")
    return Selection(kept, totals, reasons)


def _samples_needed(design: Design, sites: Sites) -> int:
    """The size of the design's smallest group, which is one over the largest leverage; less beyond ten."""
    group = 1 / design.leverages().max(initial=1 / design.samples)
    needed = np.ceil(min(group, _LARGE_GROUP + (group - _LARGE_GROUP) * _SHARE_BEYOND_LARGE) - 1e-9)
    reached = np.arange(design.samples + 1) >= needed
    return sites.sum_then(lambda total: int(np.argmax(total > 0)), LEVERAGE_HISTOGRAM.of(reached))
