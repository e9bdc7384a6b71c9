"""Agreeing on the features, through sums alone, so that no site's own list of ids is ever seen."""

import hashlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.boundary.releases import FEATURE_COUNT, FEATURE_DIGEST, FEATURE_IDS, FEATURE_OVERLAP, FEATURE_SKETCH, Part
from fedomics.boundary.sites import AtHub, Sites
from fedomics.errors import StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.methods import overlap
from fedomics.methods.quorum import sites_needed
from fedomics.stats.arrays import Floats, Ints
from fedomics.stats.sketch import recover, sketch

RELEASES = (FEATURE_COUNT, FEATURE_DIGEST, FEATURE_SKETCH, FEATURE_IDS, FEATURE_OVERLAP)

_MOST_DOUBLINGS = 12
_WORD = np.dtype("<u4")


class Lists(NamedTuple):
    """What the first round tells of the sites' lists of ids, for one matrix."""

    rows: int  # of an average site
    words: int  # that its ids take
    identical: bool  # at all sites, and in the same order


def describe_lists(cohorts: list[Cohort]) -> list[Part]:
    """This site's part of that round."""
    texts = [_joined(cohort.features) for cohort in cohorts]
    sizes = [(len(cohort.features), len(text)) for cohort, text in zip(cohorts, texts, strict=True)]
    digests = [np.unpackbits(np.frombuffer(hashlib.sha256(text).digest()[:16], np.uint8)) for text in texts]
    return [FEATURE_COUNT.of(sizes), FEATURE_DIGEST.of(digests)]


def compare_lists(sizes: Floats, digests: Floats, sites: int) -> list[Lists]:
    identical = [bool(np.isin(bits, [0, sites]).all()) for bits in digests]
    rows, letters = (sizes.T.astype(int) // sites).tolist()
    return list(map(Lists, rows, (count // _WORD.itemsize + 1 for count in letters), identical))


def match_features(cohort: Cohort, counts: bool, lists: Lists, sites: Sites) -> tuple[Cohort, list[str]]:
    """The cohort with the same features in the same order at every party, and notices.

    Counts take the features that every site lists, because a missing row is not a count of zero. Intensities take those
    that enough sites measured, and are missing at the others.
    """
    if lists.identical:
        return _with_features(cohort, _tell_hub(cohort.features, lists.words, sites)), []

    needed = len(sites.names) if counts else sites_needed(sites)
    encoded = np.array(list(map(str.encode, cohort.features.to_numpy(object))), object)
    keys = pd.util.hash_array(encoded, categorize=False).view(np.int64)
    words = np.fromiter(map(len, encoded), np.int64, len(keys)) // _WORD.itemsize + 1  # with room for a separator
    width = 50 + (lists.rows // 2 if counts else lists.rows)
    chosen_keys, chosen_words, holders, expected = _choose_keys(keys, words, width, needed, sites)
    places = pd.Index(chosen_keys).get_indexer(keys)
    own, others = np.flatnonzero(places >= 0), cohort.features[places < 0]

    text = np.zeros(chosen_words.sum())
    padded = b"".join([name + b"\0\xff\xff\xff"[: 4 - len(name) % 4] for name in encoded[own]])
    shift = (np.cumsum(chosen_words) - chosen_words)[places[own]] - (np.cumsum(words[own]) - words[own])
    text[np.repeat(shift, words[own]) + np.arange(words[own].sum())] = np.frombuffer(padded, _WORD)
    ids, shares = sites.sum_then(
        lambda total, shares: (_text_of(total / np.repeat(holders, chosen_words)), shares),
        FEATURE_IDS.of(text),
        overlap.own_overlap(cohort.features, len(own), sites),
    )
    names, where = _index_of(ids), "every site" if counts else f"{needed} sites"
    notices = overlap.check(shares, others, expected if counts else None, where, sites)

    if len(cohort.values) and not np.array_equal(places, np.arange(len(names))):
        sources = np.zeros(len(names), np.int64)
        sources[places[own]] = own
        cohort = cohort.take(sources)
        cohort.values[:, np.delete(np.arange(len(names)), places[own])] = np.nan
    reason = "not at every site" if counts else f"measured at fewer than {needed} sites"
    left_out = cohort.left_out | dict.fromkeys(others.tolist(), reason)
    return _with_features(replace(cohort, left_out=left_out), names), notices


def _with_features(cohort: Cohort, names: pd.Index) -> Cohort:
    return replace(cohort, features=names, values=cohort.values if len(cohort.values) else np.empty((0, len(names))))


def _tell_hub(ids: pd.Index, words: int, sites: Sites) -> pd.Index:
    """The list that all sites have. Each adds the same text, so the total is that text times their number."""
    text = np.frombuffer(_joined(ids).ljust(words * _WORD.itemsize, b"\xff"), _WORD)
    told = sites.sum_then(lambda total: AtHub(_index_of(_text_of(total / len(sites.names)))), FEATURE_IDS.of(text))
    return told.value if sites.own_name is None else ids.rename("feature")


def _joined(ids: pd.Index) -> bytes:
    return "\0".join([*ids.tolist(), ""]).encode()


def _text_of(words: Floats) -> str:
    return words.astype(_WORD).tobytes().replace(b"\xff", b"").decode()


def _index_of(text: str) -> pd.Index:
    return pd.Index(text.split("\0")[:-1], name="feature")


def _choose_keys(keys: Ints, words: Ints, width: int, needed: int, sites: Sites) -> tuple[Ints, Ints, Ints, int]:
    """The keys that enough sites hold, in their average order; their lengths and holders; how many to expect."""

    def choose(total: Floats) -> tuple[Ints, Ints, Ints, int] | None:
        recovered = recover(total.astype(np.int64))
        if recovered is None:
            return None
        keys, holders, (words, rows) = recovered
        chosen = np.flatnonzero(holders >= needed)
        chosen = chosen[np.lexsort((keys[chosen], rows[chosen] / holders[chosen]))]
        # Expect what most sites list or, in case no two agree, half an average table.
        expected = max(int(np.sum(2 * holders > len(sites.names))), int(holders.sum()) // len(sites.names) // 2)
        return keys[chosen], words[chosen] // holders[chosen], holders[chosen], expected

    details = np.vstack([words, np.arange(len(keys))])
    for doubling in range(_MOST_DOUBLINGS):
        if chosen := sites.sum_then(choose, FEATURE_SKETCH.of(sketch(keys, details, width << doubling))):
            return chosen
    raise StudyError("the sites' tables have too few feature ids in common. Use one kind of id at all sites.")
