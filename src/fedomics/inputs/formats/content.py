"""What a reader is given, and what it gives back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from fedomics.errors import InputError, some
from fedomics.inputs.cells import as_text


class Location(NamedTuple):
    path: Path
    name: str  # as the user knows it
    part: str | None = None  # a worksheet, or a layer of an AnnData
    files: tuple[Path, ...] = ()  # where `path` is a folder, those in it that may each hold a sample


@dataclass(frozen=True)
class Content:
    table: pd.DataFrame  # indexed by its ids
    format: str
    kind: str | None = None  # "counts" or "intensities", where the format tells
    sheet: pd.DataFrame | None = None  # where the format also describes the samples
    lengths: pd.DataFrame | None = None  # like `table`
    zero_is_missing: bool = False
    left_out: dict[str, str] = field(default_factory=dict)  # features, and why
    notes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()  # samples under `exclude` that were not even read


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """With the ids as a column again."""
    return table.reset_index(names=str(table.index.name or ""), allow_duplicates=True)


def indexed_by(table: pd.DataFrame, column: str, setting: str) -> pd.DataFrame:
    """`table` is flat, and loses that column to its index."""
    names = as_text(table.columns).tolist()
    folded = [name.casefold() for name in names]
    if column.casefold() not in folded:
        raise InputError(f"there is no column {column!r}, which `{setting}` in site.toml names, only {some(names, 10)}")
    place = names.index(column) if column in names else folded.index(column.casefold())
    rest = table.iloc[:, [index for index in range(len(names)) if index != place]]
    return rest.set_axis(as_text(table.iloc[:, place]).rename(names[place]), axis=0)


def feature_ids(table: pd.DataFrame, column: str | None) -> pd.Index:
    """The table's index, unless `feature_id` in site.toml names a column."""
    return indexed_by(flat(table), column, "feature_id").index if column else table.index


def headings(table: pd.DataFrame) -> list[str]:
    """That of the ids comes first."""
    return [str(table.index.name or ""), *as_text(table.columns)]
