"""AnnData, in memory or as `.h5ad`: samples by features, with the sheet in `obs`."""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedomics.errors import InputError
from fedomics.inputs import limits
from fedomics.inputs.formats.content import Content
from fedomics.study.toml import suggest

_MAIN = "X"
_LENGTHS = "length"  # where pytximport puts them, in `obsm`


def is_anndata(thing: object) -> bool:
    return "anndata" in sys.modules and isinstance(thing, sys.modules["anndata"].AnnData)


def from_anndata(data: Any, kind: str, feature_id: str | None) -> Content:
    limits.check_shape(data.n_vars, data.n_obs)
    layer = _layer([*data.layers, *[_MAIN] * (data.X is not None)], None, kind)
    values = data.X if layer == _MAIN else data.layers[layer]
    lengths = None if _is_scaled(data.uns.get("counts_from_abundance")) else data.obsm.get(_LENGTHS)
    return _content(values, lengths, data.obs, data.var, layer, feature_id)


def read_h5ad(path: Path, part: str | None, kind: str, feature_id: str | None) -> Content:
    """Reads one matrix, and none of the others that the file may hold."""
    import h5py  # type: ignore[import-untyped, unused-ignore]
    from anndata.io import read_elem  # type: ignore[import-untyped, unused-ignore]

    try:
        with h5py.File(path) as file:
            if "obs" not in file or "var" not in file:
                raise InputError("this HDF5 file is not an AnnData. Give an .h5ad file, or a table.")
            stored = {name: file["layers"][name] for name in file.get("layers", ())}
            stored |= {name: file[key] for name, key in ((_MAIN, "X"), ("raw", "raw/X")) if key in file}
            layer = _layer(stored, part, kind)
            samples, features = stored[layer].attrs.get("shape", getattr(stored[layer], "shape", ()))
            limits.check_shape(int(features), int(samples))
            scaled = "uns/counts_from_abundance" in file and _is_scaled(read_elem(file["uns/counts_from_abundance"]))
            lengths = read_elem(file["obsm"][_LENGTHS]) if _LENGTHS in file.get("obsm", ()) and not scaled else None
            var = read_elem(file["raw/var" if layer == "raw" and "raw" not in file.get("layers", ()) else "var"])
            return _content(read_elem(stored[layer]), lengths, read_elem(file["obs"]), var, layer, feature_id)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # anndata's errors for a damaged file have no common class
        raise InputError(
            f"this .h5ad file cannot be read ({error}). Write it again with anndata 0.8 or later."
        ) from None


def _is_scaled(counts_from_abundance: object) -> bool:
    """Counts that were made from abundances are free of the length bias already."""
    return isinstance(counts_from_abundance, str) and "tpm" in counts_from_abundance.casefold()


def _layer(names: Collection[str], part: str | None, kind: str) -> str:
    """By custom, `X` holds normalised values wherever a layer is named counts."""
    layer = part or (kind if kind in names else _MAIN)
    if layer not in names:
        raise InputError(f"there is no layer {layer!r}. {suggest(layer, names)}")
    return layer


def _content(values: Any, lengths: Any, obs: pd.DataFrame, var: pd.DataFrame, layer: str, ids: str | None) -> Content:
    def table(matrix: Any) -> pd.DataFrame:
        matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else matrix
        dense = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, float)
        return pd.DataFrame(dense.T, pd.Index(var[ids]) if ids else var.index, obs.index, copy=False)

    if ids and ids not in var:
        raise InputError(f"`var` has no column {ids!r}, which `feature_id` names. {suggest(ids, map(str, var))}")
    has_lengths = np.shape(lengths) == (len(obs), len(var))
    notes = () if layer == _MAIN else (f"took the layer {layer!r}, not X",)
    return Content(table(values), "AnnData", sheet=obs, lengths=table(lengths) if has_lengths else None, notes=notes)
