"""The sample sheet: which samples take part, and their variables as the study declares them."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fedomics.errors import InputError, some
from fedomics.inputs.cells import as_text, folded, is_missing, with_text_labels, without_point_zero
from fedomics.inputs.formats.content import flat, indexed_by
from fedomics.inputs.numbers import as_numbers
from fedomics.inputs.review import Review
from fedomics.inputs.sample_ids import match_ids, samples_are_rows
from fedomics.inputs.settings import Settings
from fedomics.study.formula import SITE, Kind
from fedomics.study.rules import InputRules
from fedomics.study.steps import NORM_FACTOR
from fedomics.study.toml import nearest, quoted, suggest

_ID_WORD = re.compile(r"sample|library|patient|subject|name|id$", re.IGNORECASE)


def id_column(sheet: pd.DataFrame, matrix: pd.DataFrame, settings: Settings) -> str | None:
    """Where the first column names none of the matrix's samples, another column that names most of them."""
    names = as_text(matrix.columns).tolist()

    def named(cells: pd.Index) -> list[str | None]:
        listed = set(cells.tolist()) - {""}
        return [id_ if id_ in listed else None for id_ in match_ids(names, listed, settings.rename)]

    first = as_text(sheet.index)
    if samples_are_rows(matrix, first.tolist(), settings.rename):
        names = as_text(matrix.index).tolist()
    if found := sum(map(bool, named(first))):
        # Row numbers match numbered samples too, and would give each another's group.
        if first.str.isdigit().all() and not _ID_WORD.search(str(sheet.index.name or "")):
            for name, cells in ((str(name), as_text(column)) for name, column in sheet.items()):
                if not cells.has_duplicates and not cells.equals(first) and sum(map(bool, named(cells))) >= found > 1:
                    raise InputError(
                        f"the first column and the column {name!r} could each be the samples' ids. Head the first one "
                        f"`sample`, or put sample_id = {quoted(name)} in site.toml."
                    )
        return None
    fitting = {}
    for name, column in sheet.items():
        cells = as_text(column)
        # A column of numbers could match by chance.
        if not cells.has_duplicates and not cells.str.isdigit().all():
            ids = named(cells)
            if 2 * sum(map(bool, ids)) > len(cells):
                fitting[str(name)] = tuple(cells.get_indexer(ids))
    return next(iter(fitting)) if len(set(fitting.values())) == 1 else None


def with_sample_ids(sheet: pd.DataFrame, column: str | None, review: Review) -> pd.DataFrame:
    """Indexed by distinct ids. Rows that have none are a problem, and gone."""
    sheet = indexed_by(flat(sheet), column, "sample_id") if column else sheet
    ids = as_text(sheet.index)
    if ids.empty:
        raise InputError("there are no samples")
    if len(blank := np.flatnonzero(ids == "") + 1):
        rows = ", ".join(map(str, blank[:10]))
        review.problem(f"row {rows} below the header has no sample id. The id comes first.")
    if len(twice := ids[ids.duplicated() & (ids != "")].unique()):
        review.problem(f"{some(twice, 10)} on several rows. Each sample needs its own id.")
    return with_text_labels(sheet)[~ids.duplicated() & (ids != "")]


def check_sheet(sheet: pd.DataFrame, rules: InputRules, settings: Settings, review: Review) -> pd.DataFrame:
    """The samples that take part, with those of the study's columns that have no problem."""
    for name in (*settings.levels, *settings.columns.values()):
        if name not in (known := [*rules.variables, *rules.columns, *rules.samples.keep, NORM_FACTOR]):
            review.note(f"site.toml maps {name!r}, which this study does not use. {suggest(name, known)}")
    sheet = with_study_names(sheet, settings)
    if any(name.casefold() == SITE and as_text(cells).nunique() > 1 for name, cells in sheet.items()):
        review.note("the sheet's column `site` is not used: all samples in one folder are one site")

    if len(excluded := sheet.index[sheet.index.isin(settings.exclude)]):
        review.read.append(f"left out {some(excluded, 10)} (`exclude` in site.toml)")
    sheet = sheet.drop(index=excluded)
    for name, values in rules.samples.keep.items():
        with review.at():
            sheet = _kept(sheet, name, values, rules.variables.get(name), settings, review)

    samples = pd.DataFrame(index=sheet.index)
    for name, kind in rules.columns.items():
        with review.at():
            samples[name] = _typed(name, kind, column_named(sheet, name), settings)
    for name in samples.columns:
        missing = samples.index[samples[name].isna()]
        if len(missing) and not rules.samples.drop_missing:
            review.problem(
                f"column {name!r} has no value for {some(missing, 10)}. Fill it in, list these samples under `exclude` "
                "in site.toml, or set drop_missing = true under [samples] in the study."
            )
        elif len(missing):
            review.note(f"left out {some(missing)}, with no value for {name!r}")
            samples = samples.drop(index=missing)
    if not len(samples):
        review.problem("no sample is left after `exclude` in site.toml and [samples] in the study")
    factors = samples.get(NORM_FACTOR)
    if factors is not None and len(wrong := samples.index[(factors < 1e-4) | (factors > 1e4)]):
        review.problem(f"{NORM_FACTOR} must be positive and near 1, and is not for {some(wrong)}")
    return samples


