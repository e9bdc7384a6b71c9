"""Delimited text, as scripts and spreadsheets save it."""

import csv
import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fedomics.errors import InputError, some
from fedomics.inputs import limits
from fedomics.inputs.cells import MISSING
from fedomics.inputs.formats.arrow import to_frame
from fedomics.inputs.formats.layout import LANDMARKS, Layout, find_layout

_HEAD_LINES, _HEAD_BYTES, _FEWEST_LONG_LINES = 100, 100_000, 8
_MOST_RAGGED = 1000
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|$)")
_NULLS = [spelling for word in MISSING for spelling in {word, word.upper()}]
_CROSS_REFERENCES = ("Peptide IDs", "Indistinguishable Proteins")
_NOT_TEXT = "this is not UTF-8 text. Save it as tab- or comma-separated text in UTF-8."


def parse_delimited(data: bytes | memoryview, expected: Collection[str], as_text: bool) -> pd.DataFrame:
    """Read a table whose ids are text, and become the index.

    The header is the line that holds most of the `expected` names, so titles and comments above it do no harm.
    """
    try:
        head, ends = first_lines(data)
        layout = find_layout(head, {name.casefold() for name in expected}, is_matrix=not as_text)
        table = _parse(memoryview(data)[ends[layout.header_line] :], layout, as_text)
    except (csv.Error, pa.ArrowInvalid) as error:
        if "straddl" in str(error):
            raise limits.over_limit("bytes in a line", limits.LONGEST_LINE) from None
        raise InputError(_NOT_TEXT if "UTF8" in str(error) else str(error)) from None
    return _tidy(table, layout, () if as_text else expected)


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


def _parse(body: memoryview, layout: Layout, as_text: bool) -> pa.Table:
    names = [str(index) for index in range(len(layout.header))]
    limits.check_shape(0, len(names))
    if len(body) > min(limits.MOST_ROWS * len(names), limits.MOST_CELLS):  # a cell takes at least a byte
        pieces = (bytes(body[start : start + 2**20]) for start in range(0, len(body), 2**20))
        limits.check_shape(sum(piece.count(b"\n") or piece.count(b"\r") for piece in pieces), len(names))
    if layout.separator == " ":  # columns may be aligned with runs of spaces
        body = memoryview(re.sub(rb"(?m)^ +| +(?= |\r|$)", b"", body))
    if not LANDMARKS.isdisjoint(layout.header):
        body = _with_last_cells(body, layout)
    if not re.search(rb"\S", body):
        raise InputError("there are no rows below the header")
    ragged: list[arrow_csv.InvalidRow] = []

    def on_ragged_row(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(" \t" + layout.separator) and not row.text.startswith("#"):
            ragged.append(row)
        return "skip" if len(ragged) < _MOST_RAGGED else "error"

    text_columns = names if as_text else [names[layout.id_column]]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(body),
            arrow_csv.ReadOptions(
                column_names=names, use_threads=len(body) > limits.LONGEST_LINE, block_size=limits.LONGEST_LINE
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=as_text, invalid_row_handler=on_ragged_row
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(text_columns, pa.string()), null_values=_NULLS),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
    if ragged:
        others = f" Nor do the rows {some(row.text[:20] for row in ragged[1:])}." if ragged[1:] else ""
        raise InputError(
            f"the row that starts {ragged[0].text[:30]!r} has {ragged[0].actual_columns} cells, and does not fit the "
            f"header's {len(names)}.{others} Mend or remove such rows."
        )
    if pa.binary() in table.schema.types:
        raise InputError(_NOT_TEXT)
    for column in (column for column in table.columns if column.type == pa.string()):
        # An unclosed quote takes the following rows into its cell, with at least one row's separators.
        whole_row = pc.greater_equal(pc.count_substring(column, layout.separator), len(names) - 1)
        swallowed = pc.and_(whole_row, pc.match_substring_regex(column, "[\r\n]"))
        if pc.any(swallowed).as_py():
            start = column.filter(swallowed)[0].as_py()[:30]
            raise InputError(f"the cell that starts {start!r} has an unclosed quote. Close or remove it.")
    return table


def _with_last_cells(body: memoryview, layout: Layout) -> memoryview:
    """Protein tables end in cross-references, which are not used, and rows may stop short of the empty ones."""
    unused = next((layout.header.index(name) for name in _CROSS_REFERENCES if name in layout.header), None)
    if unused is None:
        return body
    mark, width = layout.separator.encode(), len(layout.header)
    lines = ((line, line.count(mark) + 1) for line in bytes(body).splitlines())
    return memoryview(b"\n".join(line + mark * (width - cells) * (cells >= unused) for line, cells in lines))


def _tidy(parsed: pa.Table, layout: Layout, expected: Collection[str]) -> pd.DataFrame:
    """Drop empty rows and columns, and index by the ids."""
    header, ids = layout.header, layout.id_column
    first = to_frame(parsed.select([ids])).iloc[:, 0]
    kept = [i for i in range(ids) if i not in layout.row_numbers]
    kept += [i for i in range(ids + 1, len(header)) if header[i] or not _blank(parsed[i].to_pandas()).all()]
    # Put the expected columns in their expected order now, which saves copying a large matrix later.
    rank = {name: place for place, name in enumerate(expected)}
    ordered = iter(sorted((i for i in kept if header[i] in rank), key=lambda i: rank[header[i]]))
    kept = [next(ordered) if header[i] in rank else i for i in kept]
    table = to_frame(parsed.select(kept))
    table.index, table.columns = pd.Index(first, name=header[ids]), pd.Index([header[i] for i in kept], dtype=str)
    suspects = np.flatnonzero(_blank(first) | first.str.startswith("#"))
    if len(suspects):
        empty = suspects[table.iloc[suspects].apply(_blank).all(axis=1).to_numpy(bool)]
        table = table.iloc[np.delete(np.arange(len(table)), empty)]
    return table


def _blank(column: pd.Series) -> pd.Series:
    return column.isna() | (column.astype(str).str.strip() == "")
