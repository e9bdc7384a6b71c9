"""Delimited text, as scripts and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from fedomics.errors import InputError

_SEPARATORS = "\t;,| "
_HEAD_LINES = 100
_NOT_TEXT = "this is not UTF-8 text. Save it as tab- or comma-separated text in UTF-8."


class _Layout(NamedTuple):
    separator: str
    header: list[str]
    header_line: int
    id_column: int


def read_delimited(path: Path, expected: Collection[str], as_text: bool) -> pd.DataFrame:
    """Read a table whose ids are text, and become the index.

    The header is the line that holds most of the `expected` names, so titles and comments above it do no harm.
    """
    try:
        with pa.input_stream(path) as stream:
            data = stream.read()
        head = list(islice(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig"), _HEAD_LINES))
        if any("\0" in line for line in head):
            raise InputError(_NOT_TEXT)
        layout = _find_layout(head, {name.casefold() for name in expected})
        table = _parse(data, layout, as_text)
    except UnicodeDecodeError:
        raise InputError(f"{path.name}: {_NOT_TEXT}") from None
    except (InputError, OSError, csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"{path.name}: {_NOT_TEXT if 'UTF8' in str(error) else error}") from None
    return _tidy(table, layout.id_column)


def _find_layout(head: list[str], expected: set[str]) -> _Layout:
    candidates = []
    for separator in _SEPARATORS:
        split = (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in head)
        rows = {number: [cell.strip() for cell in row] for number, row in enumerate(split) if "".join(row).strip()}
        if not rows:
            raise InputError("the file is empty")
        found = {number: len(expected.intersection(map(str.casefold, row))) for number, row in rows.items()}
        filled = {number: sum(map(bool, row)) for number, row in rows.items()}
        usual = Counter(reversed(filled.values())).most_common(1)[0][0]
        full = [n for n, row in rows.items() if filled[n] >= min(max(usual - 1, 2), usual) or found[n] > 1]
        # A sample id at the start of a line is a row of data, not a header.
        named = [n for n in full if found[n] > (rows[n][0].casefold() in expected and len(expected) > 1)]
        plain = [n for n in full if not rows[n][0].startswith("#")] or full
        line = max(named, key=lambda n: (found[n], n in plain)) if named else plain[0]
        header, below = rows[line], [row for number, row in rows.items() if number > line]
        if below and Counter(map(len, below)).most_common(1)[0][0] == len(header) + 1:
            # R writes no name above its row names, and some programs end each row with a separator.
            header = ["", *header] if any(row[-1] for row in below) else [*header, ""]
        layout = _Layout(separator, header, line, _id_column(header, below, expected))
        candidates.append(((usual > 1, found[line] if named else 0), layout))
        if named and usual > 1 and separator == "\t":
            break
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _id_column(header: list[str], rows: list[list[str]], expected: set[str]) -> int:
    """The first column that is not empty, not known to hold data, and not the row numbers of R or pandas."""
    others = [i for i, name in enumerate(header) if name.casefold() not in expected]
    for index in others:
        cells = [row[index] for row in rows if len(row) == len(header)]
        counting = any(cells == [str(start + k) for k in range(len(cells))] for start in (0, 1))
        if any(cells) and not (counting and not header[index] and index + 1 in others):
            return index
    return 0


def _parse(data: bytes, layout: _Layout, as_text: bool) -> pd.DataFrame:
    names = [str(index) for index in range(len(layout.header))]
    ragged = []

    def on_ragged_row(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(" \t" + layout.separator) and not row.text.startswith("#"):
            ragged.append(row)
            return "error"
        return "skip"

    text_columns = names if as_text else [names[layout.id_column]]
    start = re.match(rb"(?:[^\r\n]*(?:\r\n|\r|\n|$)){%d}" % (layout.header_line + 1), data)
    body = pa.py_buffer(data)[start.end() if start else 0 :]
    if not body.size:
        raise InputError("there are no rows below the header")
    try:
        table = arrow_csv.read_csv(
            body,
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            arrow_csv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=as_text, invalid_row_handler=on_ragged_row
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(text_columns, pa.string()), null_values=["", "NA"]),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise InputError(
            f"the row that starts {ragged[0].text[:30]!r} has {ragged[0].actual_columns} cells, and the header has "
            f"{len(names)}. Mend or remove that row."
        ) from None
    if pa.binary() in table.schema.types:
        raise InputError(_NOT_TEXT)
    return table.to_pandas().set_axis(layout.header, axis=1)


def _tidy(table: pd.DataFrame, ids: int) -> pd.DataFrame:
    """Drop empty rows and columns, and index by the ids."""
    first = table.iloc[:, ids]
    others = [
        i for i, name in enumerate(table) if i != ids and (name or (i > ids and not _blank(table.iloc[:, i]).all()))
    ]
    table = table.iloc[:, others].set_axis(pd.Index(first, name=table.columns[ids]), axis=0)
    suspects = np.flatnonzero(_blank(first) | first.str.startswith("#"))
    if len(suspects):
        empty = suspects[table.iloc[suspects].apply(_blank).all(axis=1).to_numpy(bool)]
        table = table.iloc[np.delete(np.arange(len(table)), empty)]
    return table


def _blank(column: pd.Series) -> pd.Series:
    return column.isna() | (column.astype(str).str.strip() == "")
