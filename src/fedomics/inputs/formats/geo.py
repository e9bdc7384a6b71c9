"""GEO series matrices: lines about the series and its samples, then the values between two marks."""

import re

import pandas as pd

from fedomics.errors import InputError
from fedomics.inputs.formats.content import Content
from fedomics.inputs.formats.delimited import decoded, parse_delimited
from fedomics.inputs.formats.layout import cells_of, separator_of

START = re.compile(rb'(?:\xef\xbb\xbf)?\s*"?!(Series|Sample)_')

_BEGIN = re.compile(rb"!series_matrix_table_begin[^\r\n]*\s*?[\r\n]+", re.IGNORECASE)
_END = re.compile(rb'"?!series_matrix_table_end', re.IGNORECASE)


def parse_series_matrix(data: bytes | memoryview, sheet_only: bool) -> Content:
    begin = _BEGIN.search(data)
    end = begin and _END.search(data, max(begin.end(), len(data) - 100_000))
    if not begin or not end:
        raise InputError("this GEO series matrix is cut short: a mark around its table is missing. Download it again.")
    sheet = _samples(decoded(data[: begin.start()]).splitlines())
    if sheet_only:
        return Content(sheet, "GEO series matrix", sheet=sheet)
    values = data[begin.end() : end.start()]
    if not re.search(rb"[\r\n]\s*\S", values):
        raise InputError(
            "this GEO series matrix has an empty value table, as is usual for sequencing. Take the counts from the "
            "series' supplementary files. This file can still be the sample sheet."
        )
    return Content(parse_delimited(values, list(sheet.index), as_text=False), "GEO series matrix", sheet=sheet)


def _samples(lines: list[str]) -> pd.DataFrame:
    """A characteristic is written "key: value", and one line may hold different keys for different samples."""
    columns: dict[str, dict[int, str]] = {}
    for line in (line for line in lines if line.lstrip('"').startswith("!Sample_")):
        field, *cells = cells_of(line, separator_of(line[: line.find("_") + 60].split(" ")[0]))
        for sample, cell in enumerate(cells):
            key, colon, value = cell.partition(":")
            if not (colon and field.startswith("!Sample_characteristics")):
                key, value = field.removeprefix("!Sample_"), cell
            if cell:
                columns.setdefault(key.strip(), {}).setdefault(sample, value.strip())
    if "geo_accession" not in columns:
        raise InputError("this GEO series matrix has no line !Sample_geo_accession. Download it again.")
    return pd.DataFrame(columns, dtype=str).fillna("").sort_index().set_index("geo_accession")
