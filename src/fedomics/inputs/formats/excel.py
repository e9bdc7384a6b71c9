"""Workbooks. A worksheet is handed on as text, so that it is read by the same rules as the file saved from it."""

import csv
import io
import re
import zipfile
from collections.abc import Collection
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from fedomics.errors import InputError, some
from fedomics.inputs import limits
from fedomics.inputs.formats.unpacking import UNPACKING_ERRORS
from fedomics.study.toml import suggest

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>(?!</)')
_GLIMPSE_ROWS = 100


def worksheet_as_text(path: Path, part: str | None, role: str, expected: Collection[str]) -> tuple[bytes, str]:
    """The worksheet `part`, the only one, the one named `role`, or the only one with an expected name; and its name."""
    try:
        if zipfile.is_zipfile(path):
            _check_extent(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            if part is not None and part not in book.sheet_names:
                raise InputError(f"there is no worksheet {part!r}. {suggest(part, book.sheet_names)}")
            shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            names = [part] if part else [s.name for s in book.sheets_metadata if (s.typ, s.visible) == shown]
            names = [name for name in names if name.strip().casefold() == role] or names
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except (CalamineError, RuntimeError, *UNPACKING_ERRORS) as error:
        raise InputError(f"this workbook cannot be read ({error}). Save it again, without a password.") from None

    names = [name for name, sheet in sheets.items() if sheet.height]
    if not names:
        raise InputError("the workbook is empty")
    if len(names) > 1:
        wanted = {name.casefold() for name in expected}
        glimpses = {name: sheets[name].to_python(nrows=_GLIMPSE_ROWS) for name in names}
        fitting = [n for n in names if any(_shown(cell).casefold() in wanted for row in glimpses[n] for cell in row)]
        if len(fitting) != 1:
            raise InputError(
                f"the worksheets {some(fitting or names)} could each be it. To choose, put "
                f'{role} = "{path.name}#{(fitting or names)[0]}" under [files] in site.toml.'
            )
        names = fitting
    text = io.StringIO()
    rows = sheets[names[0]].iter_rows(preserve_errors=True)
    csv.writer(text, delimiter="\t").writerows(map(_shown, row) for row in rows)
    return text.getvalue().encode(), names[0]


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    if isinstance(cell, CellError):  # must not pass for a missing value
        return cell.value
    return " ".join(str(cell).splitlines()).strip()


def _check_extent(path: Path) -> None:
    """The reader holds the whole rectangle of a sheet, so one stray cell in the far corner would exhaust memory."""
    with zipfile.ZipFile(path) as archive:
        limits.check_size(sum(member.file_size for member in archive.infolist()), path.stat().st_size)
        for name in (name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)):
            rows, columns, rest = 0, 0, b""
            with archive.open(name) as stream:
                while chunk := stream.read(1 << 22):
                    if cells := _FILLED_CELL.findall(rest + chunk):
                        letters, numbers = map(set, zip(*cells, strict=True))
                        rows = max(rows, *map(int, numbers))
                        columns = max(columns, *map(_column_number, letters))
                    limits.check_shape(rows, columns, limits.MOST_WORKSHEET_CELLS)
                    rest = chunk[-200:]


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
