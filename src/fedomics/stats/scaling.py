"""One sample's scale against a reference profile."""

import numpy as np

from fedomics.stats.arrays import Floats


def trimmed_mean_of_ratios(counts: Floats, size: float, reference: Floats) -> float:
    """TMM: the weighted mean log ratio, without the 30% most extreme ratios and 5% most extreme abundances each way.

    R: edgeR's calcNormFactors for one sample against its reference column.
    """
    reference_size = reference.sum()
    both = (counts > 0) & (reference > 0)
    counts, reference = counts[both], reference[both]
    ratios = counts / reference
    middle = np.flatnonzero(_in_the_middle(ratios, 0.3) & _in_the_middle(counts * reference, 0.05))
    variances = 1 / counts[middle] - 1 / size + 1 / reference[middle] - 1 / reference_size
    if not len(middle) or variances.min() <= 0:
        return 1.0
    return float(np.exp(np.average(np.log(ratios[middle]), weights=1 / variances)) * reference_size / size)


def _in_the_middle(values: Floats, trim: float) -> np.ndarray:
    """Which values' ranks, with ties averaged, survive trimming both ends."""
    if not len(values):
        return np.zeros(0, bool)
    ordered = np.sort(values)
    lowest = int(len(values) * trim) + 1
    highest = len(values) + 1 - lowest
    edges = ordered[[lowest - 1, highest - 1]]
    ranks = (ordered.searchsorted(edges) + 1 + ordered.searchsorted(edges, "right")) / 2
    low_survives, high_survives = (ranks >= lowest) & (ranks <= highest)
    above = values >= edges[0] if low_survives else values > edges[0]
    return above & (values <= edges[1] if high_survives else values < edges[1])
