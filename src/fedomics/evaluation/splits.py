"""Dealing samples out to sites. Those that share a level of a within-site factor, such as pairs, stay together."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fedomics.stats.arrays import Floats, Ints

BALANCED, SIZES, RATIOS = KINDS = ("balanced", "unequal-sizes", "unequal-ratios")

_LARGEST_OVER_SMALLEST = 5.0
_ODDS_RATIO = 16.0  # of the first class, between the two most different sites


class ImpossibleSplitError(Exception):
    pass


def units_of(samples: pd.DataFrame, nested: list[str]) -> Ints:
    """Number the sets of samples that any of these factors tie together."""
    own = np.arange(len(samples))
    firsts = [own, *(pd.Series(own).groupby(samples[name].to_numpy()).transform("first") for name in nested)]
    ties = coo_array((np.ones(len(own) * len(firsts)), (np.tile(own, len(firsts)), np.concatenate(firsts))))
    ties.resize(len(own), len(own))
    return connected_components(ties, directed=False)[1].astype(np.int64)


def split(units: Ints, classes: Ints, kind: str, sites: int, seed: int) -> Ints:
    """Each sample's site. Every class is dealt out by itself, so that its shares are as planned."""
    sizes = np.bincount(units)
    if len(sizes) < sites:
        raise ImpossibleSplitError(f"there are only {len(sizes)} samples, or sets of samples that must stay together")
    mixes = pd.crosstab(units, classes).to_numpy()
    patterns, strata = np.unique(mixes > 0, axis=0, return_inverse=True)
    if kind == RATIOS and len(patterns) == 1:
        raise ImpossibleSplitError("all sets of samples that stay together have the same classes")
    if kind == SIZES and len(sizes) == sites:
        raise ImpossibleSplitError("each site can only have one sample, or one set of samples that stay together")

    shares = _shares(kind, np.bincount(strata, sizes).astype(float), sites)
    order = np.random.default_rng([seed, KINDS.index(kind), sites]).permutation(len(sizes))
    places, owed = np.empty(len(sizes), np.int64), np.zeros(sites)
    for unit in order[np.argsort(strata[order], kind="stable")]:
        owed += shares[strata[unit]] * sizes[unit]
        places[unit] = owed.argmax()
        owed[places[unit]] -= sizes[unit]
    for empty in np.setdiff1d(np.arange(sites), places):
        places[order[places[order] == np.bincount(places).argmax()][0]] = empty
    return places[units]


def _shares(kind: str, totals: Floats, sites: int) -> Floats:
    """[strata, sites]: the share of each stratum that goes to each site."""
    shares = np.ones((len(totals), sites))
    if kind == SIZES:
        shares *= np.geomspace(_LARGEST_OVER_SMALLEST, 1, sites)
    if kind == RATIOS:
        shares[0] = np.geomspace(_ODDS_RATIO, 1, sites)
        for _ in range(50):  # scale rows and columns in turn, until the sites are of one size
            shares /= shares.sum(axis=1, keepdims=True)
            shares /= totals @ shares
    return shares / shares.sum(axis=1, keepdims=True)
