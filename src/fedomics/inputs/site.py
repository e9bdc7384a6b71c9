"""A site's data: from a folder or from pandas tables, checked against a study."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from fedomics.boundary.policy import Policy
from fedomics.errors import InputError, some
from fedomics.inputs.cells import as_text
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.delimited import read_delimited
from fedomics.inputs.matrix import check_counts
from fedomics.inputs.settings import Settings
from fedomics.inputs.sheet import check_sheet, sample_ids
from fedomics.study.schema import Study


@dataclass(frozen=True)
class Site:
    """One site's tables.

    `counts` is features by samples and `samples` has a row per sample. Ids are the index or, where that only numbers
    the rows, the first column. `settings` takes the keys of `site.toml`, such as `{"policy": {"min_group": 10}}`.
    """

    counts: pd.DataFrame
    samples: pd.DataFrame
    settings: Mapping[str, Any] = field(default_factory=dict)


class Checked(NamedTuple):
    cohort: Cohort
    policy: Policy
    notes: list[str]  # what was left out or merged; these stay at the site


def from_tables(site: Site, study: Study) -> Checked:
    if not (isinstance(site.counts, pd.DataFrame) and isinstance(site.samples, pd.DataFrame)):
        raise InputError("counts and samples must be pandas DataFrames")
    settings = Settings.checked(site.settings, "settings", InputError)
    sheet = _with_ids(site.samples, [*study.variables, *study.columns, *settings.columns])
    counts = _with_ids(site.counts, list(as_text(sheet.index)))
    return _check(counts, "counts", sheet, "samples", settings, study)


def from_folder(folder: Path, study: Study) -> Checked:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a folder that holds counts.tsv and samples.tsv.")
    settings_path = next((path for path in folder.iterdir() if path.name.casefold() == "site.toml"), None)
    settings = Settings.read(settings_path, InputError) if settings_path else Settings()
    sheet_path = _find(folder, "samples", settings.files.samples)
    counts_path = _find(folder, "counts", settings.files.counts)
    sheet = read_delimited(sheet_path, [*study.variables, *study.columns, *settings.columns], as_text=True)
    counts = read_delimited(counts_path, list(as_text(sheet.index)), as_text=False)
    return _check(counts, counts_path.name, sheet, sheet_path.name, settings, study)


def _check(
    counts: pd.DataFrame, counts_name: str, sheet: pd.DataFrame, sheet_name: str, settings: Settings, study: Study
) -> Checked:
    notes: list[str] = []
    with _in_file(sheet_name):
        ids = sample_ids(sheet)
        samples = check_sheet(sheet, study, settings, notes)
    # A mistyped id must not leave in the study a patient who was meant to be out.
    if unknown := set(settings.exclude).difference(ids, as_text(counts.columns)):
        raise InputError(f"site.toml: `exclude` lists {some(sorted(unknown))}, which is not a sample id here")
    with _in_file(counts_name):
        features, values = check_counts(counts, samples.index, [*ids, *settings.exclude], study.features, notes)
    return Checked(Cohort(features, values, samples), settings.policy, notes)


def _with_ids(table: pd.DataFrame, data_columns: list[str]) -> pd.DataFrame:
    numbered = table.index.name is None and table.index.dtype.kind == "i"
    if numbered and table.shape[1] and str(table.columns[0]).casefold() not in map(str.casefold, data_columns):
        return table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0]), axis=0)
    return table


def _find(folder: Path, stem: str, named: str | None) -> Path:
    if named:
        if not (folder / named).is_file():
            raise InputError(f"site.toml: files.{stem} names {named!r}, and there is no such file")
        return folder / named
    found = sorted(path for path in folder.iterdir() if path.name.casefold().startswith(f"{stem}.") and path.is_file())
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
