"""Files that are written whole or not at all, and the versioned JSON that several of them hold."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from fedomics.errors import FedomicsError

Content: TypeAlias = bytes | Iterable[bytes]  # a large file comes in pieces, and is never whole in memory


def store(path: Path, content: bytes, private: bool = True) -> None:
    """Replaces any file there. A `private` one is for its owner alone."""
    with writing(path):
        path.parent.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as staging:
            (draft := Path(staging, "file")).touch(0o600 if private else 0o666)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)


def write_file(path: Path, content: bytes) -> None:
    check_new(path)
    store(path, content, private=False)


def check_new(path: Path) -> None:
    if path.exists():
        raise FedomicsError(f"{path} exists already. Choose another name.")


def write_private_folder(folder: Path, files: Mapping[str, Content]) -> None:
    """A new folder that its owner alone can read."""
    with writing(folder):
        if not folder.is_dir() or any(folder.iterdir()):
            check_new(folder)
        folder.absolute().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder.absolute().parent) as staging:
            (draft := Path(staging, "folder")).mkdir(0o700)
            write_files(draft, files, mode=0o600)
            draft.rename(folder)


def write_files(folder: Path, files: Mapping[str, Content], mode: int = 0o666) -> None:
    """One by one, so `folder` should be a draft."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode)
        with path.open("wb") as file:
            file.writelines(pieces_of(content))


def pieces_of(content: Content) -> Iterable[bytes]:
    return [content] if isinstance(content, bytes) else content


def store_keys(path: Path, version: int, keys: dict[str, Any]) -> None:
    store(path, json.dumps({"format": version, **keys}, indent=2).encode() + b"\n")


def load_keys(path: Path, version: int) -> dict[str, Any]:
    """Call it, and check what it gives, under `reading`."""
    keys = dict(json.loads(path.read_bytes()))
    if keys.pop("format") != version:
        raise FedomicsError(f"{path} was written by a newer fedomics")
    return keys


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FedomicsError(f"cannot write to {path}: {error.strerror}") from None


@contextmanager
def reading(path: Path, remedy: str = "Restore it from a backup.") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FedomicsError(f"{path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise FedomicsError(f"{path} is damaged. {remedy}") from None
