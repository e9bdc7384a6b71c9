"""The median library size over all sites, from histograms that close in on it."""

import numpy as np

from fedomics.boundary.releases import LIBRARY_HISTOGRAM
from fedomics.boundary.sites import Sites
from fedomics.stats.arrays import Floats

# Positive floats sort like their bits, so the search narrows a range of bits and its answer is exact.
_SMALLEST, _LARGEST = 2.0**-16, 2.0**48
_FIRST_RANGE_BITS = 58  # 64 doublings, of 2^52 floats each
_BITS_PER_ROUND = 13


def median_library_size(sizes: Floats, samples: int, sites: Sites) -> float:
    """`samples` counts all sites' samples. Takes two rounds, or up to five when other sizes lie very close."""
    keys = np.clip(sizes, _SMALLEST, np.nextafter(_LARGEST, 0)).view(np.int64)
    lowest = int(np.float64(_SMALLEST).view(np.int64))
    # For each middle value: the start of the range that holds it, its rank in there, and whether it is alone.
    searches = [(lowest, rank, False) for rank in sorted({(samples - 1) // 2, samples // 2})]
    bits = _FIRST_RANGE_BITS
    found: list[int] = []

    while searches:
        bin_bits = max(bits - _BITS_PER_ROUND, 0)
        parts = []
        for start, _, alone in searches:
            offsets = keys[(keys >= start) & (keys < start + (1 << bits))] - start
            bins = 1 << (bits - bin_bits)
            parts.append([offsets.sum()] if alone else np.bincount(offsets >> bin_bits, minlength=bins))
        narrower = []
        for (start, rank, alone), total in zip(searches, sites.sum(*map(LIBRARY_HISTOGRAM.of, parts)), strict=True):
            if alone:
                found.append(start + int(total[0]))
                continue
            index = int(np.searchsorted(np.cumsum(total), rank, side="right"))
            if bin_bits:
                narrower.append((start + (index << bin_bits), rank - int(total[:index].sum()), total[index] == 1))
            else:
                found.append(start + index)
        searches, bits = narrower, bin_bits
    return float(np.array(found, np.int64).view(np.float64).mean())
