"""The output folder: written whole or not at all, and never over anything."""

import json
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias

from fedomics.errors import FedomicsError, some
from fedomics.storage import store

Content: TypeAlias = bytes | Iterable[bytes]  # a large file comes in pieces, and is never whole in memory

_EARLIER = "earlier"
_ALWAYS = ("sites", "report.html", "run.json", "reproduce.R")


def check_folder(out: Path, steps: Collection[str]) -> list[Path]:
    """Refuse a folder that cannot take these steps' results. Returns what an earlier run left in it."""
    try:
        existing = next(path for path in (out, *out.absolute().parents) if path.exists())
    except OSError as error:
        raise FedomicsError(f"cannot write to {out}: {error.strerror}") from None
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise FedomicsError(f"cannot write to {out}: {existing} is not a folder that you may write to")
    earlier = _earlier_run(out)
    if foreign := [name for name in (*steps, *_ALWAYS) if (out / name).exists() and out / name not in earlier]:
        raise FedomicsError(f"{out} already has {some(foreign)}, not from a fedomics run. Choose another folder.")
    return earlier


def write_folder(out: Path, files: Mapping[str, Content], tell: Callable[[str], object] | None = None) -> Path | None:
    """Returns where an earlier run was moved to, if there was one, and says so to `tell`."""
    names = top_names(files)
    earlier = check_folder(out, names)
    archive = next(path for number in count(1) if not (path := out / _EARLIER / str(number)).exists())
    moved: list[tuple[Path, Path]] = []
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=out) as staging:
            _write(Path(staging), files)
            if earlier:
                archive.mkdir(parents=True)
            moves = [(path, archive / path.name) for path in earlier] + [(Path(staging, n), out / n) for n in names]
            try:
                for source, target in moves:
                    source.rename(target)
                    moved.append((source, target))
            except BaseException:
                for source, target in reversed(moved):
                    target.rename(source)
                raise
    except OSError as error:
        raise FedomicsError(f"cannot write to {out}: {error.strerror}") from None
    if earlier and tell:
        tell(f"Moved the earlier run in that folder to {archive}")
    return archive if earlier else None


def write_private_folder(folder: Path, files: Mapping[str, Content]) -> None:
    """A new folder that its owner alone can read."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise FedomicsError(f"{folder} exists already. Choose another name.")
        folder.absolute().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder.absolute().parent) as staging:
            Path(staging, "folder").mkdir(0o700)
            _write(Path(staging, "folder"), files, mode=0o600)
            Path(staging, "folder").rename(folder)
    except OSError as error:
        raise FedomicsError(f"cannot write to {folder}: {error.strerror}") from None


def write_file(path: Path, content: bytes) -> None:
    if path.exists():
        raise FedomicsError(f"{path} exists already. Choose another name.")
    store(path, content, private=False)


def top_names(files: Iterable[str]) -> list[str]:
    """
    >>> top_names(["lrt/a.tsv", "lrt/b.tsv", "run.json"])
    ['lrt', 'run.json']
    """
    return list(dict.fromkeys(name.partition("/")[0] for name in files))


def pieces_of(content: Content) -> Iterable[bytes]:
    return [content] if isinstance(content, bytes) else content


def _write(folder: Path, files: Mapping[str, Content], mode: int = 0o666) -> None:
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode)
        with path.open("wb") as file:
            file.writelines(pieces_of(content))


def _earlier_run(out: Path) -> list[Path]:
    try:
        run = json.loads((out / "run.json").read_bytes())
        names = set(run.get("written") or _unlisted(run)) if "fedomics" in run["versions"] else set()
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return []
    return [path for path in out.iterdir() if path.name in names]


def _unlisted(run: Mapping[str, Any]) -> list[str]:
    """What a run wrote before run.json came to list it."""
    return [*run["steps"], *_ALWAYS, *["study.toml"] * (run["study"]["name"] == "fedRBE")]
