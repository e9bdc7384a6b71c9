"""The mean and variance of the negative binomial unit deviance, which is far from chi-squared for small counts."""

import numpy as np
from scipy.special import gammaln, ndtr, xlogy

from fedomics.stats.arrays import Floats

LOWEST_LOG_MEAN, HIGHEST_LOG_MEAN = -22.0, 16.0
POINTS_PER_UNIT = 64

_HALVINGS = 3
_WHOLE_COUNTS, _NODES = 72, 128
_HANDOVER, _HANDOVER_WIDTH = 40.0, 5.0


def scaled_chi_squared(log_means: Floats, dispersion: float) -> Floats:
    """[2, means]: `scale` and `df`, such that scale * deviance has the two moments of chi-squared on df.

    Small counts are summed one by one. Large ones vary smoothly, so their sum is an integral over the log count. A
    smooth handover between the two keeps both accurate.
    """
    means, size = np.exp(log_means)[:, None], 1 / dispersion
    spread = np.sqrt(1 / means + dispersion)
    lowest = np.maximum(np.log(means) - 8 * spread - 20 * dispersion, np.log(10))
    step = (np.log(means * (1 + 8 * spread + 25 * dispersion) + 2 * _HANDOVER * (means < 1e3)) - lowest) / _NODES
    whole, large = np.arange(float(_WHOLE_COUNTS)), np.exp(lowest + step * np.arange(_NODES + 1))
    counts = np.hstack([np.broadcast_to(whole, (len(means), len(whole))), large])
    widths = ndtr((counts - _HANDOVER) / _HANDOVER_WIDTH)
    widths[:, : len(whole)] = 1 - widths[:, : len(whole)]
    widths[:, len(whole) :] *= large * step

    log_chances = gammaln(counts + size) - gammaln(counts + 1) - counts * np.log1p(size / means)
    chances = widths * np.exp(log_chances - log_chances.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    deviances = 2 * (xlogy(counts, counts / means) - (counts + size) * np.log1p((counts - means) / (means + size)))
    mean = np.sum(chances * deviances, axis=1)
    variance = np.sum(chances * (deviances - mean[:, None]) ** 2, axis=1)
    return np.array([2 * mean / variance, 2 * mean**2 / variance])


def moment_table(dispersion: float) -> Floats:
    """The same on an even grid of log means, fine enough for straight lines. A mean below it counts for nothing."""
    step = 2**_HALVINGS / POINTS_PER_UNIT
    table = scaled_chi_squared(np.arange(LOWEST_LOG_MEAN, HIGHEST_LOG_MEAN + step / 2, step), dispersion)
    for _ in range(_HALVINGS):
        padded = np.pad(table, ((0, 0), (1, 1)), "reflect", reflect_type="odd")
        finer = np.repeat(table, 2, axis=1)[:, :-1]
        finer[:, 1::2] = (9 * (padded[:, 1:-2] + padded[:, 2:-1]) - padded[:, :-3] - padded[:, 3:]) / 16  # on a cubic
        table = finer
    table[:, 0] = 0.0
    return np.ascontiguousarray(table)
