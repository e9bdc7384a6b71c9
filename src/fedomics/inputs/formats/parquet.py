"""Parquet, as pandas, R's arrow and Polars write it."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from fedomics.errors import InputError
from fedomics.inputs import limits
from fedomics.inputs.cells import with_ids
from fedomics.inputs.formats.arrow import to_frame


def read_parquet(path: Path, expected: Collection[str]) -> pd.DataFrame:
    try:
        with parquet.ParquetFile(path) as file:
            about = file.metadata
            limits.check_shape(about.num_rows, about.num_columns)
            unpacked = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
            limits.check_size(unpacked, path.stat().st_size)
            stored = file.read()
        table = to_frame(
            stored.select([i for i, kind in enumerate(stored.schema.types) if not pa.types.is_nested(kind)])
        )
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"this Parquet file cannot be read ({error}). Write it again.") from None
    # pandas stores its index last or, if that counts in steps, only in the metadata.
    for index in (stored.schema.pandas_metadata or {}).get("index_columns", [])[:1]:
        if isinstance(index, dict):
            table.index = pd.RangeIndex(index["start"], index["stop"], index["step"], name=index["name"])
        elif index.startswith("__index_level_"):
            ids = pd.Index(stored[index].to_pandas()).rename(None)
            table = table.drop(columns=index).set_axis(ids, axis=0)
        else:
            table = table.set_index(index)
    return with_ids(table, expected)
