"""Arrow tables as pandas ones, with all numbers in one block that later steps need not copy."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedomics.inputs import limits
from fedomics.stats.threads import in_parallel

_CELLS_PER_TASK = 2_000_000


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Columns become floats or text. They keep their names and order."""
    limits.check_shape(*table.shape)
    columns = table.columns
    is_number = np.array([_is_number(column.type) for column in columns], bool)
    numeric, worded = np.flatnonzero(is_number), np.flatnonzero(~is_number)
    # Arrow's pool still holds the pages that parsing freed, and fresh ones would cost more than the copy.
    numbers = np.frombuffer(pa.allocate_buffer(8 * len(numeric) * len(table))).reshape(len(numeric), len(table))

    def fill(rows: range) -> None:
        for row in rows:
            start = 0
            for chunk in columns[numeric[row]].chunks:
                plain = chunk.cast(pa.float64(), safe=False) if chunk.null_count else chunk
                numbers[row, start : start + len(chunk)] = plain.to_numpy(zero_copy_only=False)
                start += len(chunk)

    step = _CELLS_PER_TASK // max(len(table), 1) + 1
    in_parallel(fill, (range(len(numeric))[start : start + step] for start in range(0, len(numeric), step)))
    frame = pd.DataFrame(numbers.T, columns=numeric, copy=False)
    if len(worded):
        texts = pd.DataFrame({index: _text(columns[index]) for index in worded}, copy=False)
        frame = pd.concat([texts, frame], axis=1)
        if not frame.columns.is_monotonic_increasing:
            frame = frame.sort_index(axis=1)
    return frame.set_axis(table.column_names, axis=1)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind)


def _text(column: pa.ChunkedArray) -> pd.Series:
    text = column.cast(pa.large_string())
    if (pc.max(pc.binary_length(text)).as_py() or 0) > limits.LONGEST_CELL:
        raise limits.over_limit("bytes in a cell", limits.LONGEST_CELL)
    return pd.Series(text, dtype="str")
