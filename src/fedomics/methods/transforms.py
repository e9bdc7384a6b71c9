"""What a step did to a site's values, in a form that the site can apply to new samples by itself."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from fedomics.errors import InputError, some
from fedomics.inputs.cohort import Cohort
from fedomics.stats.arrays import Floats
from fedomics.stats.scaling import log_cpm, scale_factors
from fedomics.study.formula import SITE
from fedomics.study.steps import NORM_FACTOR

OTHER_SCALE = 5.0  # log units from the study's samples


@dataclass(frozen=True)
class Logarithm:
    kind: ClassVar[str] = "log2"
    add: float

    def apply(self, cohort: Cohort) -> Cohort:
        shifted = cohort.values + self.add
        if (shifted <= 0).any():
            sample, feature = np.argwhere(shifted <= 0)[0]
            value = cohort.values[sample, feature]
            place = f"{cohort.features[feature]!r} is {value:g} in {cohort.samples.index[sample]!r}"
            fix = 'Set zeros = "missing" under [features], or give the step an `add`.'
            raise InputError(f"{place}, which has no log. {fix if value == 0 else 'Is it logged already?'}")
        return replace(cohort, values=np.log2(shifted, out=shifted))


@dataclass(frozen=True)
class CountsToLogCpm:
    kind: ClassVar[str] = "logcpm"
    features: pd.Index
    normalization: str
    reference: Floats
    geometric_mean: float  # of the study's factors, before they were centred
    mean_effective_size: float
    prior_count: float

    def apply(self, cohort: Cohort) -> Cohort:
        positions = cohort.features.get_indexer(self.features)
        if (positions < 0).any():
            raise InputError(
                f"normalising needs all the study's genes, and {some(self.features[positions < 0])} is absent"
            )
        counts = cohort.values.take(positions, axis=1)
        sizes = counts.sum(axis=1)
        if self.normalization == "given":
            factors = cohort.samples[NORM_FACTOR].to_numpy(float)
        else:
            factors = scale_factors(self.normalization, counts, np.maximum(sizes, 1e-300), self.reference)
        if len(empty := cohort.samples.index[sizes * factors == 0]):
            raise InputError(f"{some(empty)} has too few counts to be normalised")
        values = self.of(counts, sizes * factors / self.geometric_mean)
        left_out = cohort.left_out | dict.fromkeys(cohort.features.delete(positions), "not kept by the study")
        return replace(cohort, features=self.features, values=values, left_out=left_out)

    def of(self, counts: Floats, effective_sizes: Floats) -> Floats:
        """R: cpm(log = TRUE)."""
        added = self.prior_count * effective_sizes / self.mean_effective_size
        return log_cpm(counts, added, effective_sizes + 2 * added)


@dataclass(frozen=True)
class BatchAdjustment:
    """value * scale + shift, by batch and feature. NaN where the batch had no value to estimate them from."""

    kind: ClassVar[str] = "batch"
    features: pd.Index
    variable: str
    batches: list[str]
    shift: Floats  # [batches, features]
    scale: Floats
    typical: Floats  # a corrected value of each feature, to notice samples on another scale

    def apply(self, cohort: Cohort) -> Cohort:
        batch = np.zeros(len(cohort.samples), int)
        if self.variable != SITE:
            batch = pd.Index(self.batches).get_indexer(cohort.samples[self.variable])
        positions = self.features.get_indexer(cohort.features)
        cohort = cohort.without(np.where(positions < 0, "not corrected by the study", ""))
        shift, scale = (array.take(positions[positions >= 0], axis=1)[batch] for array in (self.shift, self.scale))
        unknown = (np.isnan(shift) & ~np.isnan(cohort.values)).any(axis=0)
        left_out = dict.fromkeys(cohort.features[unknown], "no values in a sample's batch when the study ran")
        values = cohort.values * scale + shift
        distances = pd.DataFrame(values - self.typical[positions[positions >= 0]]).median(axis=1).abs()
        if len(far := cohort.samples.index[distances > OTHER_SCALE]):
            raise InputError(
                f"after correction, {some(far)} would lie {distances.max():.0f} log units from the study's samples. "
                "Give values from the same site, on the scale that the study began with."
            )
        return replace(cohort, values=values, left_out=cohort.left_out | left_out)


Transform = Logarithm | CountsToLogCpm | BatchAdjustment
