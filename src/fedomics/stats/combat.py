"""ComBat's shrinkage of one batch's effects towards their mean over features. R: sva's it.sol."""

import numpy as np

from fedomics.stats.arrays import Floats

_MOST_ITERATIONS = 1000


def shrink_batch(shifts: Floats, squares: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The posterior shift and variance, from each standardised feature's mean, sum of squares about it, and count.

    The priors are a normal and an inverse gamma distribution, matched by moments.
    """
    variances = squares / (counts - 1)
    centre, spread = shifts.mean(), shifts.var(ddof=1)
    mean, scatter = variances.mean(), max(variances.var(ddof=1), 1e-30)
    shape, rate = 2 + mean**2 / scatter, mean + mean**3 / scatter

    shift, variance = shifts, variances
    for _ in range(_MOST_ITERATIONS):
        new_shift = (spread * counts * shifts + variance * centre) / np.maximum(spread * counts + variance, 1e-300)
        new_variance = ((squares + counts * (shifts - new_shift) ** 2) / 2 + rate) / (counts / 2 + shape - 1)
        # sva's stopping rule, which divides by the signed shift, decides the last digits.
        with np.errstate(divide="ignore", invalid="ignore"):
            changes = np.abs(new_shift - shift) / shift, np.abs(new_variance - variance) / variance
        shift, variance = new_shift, new_variance
        if not (np.array(changes) > 1e-4).any():
            break
    return shift, variance
