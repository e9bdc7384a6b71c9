"""One sample's scale against a reference profile."""

import numpy as np

from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.threads import in_parallel


def scale_factors(method: str, counts: Floats, sizes: Floats, reference: Floats) -> Floats:
    """Each sample's factor, before they are centred. Genes at which the reference is zero take no part."""
    if method == "TMM":
        return _trimmed_means_of_ratios(counts, sizes, reference)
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


def _trimmed_means_of_ratios(counts: Floats, sizes: Floats, reference: Floats) -> Floats:
    """TMM: the weighted mean log ratio, without the 30% most extreme ratios and 5% most extreme abundances each way.

    R: edgeR's calcNormFactors, for each sample against its reference column.
    """
    reference_size, divisors = reference.sum(), np.where(reference > 0, reference, np.inf)
    reference_variances = 1 / divisors - 1 / reference_size

    def factor(sample: Floats, size: float) -> float:
        ratios = sample / divisors  # like the products, zero for a gene that either lacks
        middle = np.flatnonzero(_in_the_middle(ratios, 0.3) & _in_the_middle(sample * reference, 0.05))
        variances = 1 / sample[middle] - 1 / size + reference_variances[middle]
        if not len(middle) or variances.min() <= 0:
            return 1.0
        weights = 1 / variances
        return float(np.exp(weights @ np.log(ratios[middle]) / weights.sum()) * reference_size / size)

    return np.array(in_parallel(lambda i: factor(np.asarray(counts[i], float), sizes[i]), range(len(sizes))))


def _in_the_middle(values: Floats, trim: float) -> Bools:
    """Which of the positive values' ranks, with ties averaged, survive trimming both ends."""
    ordered = np.sort(values)
    ordered = ordered[ordered.searchsorted(0.0, "right") :]
    if not len(ordered):
        return np.zeros(len(values), bool)
    lowest = int(len(ordered) * trim) + 1
    highest = len(ordered) + 1 - lowest

    def survives(edge: float) -> bool:
        return bool(lowest <= (ordered.searchsorted(edge) + 1 + ordered.searchsorted(edge, "right")) / 2 <= highest)

    low, high = ordered[lowest - 1], ordered[highest - 1]
    return (values >= low if survives(low) else values > low) & (values <= high if survives(high) else values < high)
