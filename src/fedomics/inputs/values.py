"""Whether a matrix's values are what the first step takes."""

import numpy as np
import pandas as pd

from fedomics.errors import InputError, some
from fedomics.stats.arrays import Floats
from fedomics.study.rules import FeatureRules
from fedomics.study.steps import RAW_COUNTS

LARGEST_COUNT = 1e10
LARGEST_LOG = 1e4

_LOOKS_UNLOGGED = 100
_ZEROS_SETTING = (
    'Under [features] in the study, set zeros = "missing" or, if they were measured, zeros = "values". '
    "With fedrbe, use --zeros."
)


def check_counts(counts: Floats, table: pd.DataFrame) -> None:
    """`counts` is [samples, features], and `table` has their ids."""
    if not (counts.min() >= 0 and counts.max() <= LARGEST_COUNT):
        wrong = ~((counts >= 0) & (counts <= LARGEST_COUNT))
        sample, feature = np.unravel_index(wrong.argmax(), wrong.shape)
        value = counts[sample, feature]
        problem = (
            "is missing. Write 0 where there were no reads, or remove the feature"
            if np.isnan(value)
            else f"is negative ({value:g}). Give raw counts, not logged or corrected values"
            if value < 0
            else f"is {value:g}, above the limit of {LARGEST_COUNT:g}. Give raw counts"
        )
        more = f" {wrong.sum()} cells are at fault." if wrong.sum() > 1 else ""
        raise InputError(f"the count of feature {table.index[feature]!r} in {table.columns[sample]!r} {problem}.{more}")

    sizes = counts.sum(axis=1)
    if len(empty := table.columns[sizes == 0]):
        raise InputError(f"there are no counts at all for {some(empty)}. List it under `exclude` in site.toml.")
    fractional = (counts[0] % 1).any() or (counts.max() < 1000 and (counts % 1).any())
    # TPM fall a little short of a million once rows are removed, and scatter about it once they are rounded.
    low, high = (0.8e6, 1.001e6) if fractional else (0.99e6, 1.01e6)
    if low < sizes.min() and sizes.max() < high and (fractional or np.ptp(sizes) > 0):
        raise InputError("every sample sums to about a million, so these are TPM or CPM. The study needs raw counts.")
    if fractional:
        if counts.max() < 30:
            raise InputError("the values are fractions below 30, so they look logged. The study needs raw counts.")
        if counts.max() < 1000 and counts[counts % 1 > 0].min() > 1 and np.array_equal(counts, counts.round(3)):
            raise InputError(
                "no count reaches 1000 and some have three decimals, so dots may mark thousands. Remove them."
            )


def check_intensities(values: Floats, table: pd.DataFrame, logged: bool, rules: FeatureRules) -> None:
    """Also makes zeros missing, in place, if the study says that they are."""
    if rules.zeros == "missing":
        values[values == 0] = np.nan
    lowest, highest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    if len(empty := table.columns[np.isnan(highest)]):
        raise InputError(f"there are no values at all for {some(empty)}. List it under `exclude` in site.toml.")
    if np.isinf(lowest).any() or np.isinf(highest).any():
        sample, feature = np.argwhere(np.isinf(values))[0]
        raise InputError(
            f"{table.index[feature]!r} is infinite in {table.columns[sample]!r}. Write NA where it is missing."
        )
    if not logged and lowest.min() > 4 and highest.max() < 40:
        raise InputError(
            "all values lie between 4 and 40, so they look logged already. Give them unlogged, or skip log2."
        )
    if logged:
        check_log_scale(values, max(highest.max(), -lowest.min()), rules)


def check_log_scale(values: Floats, largest: float, rules: FeatureRules) -> None:
    glimpse = values[:: len(values) // 20 + 1]
    if largest > (LARGEST_LOG if rules.logged else _LOOKS_UNLOGGED):
        if not np.nansum(glimpse % 1) and not np.isnan(glimpse).any() and np.mean(glimpse < 10) > 0.01:
            raise InputError(f"these look like counts, and {RAW_COUNTS}")
        raise InputError(
            f'the values reach {largest:.3g}, so they look unlogged. Put a step with method = "log2" first. If they '
            f"are on a log scale, and under {LARGEST_LOG:g}, set logged = true under [features] in the study."
        )
    zeros = np.count_nonzero(glimpse == 0)
    # Real zeros have neighbours. These stand alone, far below everything that was measured.
    if rules.zeros == "check" and zeros and np.count_nonzero(glimpse < 4) - zeros <= 0.01 * zeros:
        raise InputError(f"some values are 0 and far below all others, so they probably mean missing. {_ZEROS_SETTING}")
