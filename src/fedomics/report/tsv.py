"""Tables as delimited text whose numbers read back exactly."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedomics.stats.threads import in_blocks

_CELLS_AT_A_TIME = 2_000_000


def to_tsv(table: pd.DataFrame, separator: str = "\t", missing: str = "NA") -> bytes:
    """The index comes first."""
    return b"".join(tsv_pieces(table, separator, missing))


def tsv_pieces(table: pd.DataFrame, separator: str = "\t", missing: str = "NA") -> Iterator[bytes]:
    """The same text, some rows at a time. Arrow formats the numbers: pandas would take longer than the analysis."""
    header = _cells(pa.array([str(name) for name in (table.index.name or "", *table.columns)]), separator)
    yield f"{separator.join(header.to_pylist())}\n".encode()
    step = _CELLS_AT_A_TIME // len(header) + 1
    for start in range(0, len(table), step):
        yield from _lines(table.iloc[start : start + step], separator, missing)


def _lines(table: pd.DataFrame, separator: str, missing: str) -> list[bytes]:
    kinds = set(table.dtypes)
    is_matrix = len(kinds) == 1 and all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in kinds)
    matrix = table.to_numpy() if is_matrix else None
    others = () if is_matrix else (cells for _, cells in table.items())
    columns = [pa.array(column, from_pandas=True) for column in (table.index, *others)]

    def block(rows: slice) -> bytes:
        parts = [_cells(column[rows], separator) for column in columns]
        if matrix is not None:  # all its cells in one call, however many samples there are
            numbers = pa.array(matrix[rows].ravel(), from_pandas=True).cast(pa.string()).fill_null(missing)
            parts.append(_joined(numbers, matrix.shape[1], separator))
        lines = pc.binary_join_element_wise(*parts, separator, null_handling="replace", null_replacement=missing)
        return _joined(lines, len(lines), "\n")[0].as_buffer().to_pybytes() + b"\n"

    return in_blocks(block, table.shape[1], len(table))


def _joined(texts: pa.Array, each: int, mark: str) -> pa.Array:
    """One text for `each` that follow one another."""
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    return pc.binary_join(pa.ListArray.from_arrays(np.arange(0, len(texts) + 1, each, dtype=np.int32), texts), mark)


def _cells(column: pa.Array, separator: str) -> pa.Array:
    text = column.cast(pa.string())
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return text
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
    formula = pc.and_not(pc.match_substring_regex(text, r"^([=@]|[-+].)"), pc.match_substring_regex(text, r"^-[\d.]+$"))
    text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, f'[\r\n"]|{re.escape(separator)}'), quoted, text)
