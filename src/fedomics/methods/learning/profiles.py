"""The table that the learning steps start from: their matrices side by side, with pooled means and deviations."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedomics.boundary.releases import COVERAGE, FEATURE_MOMENTS, GROUP_SIZES
from fedomics.boundary.sites import Group, Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods.agreement import of_matrix
from fedomics.methods.outcome import Outcome
from fedomics.methods.quorum import fewest_values, sites_needed
from fedomics.methods.screen import Screen
from fedomics.stats.arrays import Bools, Floats, Ints
from fedomics.stats.patterns import by_blocks
from fedomics.study.formula import Formula
from fedomics.study.names import feature_prefix

RELEASES = (GROUP_SIZES, COVERAGE, FEATURE_MOMENTS)
MISSING = "missing in some sample"


@dataclass(frozen=True)
class Profiles:
    features: pd.Index
    values: Floats  # [own samples, features]; NaN is missing
    matrix: Ints  # of each feature
    means: Floats
    deviations: Floats
    complete: bool
    samples: int  # at all sites
    all_features: pd.Index
    reasons: np.ndarray  # why each of those is left out, or ""

    def plain_ids(self, matrix: str, features: Ints | Bools) -> pd.Index:
        """Some of a matrix's features, without its name."""
        return self.features[features].str.removeprefix(feature_prefix(matrix))

    def describe(self) -> Outcome:
        outcome = Outcome(figures={"samples": self.samples, "features": len(self.features)})
        outcome.list_dropped(self.all_features, self.reasons)
        return outcome


def admit_groups(formula: Formula, samples: pd.DataFrame, sites: Sites) -> int:
    """Put the sizes of the label's levels before the policy. Returns the number of samples at all sites."""
    members = formula.shared_groups(samples)
    own_sizes = [int(group.sum()) for group in members.values()]
    sizes = sites.sum(GROUP_SIZES.of(own_sizes))[0].astype(int).tolist()
    sites.admit([Group(*group) for group in zip(members, own_sizes, sizes, strict=True)])
    return int(sizes[0])


def survey(layers: dict[str, Cohort], samples: int, least_share: float, sites: Sites) -> Profiles:
    """Takes the features that vary, and have a value in at least that share of all `samples`."""
    features, values, matrix = _join(layers)
    own_counts, *own_moments = by_blocks(lambda block: _moments(values[:, block]), *values.shape)
    counts, holders = sites.sum(COVERAGE.of(own_counts), COVERAGE.of(own_counts > 0))
    least, screen = min(fewest_values(sites), samples), Screen(len(features))
    screen.drop(counts < least_share * samples, MISSING if least_share == 1 else "missing in most samples")
    screen.drop(holders < sites_needed(sites), f"measured at fewer than {sites_needed(sites)} sites")
    screen.drop(counts < least, f"under {least} values")
    _require_each(list(layers), matrix, screen, sites)
    covered, counts = screen.kept, counts[screen.kept]

    def spread(sums: Floats, squares: Floats) -> tuple[Floats, Floats]:
        about_mean = squares - sums**2 / counts
        about_mean[about_mean <= 1e-12 * (squares + 1)] = 0  # rounding error
        return sums / counts, np.sqrt(about_mean / (counts - 1 + 1e-300))

    means, deviations = sites.sum_then(spread, *(FEATURE_MOMENTS.of(part[covered]) for part in own_moments))
    varies = deviations > 0
    screen.drop(~varies, "the same in all samples", among=covered)
    _require_each(list(layers), matrix, screen, sites)
    kept, complete = screen.kept, bool((counts[varies] == samples).all())
    values = values if kept.all() else values.compress(kept, axis=1)
    moments = means[varies], deviations[varies]
    return Profiles(features[kept], values, matrix[kept], *moments, complete, samples, features, screen.reasons)


def _join(layers: dict[str, Cohort]) -> tuple[pd.Index, Floats, Ints]:
    """The features, as "matrix:feature" where matrices have names; their values; and the matrix of each."""
    names = [feature_prefix(name) + layer.features if name else layer.features for name, layer in layers.items()]
    values = [layer.values for layer in layers.values()]
    matrix = np.repeat(np.arange(len(layers)), [len(ids) for ids in names])
    return names[0].append(names[1:]).rename("feature"), values[0] if len(values) == 1 else np.hstack(values), matrix


def _require_each(names: list[str], matrix: Ints, screen: Screen, sites: Sites) -> None:
    """A matrix that lost all its features would otherwise drop out unnoticed."""
    advice = {MISSING: 'Set missing = "mean" in this step to fill the gaps.'}
    for name in names:
        of_matrix(lambda name, _: screen.require(among=matrix == names.index(name), advice=advice), name, sites)


def _moments(values: Floats) -> list[Floats]:
    counts, sums = np.full(values.shape[1], float(len(values))), values.sum(axis=0)
    if np.isnan(sums).any():
        missing = np.isnan(values)
        values = np.where(missing, 0.0, values)
        counts, sums = counts - missing.sum(axis=0), values.sum(axis=0)
    return [counts, sums, np.einsum("sg,sg->g", values, values)]
