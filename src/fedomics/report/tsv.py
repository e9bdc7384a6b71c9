"""Tables as delimited text whose numbers read back exactly."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedomics.stats.threads import in_blocks


def to_tsv(table: pd.DataFrame, separator: str = "\t", missing: str = "NA") -> bytes:
    """The index comes first. Arrow formats the numbers: pandas would take longer than the analysis."""
    header = _cells(pa.array([str(name) for name in (table.index.name or "", *table.columns)]), separator)
    columns = [pa.array(column, from_pandas=True) for column in (table.index, *(cells for _, cells in table.items()))]

    def lines(rows: slice) -> bytes:
        cells = [_cells(column[rows], separator) for column in columns]
        joined = pc.binary_join_element_wise(*cells, separator, null_handling="replace", null_replacement=missing)
        return "\n".join([*joined.to_pylist(), ""]).encode()

    # Blocks ten times the usual size, because each costs a call per column.
    blocks = in_blocks(lines, len(columns) // 10, len(table)) if len(table) else []
    return b"".join([(separator.join(header.to_pylist()) + "\n").encode(), *blocks])


def _cells(column: pa.Array, separator: str) -> pa.Array:
    text = column.cast(pa.string())
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return text
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
    formula = pc.and_not(pc.match_substring_regex(text, r"^([=@]|[-+].)"), pc.match_substring_regex(text, r"^-[\d.]+$"))
    text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, f'[\r\n"]|{re.escape(separator)}'), quoted, text)
