"""One sample's scale against a reference profile."""

import numpy as np

from fedomics.stats.arrays import Floats
from fedomics.stats.threads import in_parallel


def scale_factors(method: str, counts: Floats, sizes: Floats, reference: Floats) -> Floats:
    """Each sample's factor, before they are centred. Genes at which the reference is zero take no part."""
    if method == "TMM":
        return np.array(
            in_parallel(lambda i: trimmed_mean_of_ratios(counts[i], sizes[i], reference), range(len(sizes)))
        )
    used = reference > 0
    if method == "RLE":
        return np.median(counts[:, used] / reference[used], axis=1) / sizes
    if method == "upperquartile":
        return np.quantile(counts[:, used], 0.75, axis=1) / sizes
    return np.ones(len(sizes))


def log_cpm(counts: Floats, added: Floats, sizes: Floats) -> Floats:
    """log2 of (counts + added) per million of `sizes`, which like `added` has a value per sample."""
    logs = counts + added[:, None]
    np.log2(logs, out=logs)
    logs -= np.log2(sizes / 1e6)[:, None]
    return logs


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
