"""Where a site's tables come from: a folder, tables in memory, or a folder that was prepared for fedRBE."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pandas as pd

from fedomics.errors import InputError, located
from fedomics.inputs import fedrbe, folder, limits
from fedomics.inputs.cells import as_text, with_ids
from fedomics.inputs.formats.annotated import from_anndata, is_anndata
from fedomics.inputs.formats.content import Content, Location
from fedomics.inputs.formats.per_sample import read_samples
from fedomics.inputs.formats.tables import SHEET, read_matrix, read_words, recognise
from fedomics.inputs.formats.transcripts import read_tx2gene
from fedomics.inputs.given import LoneAnnData, Site
from fedomics.inputs.matrix import Matrix
from fedomics.inputs.offsets import Beside
from fedomics.inputs.review import Review
from fedomics.inputs.settings import Settings
from fedomics.study.rules import InputRules

_BESIDE = ("lengths", "offsets")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FedRbeSite(Site):
    """A fedRBE folder, already read."""

    prepared: fedrbe.Prepared

    @classmethod
    def open(cls, path: Path, covariates: bool = True) -> "FedRbeSite | None":
        settings = folder.read_settings(path)
        if not (config := fedrbe.find_config(path)):
            return None
        prepared = fedrbe.read_folder(path, config if covariates else config.model_copy(update={"covariates": []}))
        keys = settings.model_dump() | {"last_batch": prepared.last_batch or settings.last_batch}
        return cls(None, prepared.samples, keys, prepared.intensities, prepared=prepared)


class Sheet(NamedTuple):
    name: str
    table: pd.DataFrame


class Source(Protocol):
    settings: Settings

    def sheet(self, columns: Collection[str], review: Review) -> Sheet | None:
        """None if there is none, or it has a problem. `columns` are those to expect."""

    def matrix(self, layer: str, takes: str, ids: Collection[str], review: Review) -> Matrix | None:
        """None if it has a problem. Its content's `kind` is set."""


def open_source(given: Site | Path, rules: InputRules) -> Source:
    if isinstance(given, Path):
        prepared = FedRbeSite.open(given, covariates=not rules.alone)
        return _FedRbe(prepared, rules.alone) if prepared else Folder(given)
    return _FedRbe(given, rules.alone) if isinstance(given, FedRbeSite) else _Tables(given)


def of_layer(given: Any, layer: str) -> Any:
    """Named matrices have their entries in a mapping. A study's only matrix has the setting itself."""
    return given.get(layer) if isinstance(given, Mapping) else None if layer else given


def _kinds(takes: str) -> list[str]:
    return ["counts", "intensities"] if takes == "counts" else ["intensities", "counts"]


def _matrix(name: str, content: Content, kind: str, given: list[Beside], feature_id: str | None) -> Matrix:
    content = replace(content, kind=content.kind or kind)
    if feature_id and (unnamed := as_text(content.table.index).isin(("", "NA"))).any():
        note = f"left out {unnamed.sum():,} rows that have no {feature_id!r}"
        lengths = None if content.lengths is None else content.lengths[~unnamed]
        content = replace(content, table=content.table[~unnamed], lengths=lengths, notes=(*content.notes, note))
    if len(given) > 1:
        raise InputError("there are both lengths and offsets. Keep one.")
    own = None if content.lengths is None else Beside("lengths", name, content.lengths)
    return Matrix(name, content, (given[0] if given else own) if content.kind == "counts" else None)


