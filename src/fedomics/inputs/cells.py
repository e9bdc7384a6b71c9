"""Cells as people type them, turned into text and numbers."""

import unicodedata
from collections.abc import Collection

import numpy as np
import pandas as pd

from fedomics.stats.arrays import Bools

MISSING = ("", "na", "n/a", "#n/a", "nan", "null")

_SUMMARY_ROWS = (
    r"(__)?(no_feature|ambiguous|too_low_aqual|not_aligned|alignment_not_unique)"  # HTSeq
    r"|n_(unmapped|multimapping|nofeature|ambiguous)"  # STAR
    r"|(grand )?totals?|sum"
)


def as_text(cells: pd.Series | pd.Index) -> pd.Index:
    """Trimmed text, empty where missing. A whole number is written without decimals, as a sheet shows it."""
    text = pd.Index(cells)
    if not isinstance(text.dtype, pd.StringDtype) or text.hasnans:
        text = text.astype(str).where(~text.isna(), "")
    return without_point_zero(text) if cells.dtype.kind == "f" else text.str.strip()


def with_text_labels(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis(as_text(table.index), axis=0).set_axis(as_text(table.columns), axis=1)


def is_missing(text: pd.Index | pd.Series) -> Bools:
    return np.asarray(text.str.lower().isin(MISSING))


def folded(text: str) -> str:
    """The same for spellings that look alike: letter case, kinds of space, and accents as macOS stores them."""
    return unicodedata.normalize("NFKC", text).casefold()


def without_point_zero(text: pd.Index) -> pd.Index:
    """Programs write the codes 1 and 2 as 1.0 and 2.0 once their column has a gap."""
    return text.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)


def without_versions(ids: pd.Index) -> pd.Index:
    """Ensembl and RefSeq ids only: in a gene symbol such as AC002310.1 the suffix is part of the name."""
    return ids.str.replace(r"^(ENS[A-Z]*\d+|[NX][MRP]_\d+)\.\d+(_PAR_Y)?$", r"\1\2", regex=True)


def is_summary_row(ids: pd.Index) -> Bools:
    return np.asarray(ids.str.fullmatch(_SUMMARY_ROWS, case=False))


def with_ids(table: pd.DataFrame, data_columns: Collection[str]) -> pd.DataFrame:
    """The ids are the index or, where that only numbers the rows, the first column."""
    numbered = table.index.name is None and table.index.dtype.kind == "i"
    if numbered and table.shape[1] and str(table.columns[0]).casefold() not in map(str.casefold, data_columns):
        return table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0]), axis=0)
    return table
