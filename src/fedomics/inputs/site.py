"""A site's data: from a folder or from pandas tables, checked against a study."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fedomics.boundary.policy import Policy
from fedomics.errors import InputError, some
from fedomics.inputs import fedrbe
from fedomics.inputs.cells import as_text
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.delimited import read_delimited
from fedomics.inputs.matrix import check_matrix, sample_names
from fedomics.inputs.settings import Settings
from fedomics.inputs.sheet import check_sheet, sample_ids
from fedomics.study.rules import InputRules
from fedomics.study.steps import RAW_COUNTS


@dataclass(frozen=True)
class Site:
    """One site's tables.

    `counts` or `intensities` is features by samples, and `samples` has a row per sample. Ids are the index or, where
    that only numbers the rows, the first column. `settings` takes the keys of `site.toml`, such as
    `{"policy": {"min_group": 10}}`.
    """

    counts: pd.DataFrame | Mapping[str, pd.DataFrame] | None = None
    samples: pd.DataFrame | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    intensities: pd.DataFrame | Mapping[str, pd.DataFrame] | None = None
    lengths: pd.DataFrame | Mapping[str, pd.DataFrame] | None = None
    offsets: pd.DataFrame | Mapping[str, pd.DataFrame] | None = None


class Checked(NamedTuple):
    cohort: Cohort
    policy: Policy
    notes: list[str]  # what was left out or merged; these stay at the site


class _Named(NamedTuple):
    table: pd.DataFrame
    name: str


def load(source: Site | Path, rules: InputRules) -> Checked:
    def one(layer: str, rules: InputRules) -> Checked:
        return from_tables(source, rules, layer) if isinstance(source, Site) else from_folder(source, rules, layer)

    if not rules.matrices:
        return one("", rules)
    layers = {name: one(name, rules._replace(takes=takes)) for name, takes in rules.matrices.items()}
    first = next(iter(layers.values()))
    cohorts = {name: layer.cohort for name, layer in layers.items()}
    cohort = replace(Cohort.of_samples(first.cohort.samples), last_batch=first.cohort.last_batch, layers=cohorts)
    return Checked(cohort, first.policy, list(dict.fromkeys(note for layer in layers.values() for note in layer.notes)))


def _of_layer(given: Any, layer: str) -> Any:
    return given.get(layer) if isinstance(given, Mapping) else None if layer else given


def _with_offsets(checked: Checked, tables: dict[str, pd.DataFrame]) -> Checked:
    cohort = checked.cohort
    for kind, table in tables.items():
        table = table.set_axis(as_text(table.index), axis=0).set_axis(as_text(table.columns), axis=1)
        values = np.ascontiguousarray(table.reindex(cohort.features, columns=cohort.samples.index).to_numpy(float).T)
        if len(tables) > 1 or not np.isfinite(values).all() or (kind == "lengths" and values.min() <= 0):
            raise InputError("give either positive lengths or offsets, with a number for every feature and sample")
        cohort = replace(cohort, offsets=np.log(values) if kind == "lengths" else values, offsets_kind=kind)
    return checked._replace(cohort=cohort)


def from_tables(site: Site, rules: InputRules, layer: str = "") -> Checked:
    counts, intensities = _of_layer(site.counts, layer), _of_layer(site.intensities, layer)
    kind, matrix = ("counts", counts) if intensities is None else ("intensities", intensities)
    if (counts is None) == (intensities is None) or not isinstance(matrix, pd.DataFrame):
        raise InputError(f"give either counts or intensities{layer and f' for {layer!r}'}, as a pandas DataFrame")
    if not isinstance(site.samples, pd.DataFrame) and (rules.columns or site.samples is not None):
        raise InputError("give samples, as a pandas DataFrame")
    _check_kind(kind, rules)
    settings = Settings.checked(site.settings, "settings", InputError)
    sheet = (
        None if site.samples is None else _Named(_with_ids(site.samples, _sheet_columns(rules, settings)), "samples")
    )
    ids = list(as_text(matrix.select_dtypes("number").columns if sheet is None else sheet.table.index))
    given = {name: _of_layer(getattr(site, name), layer) for name in ("lengths", "offsets")}
    checked = _check(_Named(_with_ids(matrix, ids), kind), sheet, settings, rules)
    return _with_offsets(checked, {name: _with_ids(table, ids) for name, table in given.items() if table is not None})


def from_folder(folder: Path, rules: InputRules, layer: str = "") -> Checked:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a folder that holds the matrix and the sample sheet.")
    settings_path = _settings_file(folder)
    settings = Settings.read(settings_path, InputError) if settings_path else Settings()
    sheet: _Named | None
    if config := fedrbe.find_config(folder):
        prepared = fedrbe.read_folder(folder, config.model_copy(update={"covariates": []}) if rules.alone else config)
        settings = settings.model_copy(update={"last_batch": prepared.last_batch or settings.last_batch})
        values = prepared.intensities if rules.alone else prepared.without_lone_values(settings.exclude)
        matrix, sheet = (
            _Named(values, config.data_filename),
            _Named(prepared.samples, config.design_filename or "design"),
        )
        return _check(matrix, sheet, settings, rules, config.min_samples)

    kinds = ["counts", "intensities"] if rules.takes == "counts" else ["intensities", "counts"]

    def find(kind: str) -> Path:
        return _find(folder, f"{layer}.{kind}".lstrip("."), _of_layer(getattr(settings.files, kind), layer))

    def has(kind: str) -> bool:
        stem = f"{layer}.{kind}".lstrip(".")
        return bool(_of_layer(getattr(settings.files, kind), layer) or _candidates(folder, stem))

    kind = next(filter(has, kinds), kinds[0])
    path = find(kind)
    with _in_file(path.name):
        _check_kind(kind, rules)
    sheet = None
    if rules.columns or settings.files.samples or _candidates(folder, "samples"):
        sheet_path = _find(folder, "samples", settings.files.samples)
        sheet = _Named(read_delimited(sheet_path, _sheet_columns(rules, settings), as_text=True), sheet_path.name)
    ids = list(as_text(sheet.table.index)) if sheet else []
    checked = _check(_Named(read_delimited(path, ids, as_text=False), path.name), sheet, settings, rules)
    given = filter(has, ("lengths", "offsets"))
    return _with_offsets(checked, {name: read_delimited(find(name), ids, as_text=False) for name in given})


def _settings_file(folder: Path) -> Path | None:
    """A policy must never be overlooked because an editor added to its name."""
    for path in sorted(folder.iterdir(), key=lambda path: len(path.name)):
        if path.name.casefold() == "site.toml":
            return path
        if path.name.casefold() in ("site.toml.txt", "site.toml.toml", "sites.toml", "policy.toml"):
            raise InputError(f"{path.name} would be ignored. Rename it to site.toml.")
    return None


def _check_kind(kind: str, rules: InputRules) -> None:
    if kind == "counts" and rules.takes != "counts":
        raise InputError(RAW_COUNTS)
    if kind == "intensities" and rules.takes == "counts":
        raise InputError("the study takes counts. Use limma for intensities or, if these are counts, name them so.")


def _sheet_columns(rules: InputRules, settings: Settings) -> list[str]:
    return [*rules.variables, *rules.columns, *settings.columns]


def _check(matrix: _Named, sheet: _Named | None, settings: Settings, rules: InputRules, least: int = 0) -> Checked:
    """Without a sheet, which is possible when no variable is read, every column is a sample.

    `least` is the site's own minimum of values per feature.
    """
    notes: list[str] = []
    sheet = sheet or _Named(pd.DataFrame(index=sample_names(matrix.table)), matrix.name)
    with _in_file(sheet.name):
        ids = sample_ids(sheet.table)
        samples = check_sheet(sheet.table, rules, settings, notes)
    # A mistyped id must not leave in the study a patient who was meant to be out.
    if settings.exclude and (unknown := set(settings.exclude).difference(ids, as_text(matrix.table.columns))):
        raise InputError(f"site.toml: `exclude` lists {some(sorted(unknown))}, which is not a sample id here")
    with _in_file(matrix.name):
        features, values = check_matrix(matrix.table, samples.index, [*ids, *settings.exclude], rules, notes)

    cohort = Cohort(features, values, samples, last_batch=settings.last_batch)
    if rules.takes != "counts":
        counts, least = (
            len(values) - np.isnan(values).sum(axis=0),
            0 if rules.alone else max(rules.features.min_site_values, least),
        )
        if counts.min() >= max(least, 1):
            return Checked(cohort, settings.policy, notes)
        reasons = np.where(counts == 0, "no values here", np.where(counts < least, f"under {least} values here", ""))
        gone = np.flatnonzero(counts < max(least, 1))
        left_out = dict(zip(features[gone].tolist(), reasons[gone].tolist(), strict=True))
        cohort = replace(cohort.without(reasons), left_out=left_out)
    return Checked(cohort, settings.policy, notes)


def _with_ids(table: pd.DataFrame, data_columns: list[str]) -> pd.DataFrame:
    numbered = table.index.name is None and table.index.dtype.kind == "i"
    if numbered and table.shape[1] and str(table.columns[0]).casefold() not in map(str.casefold, data_columns):
        return table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0]), axis=0)
    return table


def _candidates(folder: Path, stem: str) -> list[Path]:
    return sorted(
        path for path in folder.iterdir() if path.name.casefold().startswith(f"{stem.casefold()}.") and path.is_file()
    )


def _find(folder: Path, stem: str, named: str | None) -> Path:
    if named:
        if not (folder / named).is_file():
            raise InputError(f"site.toml: files.{stem} names {named!r}, and there is no such file")
        return folder / named
    found = _candidates(folder, stem)
    if len(found) != 1:
        problem = f"several files could be it: {some(path.name for path in found)}" if found else "there is none"
        raise InputError(
            f'the folder needs one file named {stem}.*, and {problem}. To choose, put {stem} = "FILE" under [files] '
            "in site.toml."
        )
    return found[0]


@contextmanager
def _in_file(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
