"""Single files that are written whole or not at all, and the versioned JSON that several of them hold."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedomics.errors import FedomicsError


def store(path: Path, content: bytes, private: bool = True) -> None:
    """Replaces any file there. A `private` one is for its owner alone."""
    try:
        path.parent.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as staging:
            (draft := Path(staging, "file")).touch(0o600 if private else 0o666)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise FedomicsError(f"cannot write to {path}: {error.strerror}") from None


def store_keys(path: Path, version: int, keys: dict[str, Any]) -> None:
    store(path, json.dumps({"format": version, **keys}, indent=2).encode() + b"\n")


def load_keys(path: Path, version: int) -> dict[str, Any]:
    """Call it, and check what it gives, under `reading`."""
    keys = dict(json.loads(path.read_bytes()))
    if keys.pop("format") != version:
        raise FedomicsError(f"{path} was written by a newer fedomics")
    return keys


@contextmanager
def reading(path: Path, remedy: str = "Restore it from a backup.") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FedomicsError(f"{path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise FedomicsError(f"{path} is damaged. {remedy}") from None
