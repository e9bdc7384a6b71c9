"""A table joined to the sheet by sample id: which of its cells are values, and these as one array."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.errors import InputError, some
from fedomics.inputs.cells import as_text, is_summary_row, with_text_labels, without_point_zero
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.numbers import as_numbers
from fedomics.inputs.review import Review
from fedomics.inputs.sample_columns import is_words, looks_like_a_sample
from fedomics.inputs.sample_ids import match_ids, mismatch, samples_are_rows
from fedomics.stats.arrays import Bools, Floats

_CELLS_AT_A_TIME = 2_000_000


class Roll(NamedTuple):
    """The samples to look for."""

    samples: pd.DataFrame  # those that take part
    listed: Collection[str]  # also those that are left out
    rename: Mapping[str, str]
    is_guessed: bool = False  # from the matrix's own columns, for want of a sheet


def join(table: pd.DataFrame, roll: Roll, review: Review) -> Cohort:
    """The samples that are found, in the sheet's order. The values may be the table's own memory."""
    table = with_text_labels(table)
    if samples_are_rows(table, roll.listed, roll.rename):
        table = _turned(table, review)
    table = table.set_axis(match_ids(table.columns.tolist(), roll.listed, roll.rename), axis=1)
    if not (columns := _sample_columns(table, roll, review)):
        return Cohort.of_samples(roll.samples.iloc[:0])
    samples = roll.samples.loc[table.columns[columns]]

    if (summaries := is_summary_row(table.index)).any():
        review.note(f"left out the summary rows {some(table.index[summaries])}")
    if (copied := _are_variables(table, columns, samples)).any():
        review.note(f"left out {some(table.index[copied])}: the matrix repeats the sheet's values")
    if not (rows := ~(summaries | copied)).any():
        raise InputError("there are no features")
    return Cohort(table.index if rows.all() else table.index[rows], _values(table, rows, columns), samples)


def _turned(table: pd.DataFrame, review: Review) -> pd.DataFrame:
    review.note("the samples are rows")
    words = np.array([kind.kind not in "iuf" and is_words(table.iloc[:, i]) for i, kind in enumerate(table.dtypes)])
    if words.any():
        review.note(f"left out the columns of text {some(table.columns[words])}")
    return table.iloc[:, ~words].T


def _sample_columns(table: pd.DataFrame, roll: Roll, review: Review) -> list[int]:
    names, listed, wanted = table.columns.tolist(), set(roll.listed), roll.samples.index.tolist()
    times, place = Counter(names), {name: column for column, name in enumerate(names)}
    if twice := [name for name in wanted if times[name] > 1]:
        review.problem(f"{some(twice, 10)} heads several columns. Each sample needs its own id.")
    unlisted: list[str] = []
    annotation: list[str] = []
    for column, name in enumerate(names):
        if name not in listed:
            (unlisted if looks_like_a_sample(name, table.iloc[:, column]) else annotation).append(name)
    if (absent := [name for name in wanted if name not in place]) or unlisted:
        review.problem(mismatch(absent, unlisted))
    if annotation:
        review.note(f"left out the annotation columns {some(annotation)}")
    return [place[name] for name in wanted if name in place]


def _are_variables(table: pd.DataFrame, columns: list[int], samples: pd.DataFrame) -> Bools:
    """An age or a batch number beside the features is not one of them, though a protein may be named like one."""
    variables = {str(name).lower(): cells for name, cells in samples.items()}
    names = table.index.str.lower()
    copied = np.asarray(names.isin(list(variables)))
    for row in np.flatnonzero(copied):
        own = without_point_zero(as_text(table.iloc[[row], columns].iloc[0])).str.lower()
        copied[row] = own.equals(as_text(variables[names[row]]).str.lower())
    return copied


def _values(table: pd.DataFrame, rows: Bools, columns: list[int]) -> Floats:
    """[samples, features]. Floats that lie so already are not copied, and other numbers only once."""

    def numbers(some_columns: list[int]) -> Floats:
        part = table.iloc[:, some_columns]
        return as_numbers(part if rows.all() else part[rows]).T

    kinds = set(table.dtypes.to_numpy()[columns])
    is_ready = kinds == {np.dtype(float)} and rows.all() and np.all(np.diff(columns) == 1)
    if is_ready or any(kind.kind not in "iuf" for kind in kinds):  # text is judged as a whole
        return np.ascontiguousarray(numbers(columns))
    values, step = np.empty((len(columns), rows.sum())), _CELLS_AT_A_TIME // len(rows) + 1
    for start in range(0, len(columns), step):
        values[start : start + step] = numbers(columns[start : start + step])
    return values
