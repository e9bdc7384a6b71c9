"""Cells as people type them, turned into text and numbers."""

import numpy as np
import pandas as pd

from fedomics.errors import InputError
from fedomics.stats.arrays import Floats

MISSING = ("", "na", "n/a", "#n/a", "nan", "null")


def as_text(cells: pd.Series | pd.Index) -> pd.Index:
    """Trimmed text, empty where missing. A whole number is written without decimals, as a sheet shows it."""
    text = pd.Index(cells)
    if not isinstance(text.dtype, pd.StringDtype) or text.hasnans:
        text = text.astype(str).where(~text.isna(), "")
    return text.str.removesuffix(".0") if cells.dtype.kind == "f" else text.str.strip()


def as_numbers(table: pd.DataFrame) -> Floats:
    """[rows, columns], NaN where missing. Errors name the row and the column."""
    is_number = np.array([dtype.kind in "iuf" for dtype in table.dtypes], bool)
    if is_number.all():
        return table.to_numpy(float, na_value=np.nan)
    numbers = np.empty(table.shape)
    numbers[:, is_number] = table.iloc[:, is_number].to_numpy(float, na_value=np.nan)
    worded = table.iloc[:, ~is_number]
    text = as_text(pd.concat([column.astype(str).where(column.notna(), "") for _, column in worded.items()]))

    def refuse(where: np.ndarray, why: str) -> InputError:
        column, row = divmod(int(where.argmax()), len(table))
        return InputError(f"row {table.index[row]!r}, column {worded.columns[column]!r}: {text[where][0][:40]!r} {why}")

    commas = text.str.contains(",", regex=False)
    if commas.any() and text[commas].str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+").all():
        raise refuse(
            commas, "may have a decimal comma or a thousands comma. Use decimal points, and no thousands marks."
        )
    if commas.any() and text.str.contains(".", regex=False).any():
        raise refuse(commas, "has a comma, and other cells have dots. Use one decimal mark and no thousands marks.")

    missing = text.str.lower().isin(MISSING)
    plain = text.str.replace(",", ".")
    readable = plain.str.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
    if not (readable | missing).all():
        raise refuse(~readable & ~missing, "is not a number. Write plain digits, without units or thousands marks.")
    numbers[:, ~is_number] = plain.where(readable, "nan").astype(float).to_numpy().reshape(worded.shape[::-1]).T
    return numbers
