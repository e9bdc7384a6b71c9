"""The output folder: written whole or not at all, and never over anything."""

import json
import os
import tempfile
from collections.abc import Collection, Mapping
from itertools import count
from pathlib import Path

from fedomics.errors import FedomicsError, some
from fedomics.storage import store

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


def write_folder(out: Path, files: Mapping[str, bytes]) -> Path | None:
    """Returns where an earlier run was moved to, if there was one."""
    names = list(dict.fromkeys(Path(name).parts[0] for name in files))
    earlier = check_folder(out, names)
    archive = next(path for number in count(1) if not (path := out / _EARLIER / str(number)).exists())
    moved: list[tuple[Path, Path]] = []
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=out) as staging:
            for name, content in files.items():
                Path(staging, name).parent.mkdir(parents=True, exist_ok=True)
                Path(staging, name).write_bytes(content)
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
    return archive if earlier else None


def write_private_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """A new folder that its owner alone can read."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise FedomicsError(f"{folder} exists already. Choose another name.")
        folder.absolute().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder.absolute().parent) as staging:
            Path(staging, "folder").mkdir(0o700)
            for name, content in files.items():
                (path := Path(staging, "folder", name)).parent.mkdir(parents=True, exist_ok=True)
                path.touch(0o600)
                path.write_bytes(content)
            Path(staging, "folder").rename(folder)
    except OSError as error:
        raise FedomicsError(f"cannot write to {folder}: {error.strerror}") from None


def write_file(path: Path, content: bytes) -> None:
    if path.exists():
        raise FedomicsError(f"{path} exists already. Choose another name.")
    store(path, content, private=False)


def _earlier_run(out: Path) -> list[Path]:
    try:
        run = json.loads((out / "run.json").read_bytes())
        names = (
            {*run["steps"], *_ALWAYS, *["study.toml"] * (run["study"]["name"] == "fedRBE")}
            if "fedomics" in run["versions"]
            else set()
        )
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return [path for path in out.iterdir() if path.name in names]
