"""Tables as tab-separated text whose numbers read back exactly."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def to_tsv(table: pd.DataFrame) -> bytes:
    """The index comes first. Arrow formats the numbers: pandas would take longer than the analysis."""
    header = _text_cells(pa.array([table.index.name, *table.columns], pa.string()))
    columns = [_cells(column) for column in (table.index, *(column for _, column in table.items()))]
    lines = pc.binary_join_element_wise(*columns, "\t", null_handling="replace", null_replacement="NA")
    return "\n".join(["\t".join(header.to_pylist()), *lines.to_pylist(), ""]).encode()


def _cells(column: pd.Series | pd.Index) -> pa.Array:
    text = pa.array(column, from_pandas=True).cast(pa.string())
    return text if column.dtype.kind in "iuf" else _text_cells(text)


def _text_cells(text: pa.Array) -> pa.Array:
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
    text = pc.replace_substring_regex(text, r"^([=@]|[-+].)", r"'\1")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, '[\t\r\n"]'), quoted, text)
