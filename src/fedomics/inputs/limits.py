"""How large a table may be. All are well above real studies; they turn a wrong or broken file into a quick refusal."""

from fedomics.errors import InputError

MOST_ROWS = 5_000_000
MOST_COLUMNS = 250_000
MOST_CELLS = 1_000_000_000
MOST_WORKSHEET_CELLS = 50_000_000
LONGEST_CELL = 1_000_000
LONGEST_LINE = 16 * 2**20
LARGEST_FILE = 16 * 2**30
MOST_PACKING = 200  # unpacked over packed bytes, once more than SMALL_FILE are unpacked
SMALL_FILE = 256 * 2**20

_ADVICE = "Check that it is the right file, and leave out what the study does not use."


def over_limit(what: str, limit: int) -> InputError:
    return InputError(f"this is above the limit of {limit:,} {what}. {_ADVICE}")


def check_shape(rows: int, columns: int, most_cells: int | None = None) -> None:
    sizes = {"rows": (rows, MOST_ROWS), "columns": (columns, MOST_COLUMNS)}
    for what, (size, limit) in (sizes | {"cells": (rows * columns, most_cells or MOST_CELLS)}).items():
        if size > limit:
            raise over_limit(what, limit)


def check_size(unpacked: int, packed: int) -> None:
    if unpacked > LARGEST_FILE:
        raise over_limit("bytes, unpacked", LARGEST_FILE)
    if unpacked > max(SMALL_FILE, MOST_PACKING * packed):
        raise InputError(
            f"this unpacks to over {MOST_PACKING} times its size, the limit. If it is the right file, unpack it."
        )
