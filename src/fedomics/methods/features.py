"""Agreeing on the features, through sums alone, so that no site's own list of ids is ever seen."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fedomics.boundary.releases import FEATURE_COUNT, FEATURE_IDS, FEATURE_OVERLAP, FEATURE_SKETCH
from fedomics.boundary.sites import Sites
from fedomics.errors import InputError, StudyError, some
from fedomics.inputs.cohort import Cohort
from fedomics.methods import overlap
from fedomics.stats.arrays import Floats, Ints
from fedomics.stats.sketch import recover, sketch

RELEASES = (FEATURE_COUNT, FEATURE_SKETCH, FEATURE_IDS, FEATURE_OVERLAP)

_FEWEST_SITES = 3
_MOST_DOUBLINGS = 12
_WORD = np.dtype("<u4")


def sites_needed(sites: Sites) -> int:
    """How many must have measured a feature. A run of fewer than three needs every site's consent."""
    return min(_FEWEST_SITES, len(sites.names))


def match_features(cohort: Cohort, counts: bool, rows: int, sites: Sites) -> tuple[Cohort, list[str]]:
    """The cohort with the same features in the same order at every party, and notices.

    Counts take the features that every site lists, because a missing row is not a count of zero. Intensities take those
    that enough sites measured, and are missing at the others. `rows` is the sum of the tables' lengths.
    """
    needed = len(sites.names) if counts else sites_needed(sites)
    encoded = np.array(list(map(str.encode, cohort.features.to_numpy(object))), object)
    keys = pd.util.hash_array(encoded, categorize=False).view(np.int64)
    words = np.fromiter(map(len, encoded), np.int64, len(keys)) // _WORD.itemsize + 1  # with room for a separator

    average = rows // len(sites.names)
    details = np.vstack([words, np.arange(len(keys))])
    for doubling in range(_MOST_DOUBLINGS):
        width = (50 + (average // 2 if counts else average)) << doubling
        table = FEATURE_SKETCH.of(sketch(keys, details, width))
        if chosen := sites.sum_then(lambda total: _choose(total, needed, len(sites.names)), table):
            break
    else:
        raise StudyError("the sites' tables have too few feature ids in common. Use one kind of id at all sites.")
    chosen_keys, chosen_words, holders, expected = chosen

    places = pd.Index(chosen_keys).get_indexer(keys)
    own, others = np.flatnonzero(places >= 0), cohort.features[places < 0]

    def read_ids(total: Floats, shares: Floats) -> tuple[str, Floats]:
        """Each holder added the same text, so the total is that text times their number."""
        text = (total / np.repeat(holders, chosen_words)).astype(_WORD).tobytes()
        return text.replace(b"\xff", b"").decode(), shares

    text = np.zeros(chosen_words.sum())
    padded = b"".join([name + b"\0\xff\xff\xff"[: 4 - len(name) % 4] for name in encoded[own]])
    shift = (np.cumsum(chosen_words) - chosen_words)[places[own]] - (np.cumsum(words[own]) - words[own])
    text[np.repeat(shift, words[own]) + np.arange(words[own].sum())] = np.frombuffer(padded, _WORD)
    own_share = overlap.own_overlap(cohort.features, len(own), sites)
    ids, shares = sites.sum_then(read_ids, FEATURE_IDS.of(text), own_share)
    names = pd.Index(ids.split("\0")[:-1], name="feature")

    by_site, where = overlap.overlaps(shares, sites), "every site" if counts else f"{needed} sites"
    poor = [site.name for site in by_site if site.is_poor(expected if counts else None)]
    if sites.own_name in poor:
        raise InputError(
            f"only {len(own)} of the {len(keys)} feature ids here are at {where}. The others include "
            f"{some(others, 3)}. {overlap.likely_cause(by_site)}"
        )
    if poor and sites.own_name is None:
        raise StudyError(
            f"too few features are shared: {overlap.report(by_site, where)} {overlap.likely_cause(by_site)}"
        )

    if not len(cohort.values):
        cohort = replace(cohort, values=np.empty((0, len(names))))
    elif not np.array_equal(places, np.arange(len(names))):
        sources = np.zeros(len(names), np.int64)
        sources[places[own]] = own
        cohort = cohort.take(sources)
        cohort.values[:, np.delete(np.arange(len(names)), places[own])] = np.nan
    reason = "not at every site" if counts else f"measured at fewer than {needed} sites"
    left_out = cohort.left_out | dict.fromkeys(others.tolist(), reason)
    return replace(cohort, features=names, left_out=left_out), overlap.notices(by_site, where)


def _choose(total: Floats, needed: int, sites: int) -> tuple[Ints, Ints, Ints, int] | None:
    """The keys that enough sites hold, in their average order; their lengths and holders; how many to expect."""
    recovered = recover(total.astype(np.int64))
    if recovered is None:
        return None
    keys, holders, (words, rows) = recovered
    chosen = np.flatnonzero(holders >= needed)
    chosen = chosen[np.lexsort((keys[chosen], rows[chosen] / holders[chosen]))]
    # Expect what most sites list or, in case no two agree, half an average table.
    expected = max(int(np.sum(2 * holders > sites)), int(holders.sum()) // sites // 2)
    return keys[chosen], words[chosen] // holders[chosen], holders[chosen], expected
