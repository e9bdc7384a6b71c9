"""Whether a matrix's values are what the first step takes."""

import re
from collections.abc import Iterator

import numpy as np

from fedomics.errors import InputError, some
from fedomics.inputs.cohort import Cohort
from fedomics.stats.arrays import Floats
from fedomics.study.rules import FeatureRules
from fedomics.study.steps import RAW_COUNTS

LARGEST_COUNT = 1e10
LARGEST_LOG = 1e4

_LOOKS_UNLOGGED = 100
_LARGEST_FPKM_SUM = 5e6  # a million over the mean length in kilobases
_SCALED_NAME = re.compile(r"(?<![a-z])(fpkm|rpkm|tpm|cpm)s?(?![a-z])", re.IGNORECASE)
_ZEROS_SETTING = (
    'Under [features] in the study, set zeros = "missing" or, if they were measured, zeros = "values". '
    "With fedrbe, use --zeros."
)


def count_problems(cohort: Cohort, file: str) -> Iterator[str]:
    counts, samples = cohort.values, cohort.samples.index
    largest = counts.max()
    if not (counts.min() >= 0 and largest <= LARGEST_COUNT):
        faults = {
            "is missing. Write 0 where there were no reads, or remove the feature": np.isnan(counts),
            "is negative ({:g}). Give raw counts, not logged or corrected values": counts < 0,
            f"is {{:g}}, above the limit of {LARGEST_COUNT:g}. Give raw counts": counts > LARGEST_COUNT,
        }
        for problem, wrong in faults.items():
            if wrong.any():
                sample, feature = np.unravel_index(wrong.argmax(), wrong.shape)
                place = f"feature {some([cohort.features[feature]])} in {some([samples[sample]])}"
                more = f" {wrong.sum():,} cells are like it, in {some(samples[wrong.any(axis=1)])}."
                yield f"the count of {place} {problem.format(counts[sample, feature])}.{more * int(wrong.sum() > 1)}"
        largest = np.nan

    sizes = counts.sum(axis=1)
    if len(empty := samples[sizes == 0]):
        yield f"there are no counts at all for {some(empty, 10)}. List it under `exclude` in site.toml."
    if largest > 0 and (reason := _why_not_counts(counts, sizes[sizes > 0], largest, file)):
        yield reason


def _why_not_counts(counts: Floats, sizes: Floats, largest: float, file: str) -> str | None:
    glimpse = counts[:: len(counts) // 8 + 1]
    fractional = any((sample != np.floor(sample)).any() for sample in (glimpse if largest >= 1000 else counts))
    # TPM fall a little short of a million once rows are removed, and scatter about it once they are rounded.
    low, high = (0.8e6, 1.001e6) if fractional else (0.99e6, 1.01e6)
    if low < sizes.min() and sizes.max() < high and (fractional or np.ptp(sizes) > 0):
        return "every sample sums to about a million, so these are TPM or CPM. The study needs raw counts."
    if fractional and largest < 30:
        return "the values are fractions below 30, so they look logged. The study needs raw counts."
    if fractional and (unit := _SCALED_NAME.search(file)) and "count" not in file.casefold():
        return (
            f"the values are fractions and the file is named {unit[0]}, so they are scaled. The study needs raw counts."
        )
    if fractional and _looks_like_fpkm(glimpse):
        return (
            "many values are small fractions and hardly any is a whole number, so these are FPKM or another scaled "
            "unit. The study needs raw or estimated counts."
        )
    if sizes.max() < _LARGEST_FPKM_SUM and _is_too_steady(counts):
        return (
            "faint features vary less between samples than counted reads can, so these are FPKM, logs or another "
            "scaled unit, perhaps rounded. The study needs raw or estimated counts."
        )
    return None


def _is_too_steady(counts: Floats) -> bool:
    """Counting alone gives a gene a variance as large as its mean, and depth and biology only add to it.

    So at most 1% of genes fall below the 1% point of the chi-squared statistic, and in real counts under 0.1% do. A
    unit of FPKM stands for dozens of reads, and 3% to 20% of the faint genes fall below it in 14 samples or more.
    """
    glimpse = counts[:: len(counts) // 64 + 1]
    means = glimpse.mean(axis=0)
    faint = (means > 1) & (means < 10)
    if len(glimpse) < 8 or faint.sum() < 300:
        return False
    variance = 2 / (9 * (len(glimpse) - 1))  # of the statistic's cube root, which is close to normal
    steady = np.cbrt(glimpse[:, faint].var(axis=0, ddof=1) / means[faint]) < 1 - variance - 2.33 * np.sqrt(variance)
    by_chance = 0.01 * faint.sum()
    return bool(steady.sum() > 2 * by_chance + 4 * np.sqrt(by_chance))


def _looks_like_fpkm(values: Floats) -> bool:
    """Reads come whole, so estimated counts of faint genes cluster at 1, 2 and 3, and few are small fractions.

    Of the values below 3.5, real tables have under 0.2 below a half if they are counts, even scaled by length, and over
    0.6 if they are FPKM.
    """
    faint = values[(values > 0) & (values < 3.5)]
    whole = np.abs(faint - faint.round().clip(1)) < 0.015
    return bool(len(faint) >= 300 and whole.mean() < 0.05 and np.mean(faint < 0.5) > 0.45)


def thousands_dots(values: Floats) -> str | None:
    """Writing 12345 as 12.345 leaves no value of 1000 or more, none between 0 and 1, and no fourth decimal."""
    third_decimal = False
    for sample in values:
        given = sample[sample > 0]
        if ((given < 1) | (given >= 1000) | (given != given.round(3))).any():
            return None
        third_decimal |= bool((given != given.round(2)).any())
    if not third_decimal:
        return None
    return (
        "no value reaches 1000, none is between 0 and 1, and some have three decimals, so dots may mark thousands. "
        "Remove them or, if they are decimal points, put decimal_dots = true in site.toml."
    )


def intensity_problems(cohort: Cohort, logged: bool, rules: FeatureRules) -> Iterator[str]:
    values, samples = cohort.values, cohort.samples.index
    lowest, highest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    if len(empty := samples[np.isnan(highest)]):
        yield f"there are no values at all for {some(empty, 10)}. List it under `exclude` in site.toml."
    low, high = np.fmin.reduce(lowest), np.fmax.reduce(highest)
    if np.isinf(low) or np.isinf(high):
        sample, feature = np.argwhere(np.isinf(values))[0]
        yield f"{cohort.features[feature]!r} is infinite in {samples[sample]!r}. Write NA where it is missing."
    elif not logged and low > 4 and high < 40:
        yield "all values lie between 4 and 40, so they look logged already. Give them unlogged, or skip log2."
    elif logged:
        try:
            check_log_scale(values, max(high, -low), rules)
        except InputError as error:
            yield str(error)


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
