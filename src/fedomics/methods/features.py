"""Agreeing on the features, through sums alone, so that no site's own list of ids is ever seen."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fedomics.boundary.releases import FEATURE_COUNT, FEATURE_IDS, FEATURE_SKETCH
from fedomics.boundary.sites import Sites
from fedomics.errors import InputError, StudyError, some
from fedomics.inputs.cohort import Cohort
from fedomics.stats.arrays import Ints
from fedomics.stats.sketch import recover, sketch

RELEASES = (FEATURE_COUNT, FEATURE_SKETCH, FEATURE_IDS)

_BYTES_PER_VALUE = 4
_MOST_DOUBLINGS = 12


def common_features(cohort: Cohort, sites: Sites) -> tuple[Cohort, pd.Index]:
    """The cohort with the features that every site lists, in one order; and this site's other features.

    A feature that a site's table lacks is not a count of zero there, so it cannot be analysed.
    """
    ids = cohort.features.to_numpy(object)
    encoded = np.array([name.encode() for name in ids], object)
    keys = pd.util.hash_array(encoded, categorize=False).view(np.int64)
    lengths = np.fromiter(map(len, encoded), np.int64, len(ids))

    rows, site_count = sites.sum(FEATURE_COUNT.of([len(ids), len(ids) > 0]))[0].astype(int)
    details = np.vstack([lengths, np.arange(len(ids))])
    for doubling in range(_MOST_DOUBLINGS):
        width = (50 + rows // site_count // 2) << doubling
        common = sites.sum_then(
            lambda total: _common(total, site_count), FEATURE_SKETCH.of(sketch(keys, details, width))
        )
        if common is not None:
            break
    else:
        raise StudyError("the sites' tables have too few feature ids in common. Use one kind of id at all sites.")
    common_keys, text_bytes, widespread = common

    positions = pd.Index(keys).get_indexer(common_keys) if len(ids) else np.empty(0, np.int64)
    others = cohort.features.delete(positions)
    if len(common_keys) <= widespread / 2 and len(others):
        raise InputError(
            f"only {len(common_keys)} of the {len(ids)} feature ids here are at every site. The others include "
            f"{some(others, 3)}. Use one kind of id at all sites; if only Ensembl versions differ, set "
            "strip_versions = true under [features] in the study."
        )

    # Every site adds the same text, so the total is that text times the number of sites.
    text = b"\0".join(encoded[positions]).ljust(text_bytes + -text_bytes % _BYTES_PER_VALUE, b"\0")
    (total,) = sites.sum(FEATURE_IDS.of(np.frombuffer(text, "<u4")))
    names = (total / site_count).astype("<u4").tobytes()[:text_bytes].decode().split("\0")

    values = cohort.values
    if not len(values):
        values = np.empty((0, len(names)))
    elif not np.array_equal(positions, np.arange(len(ids))):
        values = values.take(positions, axis=1)
    return replace(cohort, features=pd.Index(names, name="feature"), values=values), others


def _common(total: np.ndarray, site_count: int) -> tuple[Ints, int, int] | None:
    """The common keys in their average order, the length of their ids as one text, and how many there should be."""
    recovered = recover(total.astype(np.int64))
    if recovered is None:
        return None
    keys, holders, (lengths, rows) = recovered
    common = np.flatnonzero(holders == site_count)
    common = common[np.lexsort((keys[common], rows[common]))]
    text_bytes = int(lengths[common].sum()) // site_count + max(len(common) - 1, 0)
    # Compare with what most sites list, and with an average table, in case no two sites agree.
    return keys[common], text_bytes, max(int(np.sum(2 * holders > site_count)), int(holders.sum()) // site_count // 2)
