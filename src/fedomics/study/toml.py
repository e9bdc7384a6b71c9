"""Reading a TOML file into a checked model, with errors in the user's terms."""

import difflib
import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from fedomics.errors import FedomicsError


class Table(BaseModel):
    """A TOML table. A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggest(str(key), cls.model_fields)}")
        return table

    @classmethod
    def checked(cls, table: Mapping[str, Any], source: str, error: type[FedomicsError]) -> Self:
        try:
            return cls.model_validate(table)
        except ValidationError as invalid:
            problems = [f"{source}: {_describe(problem)}" for problem in invalid.errors()[:20]]
            raise error("\n".join(problems)) from None

    @classmethod
    def read(cls, path: Path, error: type[FedomicsError]) -> Self:
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as problem:
            raise error(f"{path}: {problem.strerror}") from None
        except UnicodeDecodeError:
            raise error(f"{path.name}: this is not UTF-8 text. Save it as UTF-8.") from None
        except tomllib.TOMLDecodeError as problem:
            hint = " Text needs straight quotes." if "Invalid value" in str(problem) else ""
            raise error(f"{path.name}: this is not valid TOML: {problem}.{hint}") from None
        return cls.checked(table, path.name, error)


def nearest(word: str, choices: Iterable[str]) -> str | None:
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.6)
    return by_folded[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """
    >>> suggest("formla", ["name", "formula"])
    "Did you mean 'formula'?"
    """
    listed = list(choices)
    match = nearest(word, listed)
    return f"Did you mean {match!r}?" if match else f"The choices are: {', '.join(listed[:20]) or 'none'}."


def quoted(text: str) -> str:
    """As a TOML string."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def key(text: str) -> str:
    """As a TOML key, in quotes only where it needs them."""
    return text if re.fullmatch(r"[A-Za-z0-9_-]+", text) else quoted(text)


def _describe(problem: Mapping[str, Any]) -> str:
    place = "".join(f" {key + 1}" if isinstance(key, int) else f".{key}" for key in problem["loc"]).lstrip(".")
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        message = "this key is required"
    elif problem["type"] in ("model_type", "dict_type"):
        message = "this should be a table of keys and values"
    elif problem["type"] in ("list_type", "tuple_type"):
        message = "this should be a list" + (". Start each step with [[steps]]" if place == "steps" else "")
    return f"{place}: {message}" if place else message
