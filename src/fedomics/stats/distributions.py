"""The F distribution, with denominator degrees of freedom that may be infinite and tails that may underflow."""

import numpy as np
from scipy.special import betaln, chdtrc, chdtri, fdtrc, fdtri, gammaln, ndtri_exp

from fedomics.stats.arrays import Floats

_AS_GOOD_AS_INFINITE = 1e10


def f_tail(f: Floats, df1: Floats | float, df2: Floats | float) -> Floats:
    """R: pf(lower.tail = FALSE)."""
    tail, infinite = fdtrc(df1, np.minimum(df2, _AS_GOOD_AS_INFINITE), f), np.greater(df2, _AS_GOOD_AS_INFINITE)
    return np.where(infinite, chdtrc(df1, df1 * f), tail) if infinite.any() else tail


def log_f_tail(f: Floats, df1: Floats | float, df2: Floats | float) -> Floats:
    """Its logarithm. Where the tail underflows, the incomplete beta function's series is nearly geometric."""
    tail = f_tail(f, df1, df2)
    logs = np.log(np.maximum(tail, 1e-300))
    if (far := tail < 1e-290).any():
        a, b = (np.broadcast_to(df, f.shape)[far] / 2 for df in (np.minimum(df2, _AS_GOOD_AS_INFINITE), df1))
        odds = b * f[far] / a
        first_term = b * np.log(odds) - (a + b) * np.log1p(odds) - np.log(a) - betaln(a, b)
        logs[far] = first_term - np.log1p(-(a + b) / (a + 1) / (1 + odds))
    return logs


def f_quantile(p: Floats, df1: float, df2: float) -> Floats:
    return chdtri(df1, 1 - p) / df1 if df2 > _AS_GOOD_AS_INFINITE else fdtri(df1, df2, p)


def log_f_density(z: Floats, df1: float, df2: float) -> Floats:
    """The density of log F at z."""
    a, b = df1 / 2, df2 / 2
    if df2 > _AS_GOOD_AS_INFINITE:
        return np.exp(a * (z + np.log(a)) - a * np.exp(z) - gammaln(a))
    return np.exp(a * (z + np.log(a / b)) - (a + b) * np.log1p(a / b * np.exp(z)) - betaln(a, b))


def f_to_z(f: Floats, df2: Floats) -> Floats:
    """The normal deviate with the same two-sided p-value as F on one degree of freedom. R: zscoreT of its root."""
    return -ndtri_exp(log_f_tail(f, 1, df2) - np.log(2))
