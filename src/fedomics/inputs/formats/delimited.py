"""Delimited text, as scripts and spreadsheets save it."""

import csv
import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa

from fedomics.errors import InputError
from fedomics.inputs import limits
from fedomics.inputs.formats.layout import LANDMARKS, Layout, find_layout
from fedomics.inputs.formats.rows import read_values, read_words

_HEAD_LINES, _HEAD_BYTES, _FEWEST_LONG_LINES = 100, 100_000, 8
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|$)")
_CROSS_REFERENCES = ("Peptide IDs", "Indistinguishable Proteins")
_NOT_TEXT = "this is not UTF-8 text. Save it as tab- or comma-separated text in UTF-8."


def parse_delimited(data: bytes | memoryview, expected: Collection[str], as_text: bool) -> pd.DataFrame:
    """Read a table whose ids are text, and become the index.

    The header is the line that holds most of the `expected` names, so titles and comments above it do no harm.
    """
    try:
        head, ends = first_lines(data)
        layout = find_layout(head, {name.casefold() for name in expected}, is_matrix=not as_text)
        body = _regular(memoryview(data)[ends[layout.header_line] :], layout)
        order = _column_order(layout, () if as_text else expected)
        table = read_words(body, layout).iloc[:, order] if as_text else read_values(body, layout, order)
    except (csv.Error, pa.ArrowInvalid) as error:
        if "straddl" in str(error):
            raise limits.over_limit("bytes in a line", limits.LONGEST_LINE) from None
        raise InputError(_NOT_TEXT if "UTF8" in str(error) else str(error)) from None
    return _tidy(table, [layout.header[column] for column in order])


def first_lines(data: bytes | memoryview) -> tuple[list[str], list[int]]:
    """Enough lines to tell the layout by, and where each ends."""
    lines: list[str] = []
    ends, long_lines = [0], 0
    while ends[-1] < len(data) and len(lines) < _HEAD_LINES:
        line = _LINE.match(data, ends[-1], ends[-1] + limits.LONGEST_LINE + 1)
        assert line
        if len(line[1]) > limits.LONGEST_LINE:
            raise limits.over_limit("bytes in a line", limits.LONGEST_LINE)
        lines.append(decoded(line[1]))
        ends.append(line.end())
        long_lines += len(line[1]) > _HEAD_BYTES // _HEAD_LINES and not lines[-1].startswith("#")
        if ends[-1] > _HEAD_BYTES and long_lines >= _FEWEST_LONG_LINES:
            break
    return lines, ends[1:]


def decoded(data: bytes | memoryview) -> str:
    try:
        text = str(data, "utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(_NOT_TEXT) from None
    if "\0" in text:
        raise InputError(_NOT_TEXT)
    return text


def _regular(body: memoryview, layout: Layout) -> memoryview:
    """With one separator between cells, and all of each row's cells."""
    limits.check_shape(0, len(layout.header))
    if layout.separator == " ":  # columns may be aligned with runs of spaces
        body = memoryview(re.sub(rb"(?m)^ +| +(?= |\r|$)", b"", body))
    if not LANDMARKS.isdisjoint(layout.header):
        body = _with_last_cells(body, layout)
    if not re.search(rb"\S", body):
        raise InputError("there are no rows below the header")
    return body


def _with_last_cells(body: memoryview, layout: Layout) -> memoryview:
    """Protein tables end in cross-references, which are not used, and rows may stop short of the empty ones."""
    unused = next((layout.header.index(name) for name in _CROSS_REFERENCES if name in layout.header), None)
    if unused is None:
        return body
    mark, width = layout.separator.encode(), len(layout.header)
    lines = ((line, line.count(mark) + 1) for line in bytes(body).splitlines())
    return memoryview(b"\n".join(line + mark * (width - cells) * (cells >= unused) for line, cells in lines))


def _column_order(layout: Layout, expected: Collection[str]) -> list[int]:
    """The ids first, and the expected columns in their expected order, which saves copying a large matrix later."""
    header, rank = layout.header, {name: place for place, name in enumerate(expected)}
    kept = [i for i in range(len(header)) if i != layout.id_column and i not in layout.row_numbers]
    ordered = iter(sorted((i for i in kept if header[i] in rank), key=lambda i: rank[header[i]]))
    return [layout.id_column, *(next(ordered) if header[i] in rank else i for i in kept)]


def _tidy(table: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Drop empty rows and columns, and index by the first column."""
    ids = pd.Index(table.iloc[:, 0], name=header[0])
    kept = [i for i in range(1, len(header)) if header[i] or not _blank(table.iloc[:, i]).all()]
    table = table.iloc[:, kept]
    table.index, table.columns = ids, pd.Index([header[i] for i in kept], dtype=str)
    suspects = np.flatnonzero((ids.str.strip() == "") | ids.str.startswith("#"))
    if len(suspects):
        empty = suspects[table.iloc[suspects].apply(_blank).all(axis=1).to_numpy(bool)]
        table = table.iloc[np.delete(np.arange(len(table)), empty)]
    return table


def _blank(column: pd.Series) -> pd.Series:
    return column.isna() | (column.astype(str).str.strip() == "")
