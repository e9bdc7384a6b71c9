"""How much genes' variances have in common: the prior of limma's squeezeVar."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import digamma, gammaln, zeta

from fedomics.stats.arrays import Floats
from fedomics.stats.smoothing import natural_spline_basis, weighted_lowess


class Prior(NamedTuple):
    variance: Floats
    df: float


def variance_prior(variances: Floats, df: Floats, abundance: Floats | None) -> Prior:
    """Fit a scaled F distribution, whose scale follows a trend in `abundance` if that is given.

    R: squeezeVar, which matches moments when all positive `df` are equal, and otherwise maximises the likelihood.
    """
    informative = df > 0
    if len(variances) < 3 or np.sum(informative & (variances > 0)) < 2:
        return Prior(variances, 0.0)
    if np.ptp(df[informative]) == 0:
        return _by_moments(variances, df, abundance)
    return _by_likelihood(np.where(informative, variances, 0.0), df, abundance)


def _by_moments(variances: Floats, df: Floats, abundance: Floats | None) -> Prior:
    """R: fitFDist."""
    used = df > 0
    flat, abundance = abundance is None, np.zeros(len(df)) if abundance is None else abundance
    count, half_df, x = int(used.sum()), df.max() / 2, abundance[used]
    floor = 1e-5 * (np.median(variances[used]) or 1.0)
    logs = np.log(np.maximum(variances[used], floor)) + _log_bias(half_df)

    columns = min(1 + (count >= 3) + (count >= 6) + (count >= 30), len(np.unique(x)))
    basis = natural_spline_basis(x, columns) if columns > 1 else np.ones((count, 1))
    coefficients, _, rank, _ = np.linalg.lstsq(basis, logs)
    trend = basis @ coefficients
    excess = np.sum((logs - trend) ** 2) / (count - rank) - _trigamma(half_df)

    level = np.zeros(len(df))  # genes without df take their neighbours' level
    level[used] = trend
    level[~used] = np.interp(abundance[~used], np.sort(x), trend[np.argsort(x)]) if count < len(df) else 0.0
    if excess <= 0:
        return Prior(np.full(len(df), np.maximum(variances[used], floor).mean()) if flat else np.exp(level), np.inf)
    half_prior_df = brentq(lambda half: _trigamma(half) - excess, 1 / excess, 1 + 1 / excess, xtol=1e-14)
    return Prior(np.exp(level - _log_bias(half_prior_df)), 2 * half_prior_df)


def _by_likelihood(variances: Floats, df: Floats, abundance: Floats | None) -> Prior:
    """R: fitFDistUnequalDF1."""
    used = df > 0
    halves, which = np.unique(np.where(used, df, 1.0) / 2, return_inverse=True)
    variances = np.maximum(variances, 1e-12 * np.median(variances[variances > 0]))
    logs = np.log(variances) + _log_bias(halves)[which]

    weights = used / _trigamma(halves)[which]
    if abundance is None:
        level = np.full(len(df), np.average(logs, weights=weights))
    else:
        weights = np.clip(weights / (np.quantile(weights, 0.75) or weights.max()), 1e-8, 1e2)
        level = weighted_lowess(abundance, logs, weights, span=min(0.3 + 0.7 * (500 / len(df)) ** (1 / 3), 1.0))

    half_df, genes_per_df = halves[which][used], np.bincount(which[used], minlength=len(halves))
    ratios = half_df * variances[used] / np.exp(level[used])

    def deviance(share: float) -> float:
        half = share / (1 - share)
        scale = half * np.exp(-_log_bias(half))
        constant = genes_per_df @ (gammaln(halves + half) - gammaln(half) - halves * np.log(scale))
        return 2 * (np.sum((half_df + half) * np.log1p(ratios / scale)) - constant)

    # The same search, bounds and tolerance as R's optimize, which stops well short of full precision.
    options = {"xatol": np.finfo(float).eps ** 0.25}
    share = minimize_scalar(deviance, bounds=(0.5, 0.9998), method="bounded", options=options).x
    half_prior_df = share / (1 - share)
    return Prior(np.exp(level - _log_bias(half_prior_df)), 2 * half_prior_df)


def _log_bias(half_df: Floats | float) -> Floats:
    """How far the log of a variance estimate falls below the log of the variance, on average."""
    return np.log(half_df) - digamma(half_df)


def _trigamma(x: Floats | float) -> Floats:
    return zeta(2, x)
