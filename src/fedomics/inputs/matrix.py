"""The matrix: its samples joined to the sheet's by id, its features, and its values."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.errors import InputError, some
from fedomics.inputs.cells import as_numbers, as_text, is_summary_row, without_point_zero
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.feature_ids import one_row_each
from fedomics.inputs.formats.content import Content
from fedomics.inputs.review import Review
from fedomics.inputs.sample_ids import match_ids, mismatch, samples_are_rows
from fedomics.inputs.values import count_problems, intensity_problems
from fedomics.stats.arrays import Bools, Floats
from fedomics.study.rules import InputRules

_NUMERIC_ANNOTATION = re.compile(
    r"chr|chromosome|start|end|strand|(gene_?)?length|width|entrez_?(gene_?)?(id)?|description", re.IGNORECASE
)
_LARGEST_OFFSET = 50
_FRAGMENT = 300  # bases


class Roll(NamedTuple):
    """The samples to look for."""

    samples: pd.DataFrame  # those that take part
    listed: Collection[str]  # also those that are left out
    rename: Mapping[str, str]


class Beside(NamedTuple):
    """Lengths or offsets, for the same features and samples as the counts."""

    kind: str
    file: str
    table: pd.DataFrame


def check_matrix(
    content: Content, file: str, beside: Beside | None, roll: Roll, rules: InputRules, review: Review
) -> Cohort:
    """After a problem, the cohort is only what could be read."""
    table, others = _by_sample(content.table, roll, review)
    if table.columns.empty:
        return Cohort.of_samples(roll.samples.iloc[:0])
    if others:
        review.note(f"left out the annotation columns {some(others)}")
    if (copied := _are_variables(table, roll.samples)).any():
        review.note(f"left out {some(table.index[copied])}: the matrix repeats the sheet's values")
        table = table[~copied]
    if not len(table):
        raise InputError("there are no features")

    values = np.ascontiguousarray(as_numbers(table).T)
    zeros = rules.features.zeros
    if rules.takes != "counts" and (zeros == "missing" or (content.zero_is_missing and zeros != "values")):
        values = np.where(values == 0, np.nan, values)
    if rules.takes == "counts":
        problems = count_problems(values, table, file)
    else:
        problems = intensity_problems(values, table, rules.takes == "logs", rules.features)
    for problem in problems:
        review.problem(problem)

    cohort = Cohort(table.index, values, roll.samples.loc[table.columns], content.left_out)
    if beside:
        with review.at(beside.file):
            offsets = _offsets(beside, cohort, roll._replace(samples=cohort.samples))
            cohort = replace(cohort, offsets=offsets, offsets_kind=beside.kind)
    return one_row_each(cohort, rules, review)


def sample_names(table: pd.DataFrame) -> list[str]:
    return [str(name) for name, cells in table.items() if _looks_like_a_sample(str(name), cells)]


def _by_sample(table: pd.DataFrame, roll: Roll, review: Review) -> tuple[pd.DataFrame, list[str]]:
    """The features, under the samples that are found, in the sheet's order; and the names of other columns."""
    table = table.set_axis(as_text(table.index), axis=0).set_axis(as_text(table.columns), axis=1)
    listed = set(roll.listed)
    if samples_are_rows(table, listed, roll.rename):
        review.note("the samples are rows")
        about = [index for index, (name, cells) in enumerate(table.items()) if _is_words(cells)]
        if about:
            review.note(f"left out the columns of text {some(table.columns[about])}")
            table = table.iloc[:, np.delete(np.arange(table.shape[1]), about)]
        table = table.T
    names = match_ids(table.columns.tolist(), listed, roll.rename)

    times, wanted = Counter(names), roll.samples.index.tolist()
    if twice := [name for name in wanted if times[name] > 1]:
        review.problem(f"{some(twice, 10)} heads several columns. Each sample needs its own id.")
    others = [index for index, name in enumerate(names) if name not in listed]
    unlisted = [names[index] for index in others if _looks_like_a_sample(names[index], table.iloc[:, index])]
    absent = [name for name in wanted if name not in times]
    if absent or unlisted:
        review.problem(mismatch(absent, unlisted))

    position = {name: index for index, name in enumerate(names)}
    found = [name for name in wanted if name in position]
    summaries = is_summary_row(table.index)
    if (columns := [position[name] for name in found]) != list(range(table.shape[1])):
        table = table.iloc[:, columns]
    if summaries.any():
        review.note(f"left out the summary rows {some(table.index[summaries])}")
        table = table[~summaries]
    strangers = set(unlisted)
    return table.set_axis(found, axis=1), [names[index] for index in others if names[index] not in strangers]


def _are_variables(table: pd.DataFrame, samples: pd.DataFrame) -> Bools:
    """An age or a batch number beside the features is not one of them, though a protein may be named like one."""
    variables = {str(name).lower(): as_text(cells.loc[table.columns]) for name, cells in samples.items()}
    names = table.index.str.lower()
    copied = np.asarray(names.isin(list(variables)))
    for row in np.flatnonzero(copied):
        own = without_point_zero(as_text(table.iloc[row])).str.lower()
        copied[row] = own.equals(variables[names[row]].str.lower())
    return copied


def _is_words(cells: pd.Series) -> bool:
    return cells.dtype.kind not in "iuf" and not as_text(cells).str.fullmatch(r"[-+0-9.,eE]*\d").any()


def _looks_like_a_sample(name: str, cells: pd.Series) -> bool:
    if cells.dtype.kind in "iuf":
        return not _NUMERIC_ANNOTATION.fullmatch(name) and bool(cells.count())
    numbers = as_text(cells.dropna().head(100)).str.fullmatch(r"[-+0-9.,eE]+")
    return not _NUMERIC_ANNOTATION.fullmatch(name) and numbers.sum() > len(numbers) / 2


def _offsets(beside: Beside, cohort: Cohort, roll: Roll) -> Floats:
    own = Review()
    table, _ = _by_sample(beside.table, roll, own)
    own.stop_at_problems()
    if not table.index.equals(cohort.features):
        table = table[~table.index.duplicated(keep=False)]
        if len(absent := cohort.features.difference(table.index)):
            raise InputError(f"there must be one row for each of the counts' features, and is not for {some(absent)}")
        table = table.loc[cohort.features]
    values = np.ascontiguousarray(as_numbers(table).T)

    if beside.kind == "lengths":
        # RSEM gives a length of 0 to a gene that is shorter than the fragments. tximport's users write 1.
        values = np.where((values == 0) & ((cohort.values == 0) | (values.max(axis=0) < _FRAGMENT)), 1.0, values)
        wrong, rule = ~((values > 0) & np.isfinite(values)), "A length must be a positive number."
    else:
        wrong, rule = ~(np.abs(values) < _LARGEST_OFFSET), "An offset is a natural logarithm, between -50 and 50."
    if wrong.any():
        sample, feature = np.unravel_index(wrong.argmax(), wrong.shape)
        place = f"{table.index[feature]!r} is {values[sample, feature]:g} in {table.columns[sample]!r}"
        raise InputError(f"{place}. {rule}")
    return np.log(values) if beside.kind == "lengths" else values
