"""What a folder holds, found without a study and whatever the files are called."""

import re
from glob import escape
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.errors import InputError, located, some
from fedomics.inputs import folder as files
from fedomics.inputs.cells import as_text, with_text_labels
from fedomics.inputs.formats.content import Content, Location
from fedomics.inputs.formats.sample_files import find_samples
from fedomics.inputs.formats.tables import SHEET, TABLE_NAME
from fedomics.inputs.numbers import as_numbers
from fedomics.inputs.review import Review
from fedomics.inputs.sample_columns import sample_names
from fedomics.inputs.sample_ids import match_ids, samples_are_rows
from fedomics.inputs.settings import Settings
from fedomics.inputs.sheet import id_column, with_sample_ids
from fedomics.inputs.sources import Folder
from fedomics.stats.arrays import Floats
from fedomics.study.rules import InputRules

_KINDS = ("counts", "intensities")
_SHEET_NAME = re.compile(r"sample|meta|clinic|design|pheno|col_?data|target|series_matrix", re.IGNORECASE)
_NO_MATRIX = re.compile(r"tx2gene|length|offset|annotation|readme|tpm|fpkm", re.IGNORECASE)
_GLIMPSE = 5000


class Survey(NamedTuple):
    name: str
    settings: Settings  # the folder's own, and what it lacks for its files to be found
    needs_settings: bool
    sheet: pd.DataFrame  # indexed by sample id; text
    samples: list[str]  # the matrix's, spelled as in the sheet where they are in it
    features: pd.Index
    content: Content
    values: Floats  # of some features
    takes: str


def survey(path: Path, rules: InputRules | None) -> Survey:
    if rules and rules.matrices:
        raise InputError("a study with several matrices cannot be drafted for. Name them NAME.counts.* and so on.")
    own, review = files.read_settings(path), Review()
    kinds = list(_KINDS) if rules is None else [_KINDS[rules.takes != "counts"]]
    kind, named = _files(path, own, kinds)
    settings = own.model_copy(update={"files": own.files.model_copy(update=named)})

    source = Folder(path, settings)
    found = source.sheet(list(rules.variables) if rules else [], review)
    matrix = source.matrix("", kind, as_text(found.table.index).tolist() if found else [], review)
    review.stop_at_problems()
    assert matrix
    content, table = matrix.content, matrix.content.table
    table = with_text_labels(table)

    sheet = found.table if found else content.sheet
    if sheet is not None:
        settings = settings.model_copy(update={"sample_id": own.sample_id or id_column(sheet, table, settings)})
        sheet = with_sample_ids(sheet, settings.sample_id, review)
        if samples_are_rows(table, sheet.index.tolist(), settings.rename):
            table = table.loc[:, table.columns.isin(sample_names(table))].T
    table = table.loc[:, table.columns.isin(sample_names(table))]
    if table.empty:
        raise InputError(f"{matrix.name}: there is no column of numbers to take as a sample")
    samples = match_ids(table.columns.tolist(), [] if sheet is None else sheet.index.tolist(), settings.rename)
    sheet = pd.DataFrame(index=samples, columns=pd.Index([], dtype=str)) if sheet is None else sheet
    with located(matrix.name):
        values = as_numbers(table.iloc[:: len(table) // _GLIMPSE + 1])

    # A name or a format tells the kind. Otherwise it was a guess, and the values tell.
    is_told = len(kinds) == 1 or content.kind != kind or _is_named(path, own, kind) or content.lengths is not None
    is_counts = content.kind == "counts" and (is_told or content.format.endswith("files") or _are_counts(values))
    takes = "counts" if is_counts else "unlogged" if np.fmax.reduce(values, axis=None) > 100 else "logs"
    if kind in named:
        update = {"counts": None, _KINDS[not is_counts]: named[kind]}
        settings = settings.model_copy(update={"files": settings.files.model_copy(update=update)})
    return Survey(path.resolve().name, settings, bool(named), sheet, samples, table.index, content, values, takes)


def _are_counts(values: Floats) -> bool:
    """Whole numbers for the most part, even if estimated, and some of them small."""
    return bool(
        np.all(values >= 0) and np.mean(values == np.floor(values)) > 0.5 and np.any((values > 0) & (values < 20))
    )


def _is_named(path: Path, settings: Settings, stem: str) -> bool:
    named = getattr(settings.files, stem)
    return files.find(path, stem, named if isinstance(named, str) else None) is not None


def _files(path: Path, settings: Settings, kinds: list[str]) -> tuple[str, dict[str, str]]:
    """The kind of matrix to look for, and the entries that [files] needs."""
    entries = [entry for entry in files.entries(path) if entry.is_dir() or TABLE_NAME.fullmatch(entry.name)]
    named = {}
    if not _is_named(path, settings, SHEET):
        sheets = [entry for entry in entries if entry.is_file() and _SHEET_NAME.search(entry.name)]
        named = {SHEET: min(sheets, key=lambda entry: entry.stat().st_size).name} if sheets else {}
    others = [e for e in entries if e.name != named.get(SHEET) and not e.name.casefold().startswith(f"{SHEET}.")]

    kind = next((kind for kind in (*kinds, *_KINDS) if _is_named(path, settings, kind)), None)
    where: Location | None = None
    if kind is None and not (where := files.find_by_own_name(path, kinds)):
        folders = [
            e for e in others if e.is_dir() and find_samples(files.find(path, "counts", e.name) or Location(e, ""))
        ]
        tables = [entry for entry in others if entry.is_file() and not _NO_MATRIX.search(entry.name)]
        if not (candidates := folders or sorted(tables, key=lambda entry: -entry.stat().st_size)):
            raise InputError(f"{path} holds no table that could be the matrix, only {some(entries) or 'other files'}")
        named[kinds[0]] = candidates[0].name
        # Files of about one size and one column of counts are one sample each.
        pattern = f"*{escape(candidates[0].suffix)}"
        if not folders and len(find_samples(Location(path, pattern, files=tuple(tables)))) > 1:
            named[kinds[0]], tables = pattern, []
        if len(tables) == 2 and not folders and SHEET not in named and not _is_named(path, settings, SHEET):
            named[SHEET] = candidates[1].name
    if where and where.path.name == named.get(SHEET):  # a series matrix is both
        del named[SHEET]
    return kind or kinds[0], named
