"""The p-value of edgeR's glmTreat: the true change lies anywhere in an interval that ends at the threshold."""

import numpy as np
from scipy.special import ndtr

from fedomics.stats.arrays import Bools, Floats

_INTERVAL = 1.470402  # in standard errors


def interval_p_values(distances: Floats, within: Bools) -> Floats:
    """`distances` is [2, genes]: from the estimate to the threshold on each side, as normal deviates."""
    near, far = np.where(within, 1, -1) * distances.min(axis=0), -distances.max(axis=0)
    two_ends = _mean_normal_cdf(far, far + _INTERVAL) + _mean_normal_cdf(near - _INTERVAL, near)
    return np.clip(np.where(near - far > _INTERVAL, two_ends, 2 * _mean_normal_cdf(far, near)), 0, 1)


def _mean_normal_cdf(start: Floats, end: Floats) -> Floats:
    def integral(x: Floats) -> Floats:
        return x * ndtr(x) + np.exp(-x * x / 2) / np.sqrt(2 * np.pi)

    short = np.abs(end - start) < 1e-5
    return np.where(short, ndtr((start + end) / 2), (integral(end) - integral(start)) / np.where(short, 1, end - start))
