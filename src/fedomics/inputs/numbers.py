"""Columns as numbers, also where they were typed with decimal commas or hold words for a missing value."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from fedomics.errors import InputError, some
from fedomics.inputs.cells import as_text, is_missing
from fedomics.stats.arrays import Bools, Floats

_NUMBER = r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?"
_THOUSANDS = r"-?[1-9]\d{0,2}(,\d{3})+"
_CELLS_AT_A_TIME = 500_000


def as_numbers(table: pd.DataFrame) -> Floats:
    """[rows, columns], NaN where missing. Errors name the row and the column."""
    is_number = np.array([dtype.kind in "iuf" for dtype in table.dtypes], bool)
    if is_number.all():
        return table.to_numpy(float, na_value=np.nan)
    numbers = np.empty(table.shape[::-1])
    numbers[is_number] = table.iloc[:, is_number].to_numpy(float, na_value=np.nan).T
    words = table.iloc[:, ~is_number]

    commas = decimal_commas = dots = unreadable = False
    for columns, text in _in_pieces(words):
        with_comma = text[_has_comma(text)]
        commas = commas or len(with_comma) > 0
        decimal_commas = decimal_commas or not with_comma.str.fullmatch(_THOUSANDS).all()
        dots = dots or text.str.contains(".", regex=False).any()
        readable = text.str.fullmatch(_NUMBER)
        unreadable = unreadable or bool(_is_unreadable(text[~readable]).any())
        plain = pa.array(text.where(readable).str.replace(",", ".").str.lstrip("+")).cast(pa.float64())
        numbers[np.flatnonzero(~is_number)[columns]] = np.reshape(plain, (len(words.columns[columns]), len(table)))

    if commas and not decimal_commas:
        why = "may have a decimal comma or a thousands comma. Use decimal points, and no thousands marks."
        raise _refusal(words, _has_comma, why)
    if commas and dots:
        why = "has a comma, and other cells have dots. Use one decimal mark and no thousands marks."
        raise _refusal(words, _has_comma, why)
    if unreadable:
        raise _refusal(words, _is_unreadable, "is not a number. Write plain digits, without units or thousands marks.")
    return numbers.T


def _in_pieces(words: pd.DataFrame) -> Iterator[tuple[slice, pd.Index]]:
    """Some columns at a time, and their cells end to end."""
    step = _CELLS_AT_A_TIME // max(len(words), 1) + 1
    for columns in (slice(start, start + step) for start in range(0, words.shape[1], step)):
        cells = [column.astype(str).where(column.notna(), "") for _, column in words.iloc[:, columns].items()]
        yield columns, as_text(pd.concat(cells, ignore_index=True))


def _has_comma(text: pd.Index) -> Bools:
    return text.str.contains(",", regex=False)


def _is_unreadable(text: pd.Index) -> Bools:
    return ~(text.str.fullmatch(_NUMBER) | is_missing(text))


def _refusal(words: pd.DataFrame, is_wrong: Callable[[pd.Index], Bools], why: str) -> InputError:
    found = [(wrong := is_wrong(text), text[wrong].unique()) for _, text in _in_pieces(words)]
    wrong = np.concatenate([wrong for wrong, _ in found]).reshape(words.shape[::-1])
    cells = found[0][1].append([cells for _, cells in found[1:]]).unique()
    column, row = np.unravel_index(wrong.argmax(), wrong.shape)
    place = f"row {str(words.index[row])[:60]!r}, column {str(words.columns[column])[:60]!r}"
    more = f" {wrong.sum():,} cells are like it, in {some(words.columns[wrong.any(axis=1)])}: {some(cells)}."
    return InputError(f"{place}: {cells[0][:40]!r} {why}{more * int(wrong.sum() > 1)}")
