"""The names that users choose: checks on them, and how those of a named matrix are spelled."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

_UNSAFE_IN_FILE_NAMES = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^\.|\.$')


def check_file_name(name: str) -> str:
    if not name or len(name.encode()) > 200 or _UNSAFE_IN_FILE_NAMES.search(name):
        raise ValueError(
            f'{name!r} names a file, so it needs 1 to 200 bytes, no dot at either end, and none of / \\ : * ? " < > |'
        )
    return name


def check_distinct(names: Iterable[str], what: str, reserved: Iterable[str] = ()) -> None:
    """Letter case does not count: it is lost in some file systems and in many sample sheets."""
    seen: set[str] = set()
    for name in names:
        if name.casefold() in reserved:
            raise ValueError(f"the {what} name {name!r} is reserved. Choose another.")
        if name.casefold() in seen:
            raise ValueError(f"the {what} {name!r} appears twice. Each needs its own name.")
        seen.add(name.casefold())


def feature_prefix(matrix: str) -> str:
    """Where several matrices stand side by side, a feature is `MATRIX:ID`."""
    return matrix and f"{matrix}:"


def table_prefix(matrix: str) -> str:
    """A named matrix's tables are in a folder of its own."""
    return matrix and f"{matrix}/"


def any_case(*choices: str) -> BeforeValidator:
    spellings = {choice.casefold(): choice for choice in choices}

    def spelled(value: Any) -> str:
        if str(value).strip().casefold() not in spellings:
            raise ValueError(f"{value!r} is not available. The choices are: {', '.join(choices)}.")
        return spellings[str(value).strip().casefold()]

    return BeforeValidator(spelled, json_schema_input_type=Literal[choices])  # the web form lists these


FileName = Annotated[str, AfterValidator(check_file_name)]