class _Tables:
    def __init__(self, site: Site) -> None:
        self._site, self.settings = site, Settings.checked(site.settings, "settings", InputError)

    def sheet(self, columns: Collection[str], review: Review) -> Sheet | None:
        if not isinstance(self._site.samples, pd.DataFrame | None):
            raise InputError("give samples, as a pandas DataFrame")
        return None if self._site.samples is None else Sheet(SHEET, with_ids(self._site.samples, columns))

    def matrix(self, layer: str, takes: str, ids: Collection[str], review: Review) -> Matrix | None:
        given = {name: of_layer(getattr(self._site, name), layer) for name in ("counts", "intensities", *_BESIDE)}
        given = {name: table for name, table in given.items() if table is not None}
        kinds = [kind for kind in _kinds(takes) if kind in given]
        feature_id = of_layer(self.settings.feature_id, layer)
        if len(kinds) != 1 or not (isinstance(table := given[kinds[0]], pd.DataFrame) or is_anndata(table)):
            raise InputError(
                f"give either counts or intensities{layer and f' for {layer!r}'}, as a pandas DataFrame or an AnnData"
            )
        kind = _kinds(takes)[0] if isinstance(self._site, LoneAnnData) else kinds[0]
        if is_anndata(table):
            content = from_anndata(table, kind, feature_id)
        else:
            limits.check_shape(*table.shape)
            listed, ids = ids, ids or as_text(table.select_dtypes("number").columns).tolist()
            content = recognise(with_ids(table, ids), "table", listed, feature_id, self.settings.quantity)
        if not all(isinstance(given[name], pd.DataFrame) for name in _BESIDE if name in given):
            raise InputError("give lengths or offsets as a pandas DataFrame, like the counts")
        beside = [Beside(name, name, with_ids(given[name], ids)) for name in _BESIDE if name in given]
        return _matrix(f"{layer} {kind}".strip(), content, kind, beside, feature_id)


class _FedRbe:
    def __init__(self, site: FedRbeSite, alone: bool) -> None:
        self._prepared, self._alone, self.settings = site.prepared, alone, Settings.model_validate(site.settings)

    def sheet(self, columns: Collection[str], review: Review) -> Sheet | None:
        return Sheet(self._prepared.config.design_filename or "design", self._prepared.samples)

    def matrix(self, layer: str, takes: str, ids: Collection[str], review: Review) -> Matrix | None:
        if layer:
            raise InputError("a fedRBE folder holds one matrix, and this study takes several")
        prepared, config = self._prepared, self._prepared.config
        values = prepared.intensities if self._alone else prepared.without_lone_values(self.settings.exclude)
        return Matrix(config.data_filename, Content(values, "fedRBE", _kinds(takes)[0]), least=config.min_samples)


class Folder:
    def __init__(self, path: Path, settings: Settings | None = None) -> None:
        self._path, self.settings = path, settings or folder.read_settings(path)

    def sheet(self, columns: Collection[str], review: Review) -> Sheet | None:
        if where := folder.find(self._path, SHEET, self.settings.files.samples):
            with review.at(where.name):
                return Sheet(where.name, read_words(where, SHEET, columns))
        return None

    def matrix(self, layer: str, takes: str, ids: Collection[str], review: Review) -> Matrix | None:
        kinds = _kinds(takes)
        kind, where = next(((kind, found) for kind in kinds if (found := self._find(layer, kind))), (kinds[0], None))
        if not (where := where or (None if layer else folder.find_by_own_name(self._path, kinds))):
            raise InputError(folder.how_to_name(f"{layer}.{kind}".lstrip("."), "there is none"))
        expected, feature_id = [*ids, *self.settings.rename], of_layer(self.settings.feature_id, layer)

        content, beside = None, []
        with review.at(where.name):
            if where.path.is_dir():
                content = read_samples(where, self.settings, feature_id, self._tx2gene, review)
            else:
                content = read_matrix(where, kind, expected, feature_id, self.settings.quantity)
        for name in _BESIDE if kind == "counts" else ():
            if found := self._find(layer, name):
                with review.at(found.name):
                    beside.append(Beside(name, found.name, read_matrix(found, name, expected, feature_id).table))
        return _matrix(where.name, content, kind, beside, feature_id) if content else None

    def _find(self, layer: str, kind: str) -> Location | None:
        named = of_layer(getattr(self.settings.files, kind), layer)
        return folder.find(self._path, f"{layer}.{kind}".lstrip("."), named)

    def _tx2gene(self) -> pd.Series | None:
        if not (where := folder.find(self._path, "tx2gene", self.settings.files.tx2gene)):
            return None
        with located(where.name):
            return read_tx2gene(where)
