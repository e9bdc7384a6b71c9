"""The little of a site's matrix that its own report draws, so that the run need not keep the whole."""

from typing import NamedTuple, Self

import pandas as pd

from fedomics.inputs.cohort import Cohort
from fedomics.stats.arrays import Floats

_FEWEST_FEATURES, _MOST_FEATURES, _MOST_CELLS = 500, 2000, 4_000_000


class Glimpse(NamedTuple):
    samples: pd.DataFrame
    values: Floats  # [samples, some evenly spaced features]
    library_sizes: Floats | None  # of counts

    @classmethod
    def of(cls, cohort: Cohort, is_counts: bool) -> Self:
        samples, features = cohort.values.shape
        most = min(max(_MOST_CELLS // max(samples, 1), _FEWEST_FEATURES), _MOST_FEATURES)
        values = cohort.values[:, :: features // most + 1].astype(float)
        return cls(cohort.samples, values, cohort.values.sum(axis=1, dtype=float) if is_counts else None)