def with_study_names(sheet: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """`[columns]` applied. As everywhere, a heading may be in another letter case."""
    loose = {folded(own): name for own, name in settings.columns.items() if own not in sheet.columns}
    return sheet.rename(columns=lambda own: settings.columns.get(own, loose.get(folded(own), own)))


def _kept(
    sheet: pd.DataFrame, name: str, values: Sequence[str], kind: Kind | None, settings: Settings, review: Review
) -> pd.DataFrame:
    column = column_named(sheet, name)
    if isinstance(kind, tuple):  # a misspelt level must stop the site, not drop its patients
        levels = pd.Index(_typed(name, kind, column, settings))
    else:
        levels = spelled(as_text(column), tuple(values), settings.levels.get(name, {}))
    if len(others := as_text(column)[~levels.isin(values)]):
        review.note(f"left out {len(others)} samples whose {name} is {some(others.unique())} (samples.keep)")
    return sheet[levels.isin(values)]


def column_named(sheet: pd.DataFrame, name: str) -> pd.Series:
    matches = np.flatnonzero(sheet.columns == name)
    if not len(matches):
        matches = np.flatnonzero(sheet.columns.str.casefold() == name.casefold())
    if len(matches) > 1:
        raise InputError(f"there are {len(matches)} columns named {name!r}. Keep one.")
    if not len(matches):
        raise InputError(
            f"there is no column {name!r}, only {some(sheet.columns, 10) or 'the ids'}. Add it, or map yours in "
            f"site.toml:\n  [columns]\n  {quoted(nearest(name, sheet.columns) or 'your column')} = {quoted(name)}"
        )
    return sheet.iloc[:, matches[0]].rename(name)


def _typed(name: str, kind: Kind, cells: pd.Series, settings: Settings) -> np.ndarray:
    if kind == "number":
        numbers = as_numbers(cells.to_frame())[:, 0]
        if len(huge := cells.index[np.abs(numbers) > 1e12]):
            raise InputError(f"column {name!r} is infinite or above 1e12 for {some(huge)}. Mend or rescale it.")
        return numbers
    text = as_text(cells)
    missing = is_missing(text)
    spellings = settings.levels.get(name, {})
    if kind == "within-site":
        text = pd.Index([spellings.get(cell, cell) for cell in text], dtype=str)
        levels = text[~missing].unique()
        if len(alike := levels[levels.map(folded).duplicated(keep=False)]):
            raise InputError(f"column {name!r} has {some(alike)}, which differ only in letter case. Spell them alike.")
        return text.where(~missing).to_numpy(object)
    levels = spelled(text, kind, spellings)
    if len(unknown := text[levels.isna() & ~missing].unique()):
        places = [f"{some([cell])} for {some(cells.index[text == cell], 3)}" for cell in unknown[:10]]
        lines = [
            f"  {quoted(cell[:200])} = {quoted(nearest(cell, kind) or 'one of the levels')}" for cell in unknown[:10]
        ]
        more = f" and {len(unknown) - 10} more" * (len(unknown) > 10)
        raise InputError(
            f"column {name!r} is {'; '.join(places)}{more}, and the study's levels are {some(kind, 10)}. Correct it, "
            f"or map it in site.toml:\n  [levels.{quoted(name)}]\n" + "\n".join(lines)
        )
    return levels.to_numpy()


def spelled(cells: pd.Index, levels: tuple[str, ...], spellings: Mapping[str, str]) -> pd.Index:
    """Each cell's level, or None. Another letter case is the same level, unless it could be two."""

    def level(*forms: str) -> str | None:
        for cell in (spellings.get(form, form) for form in forms):
            alike = [cell] if cell in levels else [level for level in levels if folded(level) == folded(cell)]
            if alike:
                return alike[0] if len(alike) == 1 else None
        return None

    return pd.Index(list(map(level, cells.tolist(), without_point_zero(cells).tolist())), dtype=object)
