"""False discovery rates."""

import numpy as np

from fedomics.stats.arrays import Floats


def benjamini_hochberg(p_values: Floats) -> Floats:
    """R: p.adjust(method = "BH"). SciPy's version lives in scipy.stats, which takes longer to import than a run.

    >>> benjamini_hochberg(np.array([0.04, 0.01, 0.5, 0.03])).round(4)
    array([0.0533, 0.04  , 0.5   , 0.0533])
    """
    tests = np.count_nonzero(~np.isnan(p_values))
    descending = np.argsort(p_values)[:tests][::-1]
    ranks = np.arange(tests, 0, -1)
    adjusted = np.full(len(p_values), np.nan)
    adjusted[descending] = np.minimum.accumulate(p_values[descending] * (tests / ranks))
    return adjusted
