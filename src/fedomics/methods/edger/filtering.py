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

TOTAL_ROUNDING = 1e-4  # fractional counts that add up to a threshold still reach it

_MIN_COUNT, _MIN_TOTAL = 10, 15
_LARGE_GROUP, _SHARE_BEYOND_LARGE = 10, 0.7


class Selection(NamedTuple):
    kept: Ints
    counts: Floats  # this site's, of the kept genes
    library_sizes: Floats  # their sum in each sample, before any was capped
    totals: Floats  # over all sites
    capped: np.ndarray  # which of the kept genes
    reasons: np.ndarray  # for every gene: why it was dropped, or ""


def select_genes(counts: Floats, design: Design, by_expression: bool, sites: Sites) -> Selection:
    """A gene's total is opened only once it has passed the filter, and never when it is one patient's count.

    Some designs let a gene pass on the strength of one sample. At protected precision, a gene that no other sample has
    is analysed with that count capped at the least that would have been kept.
    """
    reasons = np.full(counts.shape[1], "", object)
    kept, needed = np.arange(counts.shape[1]), 0

    if by_expression:
        needed = _samples_needed(design, sites)
        sizes = sites.assume_known(lambda: counts.sum(axis=1))
        cutoff = _MIN_COUNT / median_library_size(sizes, design.samples, sites) * 1e6
        expressed = np.zeros(counts.shape[1], np.int64)
        for sample, size in zip(counts, sizes, strict=True):
            expressed += sample * 1e6 / size >= cutoff  # edgeR's order of operations, which decides exact ties
        passed = sites.sum_then(lambda total: total >= needed, EXPRESSED_SAMPLES.of(expressed))
        reasons[~passed] = f"under {cutoff:.3g} CPM in all but at most {needed - 1} samples"
        kept = kept[passed]

    counts = counts.take(kept, axis=1)
    own_totals, alone = counts.sum(axis=0), np.zeros(len(kept), bool)
    cap = _MIN_TOTAL if by_expression else 1
    if needed < 2 and not sites.exact:
        nonzero = np.minimum(np.count_nonzero(counts, axis=0), 2)
        alone = sites.sum_then(lambda total: total == 1, NONZERO_SAMPLES.of(nonzero))
        own_totals[alone] = cap * (own_totals[alone] >= _MIN_TOTAL if by_expression else own_totals[alone] > 0)

    (totals,) = sites.sum(GENE_TOTALS.of(own_totals))
    if by_expression and not (enough := totals >= _MIN_TOTAL - TOTAL_ROUNDING).all():
        reasons[kept[~enough]] = f"total count under {_MIN_TOTAL}"
        kept, counts, totals, alone = (array.compress(enough, axis=-1) for array in (kept, counts, totals, alone))
    if not totals.any():
        raise StudyError("no gene has enough counts to be analysed. Check that the tables hold raw counts.")

    library_sizes = sites.assume_known(lambda: counts.sum(axis=1))
    counts[:, alone] = cap * (counts[:, alone] > 0)
    return Selection(kept, counts, library_sizes, totals, alone, reasons)


def _samples_needed(design: Design, sites: Sites) -> int:
    """The size of the design's smallest group, which is one over the largest leverage; less beyond ten."""
    group = 1 / design.leverages().max(initial=1 / design.samples)
    needed = np.ceil(min(group, _LARGE_GROUP + (group - _LARGE_GROUP) * _SHARE_BEYOND_LARGE) - 1e-9)
    reached = np.arange(design.samples + 1) >= needed
    return sites.sum_then(lambda total: int(np.argmax(total > 0)), LEVERAGE_HISTOGRAM.of(reached))
