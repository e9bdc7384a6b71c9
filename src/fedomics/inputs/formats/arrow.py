"""Arrow tables as pandas ones, with all numbers in one block that later steps need not copy."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedomics.inputs import limits
from fedomics.stats.arrays import Floats


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Columns become floats or text. They keep their names and order."""
    limits.check_shape(*table.shape)
    columns = dict(enumerate(table.columns))
    numeric = [place for place, column in columns.items() if is_number(column.type)]
    numbers = np.empty((len(numeric), len(table)))
    for values, place in zip(numbers, numeric, strict=True):
        values[:] = columns.pop(place).cast(pa.float64(), safe=False).to_numpy()
    return side_by_side(numbers, numeric, columns).set_axis(table.column_names, axis=1)


def side_by_side(numbers: Floats, places: Sequence[int], texts: Mapping[int, pa.ChunkedArray]) -> pd.DataFrame:
    """Columns in the order of their places. `numbers` is [columns, rows], and is not copied."""
    parts = [pd.DataFrame(numbers.T, columns=places, copy=False)] if len(places) or not texts else []
    if texts:
        parts.insert(0, pd.DataFrame({place: _text(column) for place, column in texts.items()}, copy=False))
    return parts[0] if len(parts) == 1 else pd.concat(parts, axis=1).sort_index(axis=1)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind)


def _text(column: pa.ChunkedArray) -> pd.api.extensions.ExtensionArray:
    text = column.cast(pa.large_string())
    if (pc.max(pc.binary_length(text)).as_py() or 0) > limits.LONGEST_CELL:
        raise limits.over_limit("bytes in a cell", limits.LONGEST_CELL)
    return pd.array(text, dtype="str")
