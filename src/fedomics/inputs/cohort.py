"""What a method is given."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fedomics.stats.arrays import Floats, Ints
from fedomics.study.schema import Study


@dataclass(frozen=True)
class Cohort:
    """One party's samples."""

    features: pd.Index
    values: Floats  # [samples, features]; NaN is missing
    samples: pd.DataFrame  # indexed by sample id; levels are spelled as in the study
    left_out: dict[str, str] = field(default_factory=dict)  # this site's features that are gone, and why
    last_batch: str | None = None  # the one of this site's batches that is ordered after its others
    offsets: Floats | None = None  # like `values`: natural logs of lengths, or the site's own offsets; not centred
    offsets_kind: str | None = None  # "lengths" or "offsets"
    layers: dict[str, "Cohort"] = field(default_factory=dict)  # named matrices; then this one has no features itself

    @classmethod
    def empty(cls, study: Study) -> "Cohort":
        """The hub's."""
        samples = pd.DataFrame({name: [] for name in study.input_rules.columns})
        layer = cls.of_samples(samples)
        return replace(layer, layers=dict.fromkeys(study.input_rules.matrices, layer))

    @classmethod
    def of_samples(cls, samples: pd.DataFrame) -> "Cohort":
        return cls(pd.Index([], dtype=str), np.empty((len(samples), 0)), samples)

    @property
    def matrices(self) -> dict[str, "Cohort"]:
        """By name. A study's only matrix has none."""
        return self.layers or {"": self}

    def without(self, reasons: np.ndarray) -> "Cohort":
        """Keep the features whose reason is empty."""
        gone = reasons != ""
        if not gone.any():
            return self
        own = np.flatnonzero(gone)[~np.isnan(self.values[:, gone]).all(axis=0)]
        left_out = self.left_out | dict(zip(self.features[own].tolist(), reasons[own], strict=True))
        return replace(self.take(np.flatnonzero(~gone)), left_out=left_out)

    def take(self, columns: Ints) -> "Cohort":
        """These features, in this order."""
        offsets = None if self.offsets is None else self.offsets.take(columns, axis=1)
        return replace(self, features=self.features[columns], values=self.values.take(columns, axis=1), offsets=offsets)

    def table(self) -> pd.DataFrame:
        """Features by samples, without the features for which this site has no value."""
        measured = ~np.isnan(self.values).all(axis=0)
        values = self.values if measured.all() else self.values.compress(measured, axis=1)
        return pd.DataFrame(values.T, self.features[measured], self.samples.index.rename(None), copy=False)
