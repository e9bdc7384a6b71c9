"""What a Python program may give as a site."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from fedomics.errors import InputError
from fedomics.inputs.formats.annotated import is_anndata

if TYPE_CHECKING:
    from anndata import AnnData  # type: ignore[import-untyped, unused-ignore]

Matrices: TypeAlias = "pd.DataFrame | AnnData | Mapping[str, pd.DataFrame | AnnData]"
SiteLike: TypeAlias = "Site | AnnData | str | PathLike[str]"


@dataclass(frozen=True, eq=False, repr=False)
class Site:
    """One site's tables, in place of a site folder. They are never changed.

    In each table the ids are the index or, where that only numbers the rows, the first column. Where the study has
    several matrices, give each of them in a dictionary, under its name.

    Attributes:
        counts: Raw or estimated counts, features by samples; or an AnnData, whose `obs` can serve as `samples`.
        samples: A row per sample, with the study's variables as columns.
        settings: The keys of `site.toml`, such as `{"policy": {"min_group": 10}}`.
        intensities: In place of `counts`, with NaN where a value is missing.
        lengths: Mean transcript lengths, shaped like `counts`.
        offsets: In place of `lengths`, offsets as natural logarithms.
    """

    counts: "Matrices | None" = None
    samples: pd.DataFrame | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    intensities: "Matrices | None" = None
    lengths: pd.DataFrame | Mapping[str, pd.DataFrame] | None = None
    offsets: pd.DataFrame | Mapping[str, pd.DataFrame] | None = None

    def __repr__(self) -> str:
        """Shapes alone: a traceback or a log must not show patients' values."""
        tables = ((name, table) for name, table in vars(self).items() if name != "settings" and table is not None)
        return f"Site({', '.join(f'{name}={_shape(table)}' for name, table in tables)})"


class LoneAnnData(Site):
    """It holds whatever the study takes, though it is under `counts`."""


def as_source(given: SiteLike) -> Site | Path:
    if isinstance(given, str | PathLike):
        return Path(given)
    if is_anndata(given):
        return LoneAnnData(counts=given)
    if not isinstance(given, Site):
        raise InputError(f"give a site as a folder, a fedomics.Site or an AnnData, not as {type(given).__name__}")
    return given


def _shape(table: object) -> object:
    if isinstance(table, Mapping):
        return {name: _shape(each) for name, each in table.items()}
    return getattr(table, "shape", "...")
