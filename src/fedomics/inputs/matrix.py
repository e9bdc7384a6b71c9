"""The matrix: its samples joined to the sheet's by id, its features, and its values."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from fedomics.errors import InputError, some
from fedomics.inputs.cells import as_numbers, as_text
from fedomics.inputs.values import check_counts, check_intensities
from fedomics.stats.arrays import Floats
from fedomics.study.rules import InputRules

LONGEST_ID = 10_000

_SUMMARY_ROWS = (
    r"(__)?(no_feature|ambiguous|too_low_aqual|not_aligned|alignment_not_unique)"  # HTSeq
    r"|n_(unmapped|multimapping|nofeature|ambiguous)"  # STAR
    r"|(grand )?totals?|sum"
)
_NUMERIC_ANNOTATION = re.compile(r"chr|chromosome|start|end|strand|(gene_?)?length|width|entrez_?(gene_?)?(id)?", re.I)
_DATE = r"\d{1,2}[-. ](jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-\d+)?|\d{4}-\d\d-\d\d.*|\d+/\d+/\d+"


def check_matrix(
    table: pd.DataFrame, wanted: pd.Index, listed: Collection[str], rules: InputRules, notes: list[str]
) -> tuple[pd.Index, Floats]:
    """Feature ids, and values as [samples, features]. `listed` also holds the samples that are left out."""
    table = table.copy(deep=False)
    table.index, table.columns = as_text(table.index), as_text(table.columns)
    folded = {name.casefold() for name in listed}
    if folded.isdisjoint(map(str.casefold, table.columns.tolist())) and table.index.str.lower().isin(folded).any():
        notes.append("the samples are rows")
        table = table.T

    summaries = table.index.str.fullmatch(_SUMMARY_ROWS, case=False)
    if summaries.any():
        notes.append(f"left out the summary rows {some(table.index[summaries])}")
        table = table[~summaries]
    if (columns := _sample_columns(table, wanted, listed, notes)) != list(range(table.shape[1])):
        table = table.iloc[:, columns]
    if table.empty:
        raise InputError("there are no features")
    values = np.array(as_numbers(table).T, order="C", copy=True if rules.features.zeros == "missing" else None)
    if rules.takes == "counts":
        check_counts(values, table)
    else:
        check_intensities(values, table, rules.takes == "logs", rules.features)
    return _one_row_each(table.index, values, rules, notes)


def sample_names(table: pd.DataFrame) -> list[str]:
    return [str(name) for name, cells in table.items() if _looks_like_a_sample(str(name), cells)]


def _sample_columns(table: pd.DataFrame, wanted: pd.Index, listed: Collection[str], notes: list[str]) -> list[int]:
    exact = set(listed)
    by_case = {name.casefold(): name for name in listed}
    names = [name if name in exact else by_case.get(name.casefold(), name) for name in table.columns.tolist()]
    times, samples = Counter(names), wanted.tolist()
    if twice := [name for name in samples if times[name] > 1]:
        raise InputError(f"{some(twice)} heads several columns. Each sample needs its own id.")

    others = [index for index, name in enumerate(names) if name not in exact]
    unlisted = [names[i] for i in others if _looks_like_a_sample(names[i], table.iloc[:, i])]
    absent = [name for name in samples if name not in times]
    if absent or unlisted:
        raise InputError(_mismatch(absent, unlisted))
    if others:
        notes.append(f"left out the annotation columns {some(names[i] for i in others)}")
    position = {name: index for index, name in enumerate(names)}
    return [position[name] for name in samples]


def _looks_like_a_sample(name: str, cells: pd.Series) -> bool:
    if cells.dtype.kind in "iuf":
        return not _NUMERIC_ANNOTATION.fullmatch(name) and bool(cells.count())
    numbers = as_text(cells.dropna().head(100)).str.fullmatch(r"[-+0-9.,eE]+")
    return not _NUMERIC_ANNOTATION.fullmatch(name) and numbers.sum() > len(numbers) / 2


def _mismatch(absent: list[str], unlisted: list[str]) -> str:
    lines = ["the sample ids do not match the sheet's."]
    if absent:
        lines.append(f"  Only in the sheet: {some(absent)}.")
    if unlisted:
        lines.append(f"  Only in the matrix: {some(unlisted)}.")
    as_r_would = {re.sub(r"^(?=[\d_])", "X", re.sub(r"[^\w.]", ".", name)): name for name in absent}
    if rewritten := [name for name in unlisted if name in as_r_would]:
        lines.append(f"  R has probably rewritten {as_r_would[rewritten[0]]!r} as {rewritten[0]!r} (check.names).")
    lines.append("  Use the same ids in both, or list those to leave out under `exclude` in site.toml.")
    return "\n".join(lines)


def _one_row_each(ids: pd.Index, values: Floats, rules: InputRules, notes: list[str]) -> tuple[pd.Index, Floats]:
    lengths = ids.str.len()
    if lengths.min() == 0 or lengths.max() > LONGEST_ID:
        row = np.argmax((lengths == 0) | (lengths > LONGEST_ID)) + 1
        raise InputError(f"feature number {row} needs an id of 1 to {LONGEST_ID} characters, in the first column")
    if len(dates := ids[ids.str.fullmatch(_DATE, case=False)]):
        notes.append(f"the feature ids {some(dates)} look like gene symbols that a spreadsheet made into dates")
    ids, rule = without_versions(ids) if rules.features.strip_versions else ids, rules.features.duplicates
    if not ids.has_duplicates:
        return ids, values
    repeated = ids.duplicated()
    if rule == "stop":
        raise InputError(
            f"the feature {some(ids[repeated].unique())} is on several rows. Make the ids unique, or set "
            'duplicates = "sum" or "first" under [features] in the study.'
        )
    notes.append(f"merged the rows of {some(ids[repeated].unique())} (duplicates = {rule})")
    if rule == "first":
        return ids[~repeated], values.compress(~repeated, axis=1)
    if rules.takes == "logs":
        raise InputError(
            'logged values cannot be summed. Make the ids unique, or set duplicates = "first" in the study.'
        )
    merged = pd.DataFrame(values.T, ids).groupby(level=0, sort=False).sum(min_count=1)
    return merged.index, np.ascontiguousarray(merged.to_numpy().T)


def without_versions(ids: pd.Index) -> pd.Index:
    """Ensembl and RefSeq ids only: in a gene symbol such as AC002310.1 the suffix is part of the name."""
    return ids.str.replace(r"^(ENS[A-Z]*\d+|[NX][MRP]_\d+)\.\d+(_PAR_Y)?$", r"\1\2", regex=True)
