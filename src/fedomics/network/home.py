"""`.fedomics/` in a site's folder: its identity, and what it has done in each run. No masking key is ever stored."""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from fedomics.boundary.history import Participation
from fedomics.boundary.identity import Identity
from fedomics.boundary.ledger import Ledger
from fedomics.errors import FedomicsError
from fedomics.storage import load_keys, reading, store, store_keys

FORMAT = 1


@dataclass
class Record:
    """What must stay the same when a run starts again."""

    attempts: int = 0
    data: str = ""  # a digest of the samples that took part
    safety_code: str = ""
    compared: bool = False  # whether that code was confirmed, or every member was pinned


class _StoredStudies(Sequence[Participation]):
    """Each is read when it is wanted: that of a biobank takes a hundred megabytes."""

    def __init__(self, studies: list[tuple[Path, bool]]) -> None:
        self._studies = studies

    def __len__(self) -> int:
        return len(self._studies)

    def __getitem__(self, at: int) -> Participation:  # type: ignore[override]
        path, released = self._studies[at]
        with reading(path):
            return Participation.model_validate(load_keys(path, FORMAT) | {"released": released})


class Home:
    def __init__(self, site_folder: Path) -> None:
        if not site_folder.is_dir():
            raise FedomicsError(f"{site_folder} is not a folder. Give the folder with the matrix and the sample sheet.")
        self.folder = site_folder / ".fedomics"

    def identity(self) -> Identity:
        """Made on first use."""
        path = self.folder / "identity.json"
        if not path.exists():
            with self._locked(self.folder, wait=True):
                if not path.exists():
                    store_keys(path, FORMAT, {"ed25519": Identity().secret.hex()})
        with reading(path):
            return Identity(bytes.fromhex(load_keys(path, FORMAT)["ed25519"]))

    def history(self, own_run: Path | None = None) -> Sequence[Participation]:
        """The studies that have sent sums, and others than `own_run` that are waiting to. Oldest first."""
        studies = []
        for path in sorted(self.folder.glob("runs/*/study.json"), key=lambda path: path.stat().st_mtime):
            released = Ledger.read(path.with_name("ledger.jsonl"), torn=True).has_released
            if released or (path.parent != own_run and _is_running(path.parent)):
                studies.append((path, released))
        return _StoredStudies(studies)

    @contextmanager
    def run(self, digest: str) -> Iterator["RunFolder"]:
        folder = self.folder / "runs" / digest[:16]
        with self._locked(folder, wait=False):
            yield RunFolder(self, folder)

    @contextmanager
    def _locked(self, folder: Path, wait: bool) -> Iterator[None]:
        try:
            self.folder.mkdir(0o700, exist_ok=True)
            folder.mkdir(parents=True, exist_ok=True)
            lock = (folder / "lock").open("w")
        except OSError as error:
            raise FedomicsError(
                f"cannot keep this site's identity in {self.folder}: {error.strerror}. Use a folder that you may write "
                "to. Its site.toml can name data files elsewhere."
            ) from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                raise FedomicsError(f"another process is taking part in this run from {self.folder.parent}") from None
            yield


class RunFolder:
    def __init__(self, home: Home, folder: Path) -> None:
        self.home, self.folder, self._record_path = home, folder, folder / "record.json"
        with reading(self._record_path):
            self.record = Record(**load_keys(self._record_path, FORMAT)) if self._record_path.exists() else Record()

    def save(self) -> None:
        store_keys(self._record_path, FORMAT, asdict(self.record))

    def note(self, own: Participation) -> None:
        store(self.folder / "study.json", own.model_dump_json().encode())

    def ledger(self, new: Ledger) -> Ledger:
        """With the entries of earlier attempts."""
        path = self.folder / "ledger.jsonl"
        if path.exists():
            ledger = Ledger.read(path, torn=True)
        else:
            begun = datetime.now(UTC).isoformat(timespec="seconds")
            ledger = Ledger(new.heading | {"begun": begun}, path=path)
        store(path, ledger.text().encode())  # without a torn line
        return ledger


def _is_running(folder: Path) -> bool:
    with reading(folder / "lock"), (folder / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
