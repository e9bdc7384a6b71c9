"""Corrected values as AnnData."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from fedomics.errors import FedomicsError, some
from fedomics.inputs.cells import as_text, without_versions

_CORRECTED = "/corrected"


def corrected_anndata(tables: Mapping[str, Mapping[str, pd.DataFrame]], step: str | None, like: Any) -> Any:
    """`tables` are one site's, by step. With several matrices, `step` is "step/matrix"."""
    from anndata import AnnData  # type: ignore[import-untyped, unused-ignore]

    paths = {f"{name}/{own}": table for name, named in tables.items() for own, table in named.items()}
    corrected = {path.removesuffix(_CORRECTED): table for path, table in paths.items() if path.endswith(_CORRECTED)}
    step = step or next((name for name in reversed(corrected) if name in tables), None)
    if step not in corrected:
        raise FedomicsError(f"name one of the study's corrections: {some(corrected) or 'it has none'}")
    table = corrected[step]
    obs, var = (None, None) if like is None else (like.obs, like.var)
    about = {"fedomics": {"step": step, "scale": "logs, as the step took them; not clipped at zero"}}
    return AnnData(table.to_numpy(copy=True).T, _rows(obs, table.columns), _rows(var, table.index), uns=about)


def _rows(annotation: pd.DataFrame | None, ids: pd.Index) -> pd.DataFrame:
    if annotation is None:
        annotation = pd.DataFrame(index=ids)
    own = as_text(annotation.index)
    own = own if ids.isin(own).all() else without_versions(own)
    if len(absent := ids.difference(own)):
        raise FedomicsError(f"`like` has no {some(absent)}. Give the AnnData that this site's data came from.")
    rows = annotation.set_axis(own, axis=0)[~own.duplicated()].loc[ids]
    # anndata writes Python's strings under any setting, and pandas' own only under some.
    text = {name: object for name, kind in rows.dtypes.items() if isinstance(kind, pd.StringDtype)}
    return rows.astype(text).set_axis(pd.Index(ids.tolist(), dtype=object), axis=0)
