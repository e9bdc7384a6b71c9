"""Parquet, as pandas, R's arrow and Polars write it."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from fedomics.errors import InputError, some
from fedomics.inputs import limits
from fedomics.inputs.cells import with_ids
from fedomics.inputs.formats.arrow import is_number, side_by_side

_CELLS_AT_A_TIME = 4_000_000


def read_parquet(path: Path, expected: Collection[str]) -> pd.DataFrame:
    try:
        with parquet.ParquetFile(path, pre_buffer=False) as file:
            about = file.metadata
            limits.check_shape(about.num_rows, about.num_columns)
            unpacked = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
            limits.check_size(unpacked, path.stat().st_size)
            return with_ids(_indexed(_columns(file), file), expected)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"this Parquet file cannot be read ({error}). Write it again.") from None


def _columns(file: parquet.ParquetFile) -> pd.DataFrame:
    """As floats or text, but for the nested ones. They are read a few at a time, into one matrix."""
    fields = [field for field in file.schema_arrow if not pa.types.is_nested(field.type)]
    names, rows = [field.name for field in fields], file.metadata.num_rows
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"{some(twice, 10)} heads several columns. Give each its own name.")
    numeric = [place for place, field in enumerate(fields) if is_number(field.type)]
    numbers, step = np.empty((len(numeric), rows)), _CELLS_AT_A_TIME // max(rows, 1) + 1
    for start in range(0, len(numeric), step):
        part = file.read([names[place] for place in numeric[start : start + step]])
        for row, place in enumerate(numeric[start : start + step], start):
            numbers[row] = part[names[place]].cast(pa.float64(), safe=False).to_numpy()
    words = {place: field.name for place, field in enumerate(fields) if not is_number(field.type)}
    part = file.read(list(words.values()))
    return side_by_side(numbers, numeric, {place: part[name] for place, name in words.items()}).set_axis(names, axis=1)


def _indexed(table: pd.DataFrame, file: parquet.ParquetFile) -> pd.DataFrame:
    """pandas stores its index last or, if that counts in steps, only in the metadata."""
    for index in (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])[:1]:
        if isinstance(index, dict):
            ids = pd.RangeIndex(index["start"], index["stop"], index["step"], name=index["name"])
            return table.set_axis(ids, axis=0)
        ids = pd.Index(file.read([index])[index].to_pandas())
        name = None if index.startswith("__index_level_") else index
        return table.drop(columns=index).set_axis(ids.rename(name), axis=0)
    return table
