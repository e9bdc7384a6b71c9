"""The output folder: written whole or not at all, and never over anything."""

import json
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

from fedomics.errors import FedomicsError, some
from fedomics.storage import Content, write_files, writing

_EARLIER = "earlier"
_ALWAYS = ("sites", "report.html", "run.json", "reproduce.R")


def check_folder(out: Path, steps: Collection[str]) -> list[Path]:
    """Refuse a folder that cannot take these steps' results. Returns what an earlier run left in it."""
    with writing(out):
        existing = next(path for path in (out, *out.absolute().parents) if path.exists())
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
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=out) as staging:
            write_files(Path(staging), files)
            if earlier:
                archive.mkdir(parents=True)
            aside = [(path, archive / path.name) for path in earlier]
            _move_all_or_none([*aside, *((Path(staging, name), out / name) for name in names)])
    if earlier and tell:
        tell(f"Moved the earlier run in that folder to {archive}")
    return archive if earlier else None


def top_names(files: Iterable[str]) -> list[str]:
    """
    >>> top_names(["lrt/a.tsv", "lrt/b.tsv", "run.json"])
    ['lrt', 'run.json']
    """
    return list(dict.fromkeys(name.partition("/")[0] for name in files))


def _move_all_or_none(moves: Iterable[tuple[Path, Path]]) -> None:
    with ExitStack() as undo:
        for source, target in moves:
            source.rename(target)
            undo.callback(target.rename, source)
        undo.pop_all()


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
