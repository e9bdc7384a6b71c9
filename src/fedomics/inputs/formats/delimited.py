"""Delimited text, as scripts and spreadsheets save it."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fedomics.errors import InputError, some
from fedomics.inputs import limits
from fedomics.inputs.cells import MISSING
from fedomics.inputs.formats.arrow import to_frame

_SEPARATORS = "\t;,| "
_HEAD_LINES, _HEAD_BYTES, _FEWEST_LONG_LINES = 100, 100_000, 8
_MOST_RAGGED = 1000
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|$)")
_ROW_NUMBER_HEADINGS = ("", "x", "...1", "unnamed: 0", "index", "row", "#")
_ID_HEADING = re.compile(r"^(gene|feature|protein|sample|entrez|id)([-_. ]?(gene|ids?|names?))*$", re.IGNORECASE)
_NUMBER = re.compile(r"[-+0-9.,eE]+|NA")
_NULLS = [spelling for word in MISSING for spelling in {word, word.upper()}]
# Headings by which programs' tables are known. Their headers hold no sample id as the sheet has it.
_LANDMARKS = frozenset(("Majority protein IDs", "Protein IDs", "Protein.Group", "Protein Probability", "Geneid"))
_CROSS_REFERENCES = ("Peptide IDs", "Indistinguishable Proteins")
_NOT_TEXT = "this is not UTF-8 text. Save it as tab- or comma-separated text in UTF-8."

# Under a separator that is only being tried, a whole line is one cell.
csv.field_size_limit(max(csv.field_size_limit(), limits.LONGEST_LINE))


class _Layout(NamedTuple):
    separator: str
    header: list[str]
    header_line: int
    id_column: int


def parse_delimited(data: bytes | memoryview, expected: Collection[str], as_text: bool) -> pd.DataFrame:
    """Read a table whose ids are text, and become the index.

    The header is the line that holds most of the `expected` names, so titles and comments above it do no harm.
    """
    try:
        head, ends = first_lines(data)
        layout = _find_layout(head, {name.casefold() for name in expected})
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


def cells_of(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def separator_of(line: str) -> str:
    """For a line that a program wrote."""
    return next((separator for separator in _SEPARATORS if separator in line.strip()), "\t")


def _find_layout(head: list[str], expected: set[str]) -> _Layout:
    """Try each separator. The best gives several columns and finds the most expected names; ties go to the first."""
    layouts: list[tuple[tuple[bool, int], _Layout]] = []
    for separator in _SEPARATORS:
        if layouts and not any(separator in line for line in head):
            continue
        if separator != " ":
            limits.check_shape(1, max((line.count(separator) for line in head), default=0))
        rows = {number: row for number, line in enumerate(head) if any(row := cells_of(line, separator))}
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
        row = rows[number]
        names = expected.intersection(map(str.casefold, row))
        starts_a_row = names == {row[0].casefold()} and len(expected) > 1  # samples may be rows
        are_values = all(map(str.isdigit, names)) and 2 * len(names) < min(len(expected), len(row))
        return (0 if starts_a_row or are_values else len(names)) + (len(row) > 1 and not _LANDMARKS.isdisjoint(row))

    def is_comment(number: int) -> bool:
        return rows[number][0].startswith("#")

    best = max(rows, key=lambda n: (not _LANDMARKS.isdisjoint(rows[n]), found(n), not is_comment(n)))
    if found(best):
        return best, found(best)
    wide = [
        n for n, row in rows.items() if sum(map(bool, row)) >= min(max(width - 1, 2), width) or len(row) == width == 2
    ]
    return min(wide, key=is_comment), 0


def _id_column(header: list[str], rows: list[list[str]], expected: set[str]) -> int:
    """The first column that is not empty, not known to hold data, and not the row numbers of R or pandas."""

    def cells(index: int) -> list[str]:
        if index >= len(header) or header[index].casefold() in expected:
            return []
        return [row[index] for row in rows if len(row) == len(header) and row[index]]

    for index in filter(cells, range(len(header))):
        numbering = header[index].casefold() in _ROW_NUMBER_HEADINGS and all(map(str.isdigit, cells(index)))
        following = cells(index + 1)
        ids_follow = following and (_ID_HEADING.search(header[index + 1]) or not all(map(_NUMBER.fullmatch, following)))
        if not (numbering and ids_follow):
            return index
    return 0


def _parse(body: memoryview, layout: _Layout, as_text: bool) -> pa.Table:
    names = [str(index) for index in range(len(layout.header))]
    limits.check_shape(0, len(names))
    if len(body) > min(limits.MOST_ROWS * len(names), limits.MOST_CELLS):  # a cell takes at least a byte
        pieces = (bytes(body[start : start + 2**20]) for start in range(0, len(body), 2**20))
        limits.check_shape(sum(piece.count(b"\n") or piece.count(b"\r") for piece in pieces), len(names))
    if layout.separator == " ":  # columns may be aligned with runs of spaces
        body = memoryview(re.sub(rb"(?m)^ +| +(?= |\r|$)", b"", body))
    if not _LANDMARKS.isdisjoint(layout.header):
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
        # An unclosed quote takes the following rows into its cell.
        swallowed = pc.match_substring_regex(column, f"[\r\n].*{re.escape(layout.separator)}.*[\r\n]")
        if pc.any(swallowed).as_py():
            start = column.filter(swallowed)[0].as_py()[:30]
            raise InputError(f"the cell that starts {start!r} has an unclosed quote. Close or remove it.")
    return table


def _with_last_cells(body: memoryview, layout: _Layout) -> memoryview:
    """Protein tables end in cross-references, which are not used, and rows may stop short of the empty ones."""
    unused = next((layout.header.index(name) for name in _CROSS_REFERENCES if name in layout.header), None)
    if unused is None:
        return body
    mark, width = layout.separator.encode(), len(layout.header)
    lines = ((line, line.count(mark) + 1) for line in bytes(body).splitlines())
    return memoryview(b"\n".join(line + mark * (width - cells) * (cells >= unused) for line, cells in lines))


def _tidy(parsed: pa.Table, layout: _Layout, expected: Collection[str]) -> pd.DataFrame:
    """Drop empty rows and columns, and index by the ids."""
    header, ids = layout.header, layout.id_column
    first = to_frame(parsed.select([ids])).iloc[:, 0]
    kept = [i for i in range(ids) if header[i].casefold() not in _ROW_NUMBER_HEADINGS]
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
