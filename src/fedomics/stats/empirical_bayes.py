"""How much genes' variances have in common: the prior of limma's squeezeVar."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, fdtr, gammaln, zeta

from fedomics.stats import outliers
from fedomics.stats.arrays import Floats
from fedomics.stats.distributions import f_tail, log_f_tail
from fedomics.stats.multiple_testing import benjamini_hochberg
from fedomics.stats.smoothing import lowess, natural_spline_basis, weighted_lowess

_LEAST_DF = 0.01
_OUTLIER_FDR = 0.3
_NEWTON_STEPS = 20  # full precision for variances of logs up to 1e6


class Prior(NamedTuple):
    variance: Floats
    df: float
    genewise_df: Floats | None = None  # fewer for outliers, where a robust estimate finds any

    @property
    def each_df(self) -> Floats:
        return np.full(len(self.variance), self.df) if self.genewise_df is None else self.genewise_df


def variance_prior(
    variances: Floats, df: Floats, abundance: Floats | None, robust: bool = False, by_likelihood: bool = False
) -> Prior:
    """Fit a scaled F distribution, whose scale follows a trend in `abundance` if that is given.

    R: squeezeVar, which matches moments when all positive `df` are equal, and otherwise maximises the likelihood.
    """
    informative = df >= _LEAST_DF
    if len(variances) < 3 or np.sum(informative & (variances > 0)) < 2:
        return Prior(variances, 0.0)
    if np.ptp(df[informative]) == 0 and not by_likelihood:
        prior = _by_moments(variances, df, abundance)
        return _by_winsorized_moments(variances, df, abundance, prior) if robust else prior
    variances, df = np.where(df > 0, variances, 0.0), np.where(informative, df, 1.0)
    prior = _by_likelihood(variances, df, abundance, informative.astype(float))
    return _without_outliers(variances, df, abundance, prior) if robust else prior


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
    half_prior_df = _inverse_trigamma(float(excess))
    return Prior(np.exp(level - _log_bias(half_prior_df)), 2 * half_prior_df)


def _by_winsorized_moments(variances: Floats, df: Floats, abundance: Floats | None, plain: Prior) -> Prior:
    """R: fitFDistRobustly. `plain` is the estimate that outliers can disturb."""
    used = df > 0
    count, middle = int(used.sum()), np.median(variances[used])
    if count < 10 or middle <= 0:  # no gene lies beyond the quantiles, or no logarithm is left between them
        return plain
    logs = np.log(np.maximum(variances[used], 1e-12 * middle))
    level = np.zeros(len(df)) if abundance is None else np.interp(abundance, *lowess(abundance[used], logs, span=0.4))
    misses = logs - level[used]
    misses = np.clip(misses, *np.quantile(misses, outliers.WINSOR_QUANTILES))

    spread = float(misses.var(ddof=1))
    if np.isinf(plain.df) and spread > outliers.winsorized_moments(df.max(), np.inf)[1]:
        return plain
    prior_df = outliers.match_winsorized_variance(spread, df.max(), plain.df)
    level += misses.mean() - outliers.winsorized_moments(df.max(), prior_df)[0]
    ratios, genewise = np.exp(logs - level[used]), np.full(len(df), prior_df)
    log_tails = log_f_tail(ratios, df[used], prior_df)
    if np.isfinite(prior_df):
        genewise[used] = outliers.genewise_prior_df(ratios, df[used], log_tails, prior_df)
    else:
        ordinary, order = outliers.chance_of_being_ordinary(ratios, log_tails), np.argsort(log_tails, kind="stable")
        pooled = np.where(ordinary < 1, ordinary * df.sum(), np.inf)
        genewise[np.flatnonzero(used)[order]] = np.maximum.accumulate(pooled[order])
    return Prior(np.exp(level), prior_df, genewise)


def _without_outliers(variances: Floats, df: Floats, abundance: Floats | None, plain: Prior) -> Prior:
    """R: fitFDistUnequalDF1 with robust = TRUE, which fits again with each extreme gene weighted by its FDR."""
    ratios = variances / plain.variance
    tails = f_tail(ratios, df, plain.df)
    fdr = benjamini_hochberg(2 * np.minimum(tails, fdtr(df, plain.df, ratios)))
    trust = np.where(fdr > _OUTLIER_FDR, 1.0, fdr)
    if trust.min() == 1 or np.sum((trust > 0) & (variances > 0)) < 3:
        return plain
    prior = _by_likelihood(variances, df, abundance, trust)
    with np.errstate(divide="ignore"):  # a gene whose tail underflows borrows nothing
        return prior._replace(genewise_df=outliers.genewise_prior_df(ratios, df, np.log(tails), prior.df))


def _by_likelihood(variances: Floats, df: Floats, abundance: Floats | None, trust: Floats) -> Prior:
    """R: fitFDistUnequalDF1, with `trust` as its prior weights."""
    from scipy.optimize import minimize_scalar  # slow to import, and equal degrees of freedom do without

    halves, which = np.unique(df / 2, return_inverse=True)
    variances = np.maximum(variances, 1e-12 * np.median(variances[(variances > 0) & (trust > 0)]))
    logs = np.log(variances) + _log_bias(halves)[which]

    weights = trust / _trigamma(halves)[which]
    if abundance is None:
        level = np.full(len(df), np.average(logs, weights=weights))
    else:
        weights = np.clip(weights / (np.quantile(weights, 0.75) or weights.max()), 1e-8, 1e2)
        level = weighted_lowess(abundance, logs, weights, span=min(0.3 + 0.7 * (500 / len(df)) ** (1 / 3), 1.0))

    half_df, genes_per_df = df / 2, np.bincount(which, trust)
    ratios = half_df * variances / np.exp(level)

    def deviance(share: float) -> float:
        half = share / (1 - share)
        scale = half * np.exp(-_log_bias(half))
        constant = np.sum(genes_per_df * (gammaln(halves + half) - gammaln(half) - halves * np.log(scale)))
        return 2 * (np.sum(trust * (half_df + half) * np.log1p(ratios / scale)) - constant)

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


def _inverse_trigamma(target: float) -> float:
    """Newton's method on 1 / trigamma, which is nearly straight (Smyth 2004).

    >>> round(_inverse_trigamma(np.pi**2 / 6), 12)
    1.0
    """
    x = 0.5 + 1 / target
    for _ in range(_NEWTON_STEPS):
        x -= zeta(2, x) * (1 - zeta(2, x) / target) / (2 * zeta(3, x))
    return float(x)
