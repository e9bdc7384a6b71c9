"""Effective library sizes. R: calcNormFactors."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.boundary.releases import LIBRARY_SUMS, MEAN_PROFILE, SITES_WITH_ZEROS
from fedomics.boundary.sites import Sites
from fedomics.errors import InputError, StudyError, some
from fedomics.methods.edger.filtering import Selection
from fedomics.stats.arrays import Floats
from fedomics.stats.scaling import trimmed_mean_of_ratios
from fedomics.stats.threads import in_parallel
from fedomics.study.schema import NORM_FACTOR

RELEASES = (LIBRARY_SUMS, MEAN_PROFILE, SITES_WITH_ZEROS)

_TYPICAL_DISPERSION = 0.1  # only sets the unit in which a profile is rounded


class Libraries(NamedTuple):
    sizes: Floats
    factors: Floats
    mean_effective_size: float  # over all sites

    @property
    def relative(self) -> Floats:
        """Each effective size over their mean."""
        return self.sizes * self.factors / self.mean_effective_size


def normalize(selection: Selection, method: str, sheet: pd.DataFrame, samples: int, sites: Sites) -> Libraries:
    """`samples` counts all sites' samples."""
    counts, sizes, totals = selection.counts, selection.library_sizes, selection.totals
    if len(empty := sheet.index[sizes == 0]):
        raise InputError(f"{some(empty)} has no counts in the genes that are kept. Exclude it in site.toml.")

    if method == "TMM":
        reference = _mean_profile(counts, sizes, totals, samples, sites)
        factors = np.array(
            in_parallel(lambda i: trimmed_mean_of_ratios(counts[i], sizes[i], reference), range(len(sizes)))
        )
    elif method == "RLE":
        factors = _median_ratios(counts, samples, sites) / sizes
    elif method == "upperquartile":
        factors = np.quantile(counts[:, totals > 0], 0.75, axis=1) / sizes
        if len(sparse := sheet.index[factors == 0]):
            raise InputError(f"the upper quartile of {some(sparse)} is zero. Use TMM, or exclude it in site.toml.")
    else:
        factors = sheet[NORM_FACTOR].to_numpy(float) if method == "given" else np.ones(len(sizes))

    def centre(sums: Floats) -> tuple[float, float]:
        geometric_mean = 1.0 if method == "given" else float(np.exp(sums[0] / samples))
        return geometric_mean, sums[1] / samples / geometric_mean

    geometric_mean, mean_size = sites.sum_then(centre, LIBRARY_SUMS.of([np.log(factors).sum(), sizes @ factors]))
    return Libraries(sizes, factors / geometric_mean, mean_size)


def _mean_profile(counts: Floats, sizes: Floats, totals: Floats, samples: int, sites: Sites) -> Floats:
    """The mean share of a library, as counts. It stands in for edgeR's reference, which is one patient's profile."""
    mean_size = totals.sum() / samples
    errors = np.sqrt(totals + _TYPICAL_DISPERSION * totals**2 / samples + 1e-6) / samples
    own_part = np.einsum("sg,s->g", counts, mean_size / sizes / samples)
    return sites.sum_then(lambda total: total * errors, MEAN_PROFILE.of(own_part / errors))


def _median_ratios(counts: Floats, samples: int, sites: Sites) -> Floats:
    """Each sample's median ratio to the geometric mean, over the genes that have no zero anywhere."""
    complete = sites.sum_then(lambda total: total == 0, SITES_WITH_ZEROS.of((counts == 0).any(axis=0)))
    if not complete.any():
        raise StudyError("RLE needs genes with a count in every sample, and there are none. Use TMM.")
    counts = counts[:, complete]
    error = np.sqrt(_TYPICAL_DISPERSION / samples)
    own_part = np.log(counts).sum(axis=0) / samples
    reference = sites.sum_then(lambda total: np.exp(total * error), MEAN_PROFILE.of(own_part / error))
    return np.median(counts / reference, axis=1)
