"""Arrow tables as pandas ones, with all numbers in one block that later steps need not copy."""

from collections.abc import Mapping, Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedomics.inputs import limits
from fedomics.stats.arrays import Floats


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
