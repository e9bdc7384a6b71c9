"""Four ways to combine the results of separate analyses. Arrays are [sites, features], with NaN for no result."""

import numpy as np
import pandas as pd
from scipy import fft
from scipy.special import chdtrc, ndtr, ndtri

from fedomics.stats.arrays import Floats

_SMALLEST_P = 1e-300
_BINS_PER_LOG = 2**14


def fisher(p_values: Floats) -> Floats:
    sites, logs = np.sum(~np.isnan(p_values), axis=0), np.log(np.maximum(p_values, _SMALLEST_P))
    return chdtrc(np.where(sites > 0, 2 * sites, np.nan), -2 * np.nansum(logs, axis=0))


def stouffer(p_values: Floats, weights: Floats, effects: Floats | None = None) -> Floats:
    """The weighted sum of z-scores. With `effects` they take their signs, and the p-values are two-sided."""
    p_values = np.clip(p_values, _SMALLEST_P, 1 - 1e-16)
    scores = -ndtri(p_values) if effects is None else -ndtri(p_values / 2) * np.sign(effects)
    squares = weights**2 @ ~np.isnan(scores)
    combined = weights @ np.nan_to_num(scores) / np.sqrt(np.where(squares > 0, squares, np.nan))
    return ndtr(-combined) if effects is None else 2 * ndtr(-np.abs(combined))


def random_effects(effects: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """DerSimonian and Laird's mean effect and its standard error. R: metafor's rma(method = "DL")."""
    known = np.isfinite(effects) & np.isfinite(errors) & (errors > 0)
    effects, variances = np.where(known, effects, 0.0), np.where(known, errors**2, np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):
        weights, sites = 1 / variances, known.sum(axis=0)
        total = weights.sum(axis=0)
        spread = np.sum(weights * (effects - np.sum(weights * effects, axis=0) / total) ** 2, axis=0)
        between = np.where(sites > 1, (spread - sites + 1) / (total - np.sum(weights**2, axis=0) / total), 0.0)
        weights = 1 / (variances + np.maximum(between, 0))
        return np.sum(weights * effects, axis=0) / weights.sum(axis=0), weights.sum(axis=0) ** -0.5


def rank_product(values: Floats) -> Floats:
    """The chance of a product of ranks as small, if each site ranked the features at random. Low values rank first.

    Logs of ranks are rounded to a fine grid, on which their sum's distribution is a convolution. Products that differ
    by less than that rounding count as ties, so small ones are exact.
    """
    features, sites = values.shape[1], np.sum(~np.isnan(values), axis=0)
    ranks = pd.DataFrame(values).rank(axis=1).to_numpy()
    ranks = ranks * features / np.maximum(np.sum(~np.isnan(values), axis=1, keepdims=True), 1)
    observed = np.nansum(np.log(ranks), axis=0) * _BINS_PER_LOG

    # Weighting each rank by its inverse flattens the distribution, so the FFT's rounding spares the far tail.
    bins = np.rint(np.log(np.arange(1, features + 1)) * _BINS_PER_LOG).astype(np.int64)
    tilted = np.bincount(bins, np.exp(-bins / _BINS_PER_LOG))
    size = fft.next_fast_len(int(sites.max(initial=1)) * len(tilted), real=True)
    spectrum, p_values = fft.rfft(tilted, size), np.full(features, np.nan)
    for count in np.unique(sites[sites > 0]):
        masses = fft.irfft(spectrum**count, size)[: count * bins[-1] + 1]
        chances = np.cumsum(masses * np.exp(np.arange(len(masses)) / _BINS_PER_LOG - count * np.log(features)))
        places = (observed[sites == count] + count / 2).astype(np.int64)
        p_values[sites == count] = chances[np.minimum(places, len(chances) - 1)]
    return np.clip(p_values, _SMALLEST_P, 1)
