"""What a method is given."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedomics.stats.arrays import Floats
from fedomics.study.schema import Study


@dataclass(frozen=True)
class Cohort:
    """One party's samples."""

    features: pd.Index
    values: Floats  # [samples, features]
    samples: pd.DataFrame  # indexed by sample id; levels are spelled as in the study

    @classmethod
    def empty(cls, study: Study) -> "Cohort":
        """The hub's."""
        return cls(pd.Index([], dtype=str), np.empty((0, 0)), pd.DataFrame({name: [] for name in study.columns}))
