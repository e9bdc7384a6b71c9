"""The folder in which the page keeps everything, so that neither a reload nor a restart loses any of it."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from threading import Lock

from flask import abort, current_app
from werkzeug.datastructures import FileStorage

from fedomics.errors import FedomicsError
from fedomics.storage import load_keys, reading, store_keys
from fedomics.study.names import check_distinct, check_file_name
from fedomics.web.job import Job

FORMAT = 1


class Workspace:
    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise FedomicsError(f"cannot write to {folder}: {error.strerror}. Choose another with --folder.") from None
        self.folder = folder.resolve()
        self.jobs: dict[Path, Job] = {}  # by the run's folder
        self.lock = Lock()

    def run(self, role: str, number: int) -> Path:
        if not (folder := self.folder / role / str(number)).is_dir():
            abort(404)
        return folder

    def runs(self, role: str) -> list[Path]:
        """The newest first."""
        numbered = (path for path in self.folder.glob(f"{role}/*") if path.name.isdecimal())
        return sorted(numbered, key=lambda path: -int(path.name))

    def is_busy(self, run: Path) -> bool:
        return run in self.jobs and self.jobs[run].state == "running"

    def start(self, run: Path, work: Callable[[Job], object]) -> None:
        """A second click starts nothing."""
        with self.lock:
            if not self.is_busy(run):
                self.jobs[run] = Job(work)


def workspace() -> Workspace:
    return current_app.extensions["workspace"]


@contextmanager
def new_folder(parent: Path) -> Iterator[Path]:
    """The next number, which is given back if the block fails."""
    parent.mkdir(0o700, parents=True, exist_ok=True)
    with workspace().lock:
        folder = next(path for number in count(1) if not (path := parent / str(number)).exists())
        folder.mkdir(0o700)
    try:
        yield folder
    except BaseException:
        shutil.rmtree(folder)
        raise


def typed_folder(text: str) -> Path:
    """Windows copies a path with quotes around it."""
    if not (text := text.strip().strip('"')):
        raise FedomicsError("Type a folder's path first.")
    return Path(os.path.expanduser(text)).resolve()  # noqa: PTH111 (Path fails on an unknown user)


def save_uploads(uploads: list[FileStorage], folder: Path) -> list[Path]:
    if not any(uploads):
        raise FedomicsError("Choose a file first.")
    try:
        names = [check_file_name(upload.filename or "") for upload in uploads]
        check_distinct(names, "file")
    except ValueError as error:
        raise FedomicsError(str(error)) from None
    for upload, name in zip(uploads, names, strict=True):
        upload.save(folder / name)
    return [folder / name for name in names]


def remember(path: Path, fields: dict[str, str]) -> None:
    store_keys(path, FORMAT, {"fields": fields})


def recall(path: Path) -> dict[str, str]:
    with reading(path, "Delete it."):
        return dict(load_keys(path, FORMAT)["fields"]) if path.exists() else {}
