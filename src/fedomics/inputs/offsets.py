"""Lengths or offsets, for the same features and samples as the counts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.errors import InputError, some
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.joining import Roll, join
from fedomics.inputs.review import Review
from fedomics.stats.arrays import Bools

_LARGEST_OFFSET = 50
_FRAGMENT = 300  # bases


class Beside(NamedTuple):
    kind: str  # "lengths" or "offsets"
    file: str
    table: pd.DataFrame


def with_offsets(counts: Cohort, beside: Beside, roll: Roll) -> Cohort:
    own = Review()
    given = join(beside.table, roll._replace(samples=counts.samples), own)
    own.stop_at_problems()
    if not given.features.equals(counts.features):
        single = np.flatnonzero(~given.features.duplicated(keep=False))
        places = given.features[single].get_indexer(counts.features)
        if len(absent := counts.features[places < 0].unique()):
            raise InputError(f"there must be one row for each of the counts' features, and is not for {some(absent)}")
        given = given.take(single[places])
    values = given.values

    if beside.kind == "offsets":
        fine = (values > -_LARGEST_OFFSET) & (values < _LARGEST_OFFSET)
        _require(fine, given, "An offset is a natural logarithm, between -50 and 50.")
        return replace(counts, offsets=values, offsets_kind=beside.kind)
    # RSEM gives a length of 0 to a gene that is shorter than the fragments. tximport's users write 1.
    short = (values == 0) & ((counts.values == 0) | (values.max(axis=0) < _FRAGMENT))
    _require(short | ((values > 0) & (values < np.inf)), given, "A length must be a positive number.")
    return replace(counts, offsets=np.log(values, out=np.zeros(values.shape), where=~short), offsets_kind=beside.kind)


def _require(fine: Bools, given: Cohort, rule: str) -> None:
    if not fine.all():
        sample, feature = np.unravel_index(fine.argmin(), fine.shape)
        value = given.values[sample, feature]
        raise InputError(f"{given.features[feature]!r} is {value:g} in {given.samples.index[sample]!r}. {rule}")
