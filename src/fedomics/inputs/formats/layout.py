"""Telling from a text table's first lines what separates its cells, which line is its header, and where its ids are."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from fedomics.errors import InputError
from fedomics.inputs import limits

ID_HEADING = re.compile(r"(gene|feature|protein|sample|entrez|id)([-_. ]?(gene|ids?|names?))*", re.IGNORECASE)
NUMBER = re.compile(r"[-+]?[.,]?\d[0-9.,]*([eE][-+]?\d+)?|NA")
# Headings by which programs' tables are known. Their headers hold no sample id as the sheet has it.
LANDMARKS = frozenset(("Majority protein IDs", "Protein IDs", "Protein.Group", "Protein Probability", "Geneid"))

_ROW_NUMBER_HEADINGS = ("", "x", "...1", "unnamed: 0", "index", "row", "#")
_TYPED_ROW_NUMBER_HEADINGS = ("no", "no.", "nr", "nr.", "number")  # in a sheet, these may be the samples' ids
_SEPARATORS = "\t;,| "
_MEASUREMENT = re.compile(r"-?\d+[.,]\d{3,}")
_EDGE = 20  # cells at either end of a row that are enough to judge it by

_Rows = dict[int, list[str]]

# Under a separator that is only being tried, a whole line is one cell.
csv.field_size_limit(max(csv.field_size_limit(), limits.LONGEST_LINE))


class Layout(NamedTuple):
    separator: str
    header: list[str]
    header_line: int
    id_column: int
    row_numbers: list[int]  # columns before the ids that hold nothing else


def cells_of(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def separator_of(line: str) -> str:
    """For a line that a program wrote."""
    return next((separator for separator in _SEPARATORS if separator in line.strip()), "\t")


def find_layout(head: list[str], expected: set[str], is_matrix: bool) -> Layout:
    """Try each separator. The best gives several columns and finds the most expected names; ties go to the first."""
    layouts: list[tuple[tuple[bool, int], Layout]] = []
    numbering = _ROW_NUMBER_HEADINGS + _TYPED_ROW_NUMBER_HEADINGS * is_matrix
    for separator in _SEPARATORS:
        if layouts and not any(separator in line for line in head):
            continue
        if separator != " ":
            limits.check_shape(1, max((line.count(separator) for line in head), default=0))
        rows = {number: row for number, line in enumerate(head) if any(row := cells_of(line, separator))}
        if not rows:
            raise InputError("the file is empty")
        width = Counter(sum(map(bool, row)) for row in reversed(rows.values())).most_common(1)[0][0]
        line, found = _line_of_names(rows, expected)
        samples = _column_of_names(rows, expected) if is_matrix and found <= 1 else None
        if not found or samples is not None:
            line = _first_wide_line(rows, width)
        header, below = rows[line], [row for number, row in rows.items() if number > line]
        if below and Counter(map(len, below)).most_common(1)[0][0] == len(header) + 1:
            # R writes no name above its row names, and some programs end each row with a separator.
            header = ["", *header] if any(row[-1] for row in below) else [*header, ""]
        ids = _id_column(header, below, expected, numbering) if samples is None or samples >= len(header) else samples
        row_numbers = [index for index in range(ids) if header[index].casefold() in numbering]
        layouts.append(((width > 1, found), Layout(separator, header, line, ids, row_numbers)))
        if separator == "\t" and width > 1 and found:
            break
    (_, found), layout = max(layouts, key=lambda scored: scored[0])
    if is_matrix and not found and any(map(_MEASUREMENT.fullmatch, layout.header)):
        raise InputError("the first row holds values. Put a header above it that names each column.")
    return layout


def _holds_values(row: list[str]) -> bool:
    cells = list(filter(None, row[1:][-_EDGE:]))
    return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(cells)


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#")


def _line_of_names(rows: _Rows, expected: set[str]) -> tuple[int, int]:
    """The line with the most expected names, and how many it has."""
    spellings = expected | {f"x{name}" for name in expected if name.isdigit()}  # as R rewrites them
    full = Counter(sum(map(bool, row)) for row in rows.values()).most_common(1)[0][0]
    values = (n for n, row in rows.items() if sum(map(bool, row)) >= full and _holds_values(row))
    first_values = next((number for number in values if not _is_comment(rows[number])), max(rows))

    def found(number: int) -> int:
        row = rows[number]
        names = spellings.intersection(map(str.casefold, row))
        starts_a_row = names == {row[0].casefold()} and len(expected) > 1  # samples may be rows
        # Where samples are numbered, a faint gene's counts can spell their ids.
        by_chance = number > first_values or 2 * len(names) < min(len(expected), len(row))
        are_values = by_chance and all(map(str.isdigit, names))
        return (0 if starts_a_row or are_values else len(names)) + (len(row) > 1 and not LANDMARKS.isdisjoint(row))

    best = max(rows, key=lambda n: (not LANDMARKS.isdisjoint(rows[n]), found(n), not _is_comment(rows[n])))
    return best, found(best)


def _column_of_names(rows: _Rows, expected: set[str]) -> int | None:
    """Where samples are rows, the column of their ids."""
    words = {name for name in expected if name and not name.isdigit()}
    places = {(i, cell) for row in rows.values() for i, cell in enumerate(row[:_EDGE]) if cell.casefold() in words}
    columns = Counter(index for index, _ in sorted(places))
    return next((index for index, names in columns.most_common(1) if names > 1), None)


def _first_wide_line(rows: _Rows, width: int) -> int:
    least = min(max(width - 1, 2), width)
    wide = [number for number, row in rows.items() if sum(map(bool, row)) >= least or len(row) == width == 2]
    line = min(wide, key=lambda number: _is_comment(rows[number]))
    # NumPy and others write the header as a comment.
    if line - 1 in wide and _holds_values(rows[line]) and len(rows[line - 1]) == len(rows[line]):
        return line if ID_HEADING.fullmatch(rows[line][0]) or not rows[line][0] else line - 1
    return line


def _id_column(header: list[str], rows: list[list[str]], expected: set[str], numbering: tuple[str, ...]) -> int:
    """The first column that is not empty, not known to hold data, and not the row numbers of R or pandas."""

    def cells(index: int) -> list[str]:
        if header[index].casefold() in expected:
            return []
        return [row[index] for row in rows if len(row) == len(header) and row[index]]

    def holds_ids(index: int) -> bool:
        own = cells(index)
        if ID_HEADING.fullmatch(header[index]):
            return bool(own)
        # A column of sexes or gene types repeats itself.
        return not all(map(NUMBER.fullmatch, own)) and len(set(own)) > 0.75 * len(own)

    first = next(filter(cells, range(len(header))), 0)
    if header[first].casefold() in numbering and all(map(str.isdigit, cells(first))):
        return next(filter(holds_ids, range(first + 1, min(len(header), first + _EDGE))), first)
    return first
