"""Genes whose variance is too large for the prior, after Phipson et al. (2016). They borrow less from it."""

import numpy as np
import pandas as pd

from fedomics.stats.arrays import Floats
from fedomics.stats.distributions import f_quantile, log_f_density, log_f_tail

WINSOR_QUANTILES = np.array([0.05, 0.9])

_LOG_HALF = np.log(0.5)


def winsorized_moments(df: float, prior_df: float) -> tuple[float, float]:
    """The mean and variance of log F, once its tails are pulled in to `WINSOR_QUANTILES`."""
    ends = np.log(f_quantile(WINSOR_QUANTILES, df, prior_df))
    nodes, weights = np.polynomial.legendre.leggauss(48)
    inner = ends.mean() + nodes * np.ptp(ends) / 2
    masses = weights * np.ptp(ends) / 2 * log_f_density(inner, df, prior_df)
    values, masses = np.append(inner, ends), np.append(masses, [WINSOR_QUANTILES[0], 1 - WINSOR_QUANTILES[1]])
    mean = masses @ values
    return float(mean), float(masses @ (values - mean) ** 2)


def match_winsorized_variance(variance: float, df: float, least: float) -> float:
    """The prior degrees of freedom, no fewer than `least`, at which log F has this winsorised variance."""
    from scipy.optimize import brentq  # slow to import, and only robust estimates need it

    def excess(inverse: float) -> float:
        return winsorized_moments(df, 1 / inverse if inverse else np.inf)[1] - variance

    if excess(0) >= 0:
        return np.inf
    return least if excess(1 / least) <= 0 else 1 / brentq(excess, 0, 1 / least, xtol=1e-14)


def chance_of_being_ordinary(ratios: Floats, log_tails: Floats) -> Floats:
    """Each gene's tail probability over the share of genes that are as extreme."""
    observed = (pd.Series(ratios).rank(ascending=False).to_numpy() - 0.5) / len(ratios)
    return np.exp(np.minimum(log_tails - np.log(observed), 0))


def genewise_prior_df(ratios: Floats, df: Floats, log_tails: Floats, prior_df: float) -> Floats:
    """Mix the prior's degrees of freedom with those that would make the most extreme gene a median one.

    `ratios` are the variances over the prior's, and `log_tails` their upper tail probabilities.
    """
    ordinary, order = chance_of_being_ordinary(ratios, log_tails), np.argsort(log_tails, kind="stable")
    if ordinary.min() == 1:
        return np.full(len(ratios), prior_df)
    worst = order[:1]
    outlier_df = prior_df * _LOG_HALF / log_tails[worst[0]]
    if outlier_df > 0:
        outlier_df *= _LOG_HALF / log_f_tail(ratios[worst], df[worst], outlier_df)[0]
    mixed = (outlier_df + ordinary * (prior_df - outlier_df))[order]

    # A less extreme gene never gets fewer.
    running = np.cumsum(mixed) / np.arange(1, len(mixed) + 1)
    mixed[: running.argmin() + 1] = running.min()
    return np.maximum.accumulate(mixed)[np.argsort(order)]
