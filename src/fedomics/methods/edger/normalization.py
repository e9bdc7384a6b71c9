"""Effective library sizes. R: calcNormFactors."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.boundary.releases import LIBRARY_SUMS, MEAN_PROFILE, SITES_WITH_ZEROS
from fedomics.boundary.sites import Sites
from fedomics.errors import InputError, StudyError, some
from fedomics.methods.edger.filtering import Selection
from fedomics.stats.arrays import Floats
from fedomics.stats.scaling import scale_factors
from fedomics.study.steps import NORM_FACTOR

RELEASES = (LIBRARY_SUMS, MEAN_PROFILE, SITES_WITH_ZEROS)

_TYPICAL_DISPERSION = 0.1  # only sets the unit in which a profile is rounded


class Libraries(NamedTuple):
    sizes: Floats
    factors: Floats
    reference: Floats  # the profile against which factors were found
    geometric_mean: float  # of all sites' factors, before they were centred
    mean_effective_size: float
    mean_log_size: float  # of log2(effective size + 1)

    @property
    def effective(self) -> Floats:
        return self.sizes * self.factors

    @property
    def relative(self) -> Floats:
        """Each effective size over their mean."""
        return self.effective / self.mean_effective_size

    def table(self, samples: pd.Index) -> pd.DataFrame:
        return pd.DataFrame({"lib_size": self.sizes, "norm_factor": self.factors}, samples.rename("sample"))


def normalize(selection: Selection, method: str, sheet: pd.DataFrame, samples: int, sites: Sites) -> Libraries:
    """`samples` counts all sites' samples."""
    counts, sizes, totals = selection.counts, selection.library_sizes, selection.totals
    if len(empty := sheet.index[sizes == 0]):
        raise InputError(f"{some(empty)} has no counts in the genes that are kept. Exclude it in site.toml.")

    if method == "TMM":
        reference = _mean_profile(counts, sizes, totals, samples, sites)
    else:
        reference = _geometric_means(counts, samples, sites) if method == "RLE" else (totals > 0).astype(float)
    if method == "given":
        factors = sheet[NORM_FACTOR].to_numpy(float)
    else:
        factors = sites.assume_known(lambda: scale_factors(method, counts, sizes, reference))
    if len(sparse := sheet.index[factors == 0]):
        raise InputError(f"the upper quartile of {some(sparse)} is zero. Use TMM, or exclude it in site.toml.")

    def centre(sums: Floats) -> tuple[float, float, float]:
        log_factor, size, log_size, inverse_size = sums / samples
        mean = 1.0 if method == "given" else float(np.exp(log_factor))
        return mean, size / mean, (log_size - np.log(mean) + inverse_size * mean) / np.log(2)

    # log(size + 1) is log(size) + 1 / size to many digits, which can be summed before the factors are centred.
    effective = sizes * factors
    own_sums = [np.log(factors).sum(), effective.sum(), np.log(effective).sum(), np.sum(1 / effective)]
    geometric_mean, *means = sites.sum_then(centre, LIBRARY_SUMS.of(own_sums))
    return Libraries(sizes, factors / geometric_mean, reference, geometric_mean, *means)


def _mean_profile(counts: Floats, sizes: Floats, totals: Floats, samples: int, sites: Sites) -> Floats:
    """The mean share of a library, as counts. It stands in for edgeR's reference, which is one patient's profile."""
    mean_size = totals.sum() / samples
    errors = np.sqrt(totals + _TYPICAL_DISPERSION * totals**2 / samples + 1e-6) / samples
    own_part = np.einsum("sg,s->g", counts, mean_size / sizes / samples)
    return sites.sum_then(lambda total: total * errors, MEAN_PROFILE.of(own_part / errors))


def _geometric_means(counts: Floats, samples: int, sites: Sites) -> Floats:
    """Of the genes that have no zero anywhere. The others get zero."""
    complete = sites.sum_then(lambda total: total == 0, SITES_WITH_ZEROS.of((counts == 0).any(axis=0)))
    if not complete.any():
        raise StudyError("RLE needs genes with a count in every sample, and there are none. Use TMM.")
    error = np.sqrt(_TYPICAL_DISPERSION / samples)
    own_part, means = np.log(counts[:, complete]).sum(axis=0) / samples, np.zeros(len(complete))
    means[complete] = sites.sum_then(lambda total: np.exp(total * error), MEAN_PROFILE.of(own_part / error))
    return means
