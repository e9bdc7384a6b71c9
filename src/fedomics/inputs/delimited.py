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
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fedomics.errors import InputError

_SEPARATORS = "\t;,| "
_HEAD_LINES = 100
_ROW_NUMBER_HEADINGS = ("", "x", "...1", "unnamed: 0", "index", "row", "#")
_ID_HEADING = re.compile(r"^(gene|feature|protein|sample|entrez|id)([-_. ]?(gene|ids?|names?))*$", re.IGNORECASE)
_NUMBER = re.compile(r"[-+0-9.,eE]+|NA")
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
    """Try each separator. The best gives several columns and finds the most expected names; ties go to the first."""
    layouts = []
    for separator in _SEPARATORS:
        lines = (line.strip() if separator == " " else line for line in head)
        split = (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines)
        rows = {number: [cell.strip() for cell in row] for number, row in enumerate(split) if "".join(row).strip()}
        if not rows:
            raise InputError("the file is empty")
        width = Counter(sum(map(bool, row)) for row in reversed(rows.values())).most_common(1)[0][0]
        line, found = _header_line(rows, width, expected)
        header, below = rows[line], [row for number, row in rows.items() if number > line]
        if below and Counter(map(len, below)).most_common(1)[0][0] == len(header) + 1:
            # R writes no name above its row names, and some programs end each row with a separator.
            header = ["", *header] if any(row[-1] for row in below) else [*header, ""]
        layouts.append(((width > 1, found), _Layout(separator, header, line, _id_column(header, below, expected))))
        if separator == "\t" and width > 1 and found:
            break
    return max(layouts, key=lambda scored: scored[0])[1]


def _header_line(rows: dict[int, list[str]], width: int, expected: set[str]) -> tuple[int, int]:
    """The header, and how many expected names it has. Failing those, the first line as wide as the table."""

    def found(number: int) -> int:
        names = expected.intersection(map(str.casefold, rows[number]))
        starts_a_row = names == {rows[number][0].casefold()} and len(expected) > 1  # samples may be rows
        return 0 if starts_a_row else len(names)

    def is_comment(number: int) -> bool:
        return rows[number][0].startswith("#")

    best = max(rows, key=lambda number: (found(number), not is_comment(number)))
    if found(best):
        return best, found(best)
    wide = [
        n for n, row in rows.items() if sum(map(bool, row)) >= min(max(width - 1, 2), width) or len(row) == width == 2
    ]
    return min(wide, key=is_comment), 0


def _id_column(header: list[str], rows: list[list[str]], expected: set[str]) -> int:
    """The first column that is not empty, not known to hold data, and not the row numbers of R or pandas."""
    others = [i for i, name in enumerate(header) if name.casefold() not in expected]
    cells = {i: [row[i] for row in rows if len(row) == len(header) and row[i]] for i in others}
    for index in filter(cells.get, others):
        numbering = header[index].casefold() in _ROW_NUMBER_HEADINGS and all(map(str.isdigit, cells[index]))
        following = cells.get(index + 1, [])
        ids_follow = _ID_HEADING.search("".join(header[index + 1 : index + 2])) or not all(
            map(_NUMBER.fullmatch, following)
        )
        if not (numbering and following and ids_follow):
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
    if layout.separator == " ":  # columns may be aligned with runs of spaces
        body = pa.py_buffer(re.sub(rb"(?m)^ +| +(?= |\r|$)", b"", body.to_pybytes()))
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
    for column in (column for column in table.columns if column.type == pa.string()):
        # An unclosed quote takes the following rows into its cell.
        swallowed = pc.match_substring_regex(column, f"[\r\n].*{re.escape(layout.separator)}.*[\r\n]")
        if pc.any(swallowed).as_py():
            raise InputError(f"the cell that starts {column.filter(swallowed)[0].as_py()[:30]!r} has an unclosed quote")
    return table.to_pandas().set_axis(layout.header, axis=1)


def _tidy(table: pd.DataFrame, ids: int) -> pd.DataFrame:
    """Drop empty rows and columns, and index by the ids."""
    first = table.iloc[:, ids]
    before = [i for i in range(ids) if table.columns[i].casefold() not in _ROW_NUMBER_HEADINGS]
    others = before + [
        i for i in range(ids + 1, table.shape[1]) if table.columns[i] or not _blank(table.iloc[:, i]).all()
    ]
    table = table.iloc[:, others].set_axis(pd.Index(first, name=table.columns[ids]), axis=0)
    suspects = np.flatnonzero(_blank(first) | first.str.startswith("#"))
    if len(suspects):
        empty = suspects[table.iloc[suspects].apply(_blank).all(axis=1).to_numpy(bool)]
        table = table.iloc[np.delete(np.arange(len(table)), empty)]
    return table


def _blank(column: pd.Series) -> pd.Series:
    return column.isna() | (column.astype(str).str.strip() == "")
