"""The sample sheet: which samples take part, and their variables as the study declares them."""

import json
from collections.abc import Mapping

import numpy as np
import pandas as pd

from fedomics.errors import InputError, some
from fedomics.inputs.cells import MISSING, as_numbers, as_text
from fedomics.inputs.settings import Settings
from fedomics.study.formula import SITE, Kind
from fedomics.study.rules import InputRules
from fedomics.study.steps import NORM_FACTOR
from fedomics.study.toml import nearest, suggest


def sample_ids(sheet: pd.DataFrame) -> pd.Index:
    ids = as_text(sheet.index)
    if ids.empty:
        raise InputError("there are no samples")
    if "" in ids:
        raise InputError(f"row {list(ids).index('') + 1} below the header has no sample id. The id comes first.")
    if ids.has_duplicates:
        raise InputError(f"{some(ids[ids.duplicated()].unique())} on several rows. Each sample needs its own id.")
    return ids


def check_sheet(sheet: pd.DataFrame, rules: InputRules, settings: Settings, notes: list[str]) -> pd.DataFrame:
    """The samples that take part, with the columns that the study reads."""
    sheet = sheet.set_axis(sample_ids(sheet), axis=0).set_axis(as_text(sheet.columns), axis=1)
    for name in (*settings.levels, *settings.columns.values()):
        if name not in (known := [*rules.variables, *rules.samples.keep, NORM_FACTOR]):
            notes.append(f"site.toml maps {name!r}, which this study does not use. {suggest(name, known)}")
    sheet = sheet.rename(columns=settings.columns)
    if any(name.casefold() == SITE and cells.nunique() > 1 for name, cells in sheet.items()):
        notes.append("the sheet's column `site` is not used: all samples in one folder are one site")

    sheet = sheet[~sheet.index.isin(settings.exclude)]
    for name, values in rules.samples.keep.items():
        column, levels = _column(sheet, name), rules.variables.get(name)
        cells = as_text(column).str.replace(r"^(\d+)\.0$", r"\1", regex=True)
        if isinstance(levels, tuple):  # a misspelt level must stop the site, not drop its patients
            spelled = pd.Index(_typed(name, levels, column, settings))
        else:
            spelled = _spelled(cells, tuple(values), settings.levels.get(name, {}))
        if len(others := cells[~spelled.isin(values)]):
            notes.append(f"left out {len(others)} samples whose {name} is {some(others.unique())} (samples.keep)")
        sheet = sheet[spelled.isin(values)]

    columns = {name: _typed(name, kind, _column(sheet, name), settings) for name, kind in rules.columns.items()}
    samples = pd.DataFrame(columns, index=sheet.index)
    for name in columns:
        missing = samples.index[samples[name].isna()]
        if len(missing) and not rules.samples.drop_missing:
            raise InputError(
                f"column {name!r} has no value for {some(missing)}. Fill it in, list these samples under `exclude` in "
                "site.toml, or set drop_missing = true under [samples] in the study."
            )
        if len(missing):
            notes.append(f"left out {some(missing)}, with no value for {name!r}")
            samples = samples.drop(index=missing)
    if not len(samples):
        raise InputError("no sample is left after `exclude` in site.toml and [samples] in the study")
    if NORM_FACTOR in samples and len(wrong := samples.index[~samples[NORM_FACTOR].between(1e-4, 1e4)]):
        raise InputError(f"{NORM_FACTOR} must be positive and near 1, and is not for {some(wrong)}")
    return samples


def _column(sheet: pd.DataFrame, name: str) -> pd.Series:
    matches = np.flatnonzero(sheet.columns == name)
    if not len(matches):
        matches = np.flatnonzero(sheet.columns.str.casefold() == name.casefold())
    if len(matches) > 1:
        raise InputError(f"there are {len(matches)} columns named {name!r}. Keep one.")
    if not len(matches):
        raise InputError(
            f"there is no column {name!r}, only {some(sheet.columns, 10) or 'the ids'}. Add it, or map yours in "
            f"site.toml:\n  [columns]\n  {_quoted(nearest(name, sheet.columns) or 'your column')} = {_quoted(name)}"
        )
    return sheet.iloc[:, matches[0]].rename(name)


def _typed(name: str, kind: Kind, cells: pd.Series, settings: Settings) -> np.ndarray:
    if kind == "number":
        numbers = as_numbers(cells.to_frame())[:, 0]
        if len(huge := cells.index[np.abs(numbers) > 1e12]):
            raise InputError(f"column {name!r} is infinite or above 1e12 for {some(huge)}. Mend or rescale it.")
        return numbers
    text = as_text(cells)
    missing = text.str.lower().isin(MISSING)
    spellings = settings.levels.get(name, {})
    if kind == "within-site":
        text = pd.Index([spellings.get(cell, cell) for cell in text], dtype=str)
        levels = text[~missing].unique()
        if len(alike := levels[levels.str.casefold().duplicated(keep=False)]):
            raise InputError(f"column {name!r} has {some(alike)}, which differ only in letter case. Spell them alike.")
        return text.where(~missing).to_numpy(object)
    spelled = _spelled(text, kind, spellings)
    if (unknown := spelled.isna() & ~missing).any():
        cell = text[unknown][0]
        raise InputError(
            f"column {name!r} is {cell!r} for {some(cells.index[text == cell], 3)}, and the study's levels are "
            f"{some(kind, 10)}. Correct it, or map it in site.toml:\n  [levels.{_quoted(name)}]\n"
            f"  {_quoted(cell)} = {_quoted(nearest(cell, kind) or 'one of the levels')}"
        )
    return spelled.to_numpy()


def _spelled(cells: pd.Index, levels: tuple[str, ...], spellings: Mapping[str, str]) -> pd.Index:
    """Each cell's level, or None. Another letter case is the same level, unless it could be two."""

    def level(cell: str) -> str | None:
        cell = spellings.get(cell, cell)
        alike = [cell] if cell in levels else [level for level in levels if level.casefold() == cell.casefold()]
        alike = alike or [level for level in levels if f"{level}.0" == cell]
        return alike[0] if len(alike) == 1 else None

    return pd.Index([level(cell) for cell in cells], dtype=object)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
