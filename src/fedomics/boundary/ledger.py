"""A site's record of what it released: JSON lines, a heading and then one entry per release and round.

Each line ends with a hash of itself and of the line before, so a changed or missing line shows, unless it is the last.
"""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from fedomics.boundary.releases import DECLARED
from fedomics.boundary.roster import Terms
from fedomics.errors import FedomicsError

FORMAT = 2


@dataclass(frozen=True)
class Entry:
    round: int
    step: str
    release: str
    values: int
    resolution: float
    bits: int  # per value on the wire
    attempt: int = 1  # a run starts again, with new masks, after a party restarts


@dataclass
class Ledger:
    heading: dict[str, Any]
    entries: list[Entry] = field(default_factory=list)
    path: Path | None = None  # in a real run, where each entry is stored before its release is sent
    attempt: int = 1
    _chain: list[tuple[str, str]] = field(default_factory=list, repr=False, compare=False)  # each hash and line

    @classmethod
    def new(cls, site: str, study: str, terms: Terms, sites: list[str]) -> Self:
        precision, masking = "exact" if terms.exact else "protected", "compensator" if terms.compensated else "pairwise"
        about = {"site": site, "study": study, "study_digest": terms.study_digest, "precision": precision}
        return cls({"format": FORMAT, **about, "sites": sites, "masking": masking})

    @classmethod
    def read(cls, path: Path, torn: bool = False) -> Self:
        """Verifies the chain; format 1 has none. A last line that is `torn` is left out: its release was not sent."""
        number = 1
        try:
            records: list[Any] = []
            previous = ""
            for number, line in enumerate(path.read_bytes().splitlines(keepends=True), start=1):
                if torn and not line.endswith(b"\n"):
                    break
                record = dict(json.loads(line))
                stated = record.pop("hash", None)
                records.append(Entry(**record) if records else record)
                if records[0]["format"] > FORMAT:
                    raise FedomicsError(f"{path} was written by a newer fedomics")
                previous = _link(previous, record)
                if stated != (previous if records[0]["format"] > 1 else None):
                    raise FedomicsError(f"{path} has been changed, at line {number} or just before it")
            return cls(records[0], records[1:], path)
        except OSError as error:
            raise FedomicsError(f"{path}: {error.strerror}") from None
        except (ValueError, KeyError, TypeError, IndexError, RecursionError):
            raise FedomicsError(f"{path} is not a ledger, or is damaged at line {number}") from None

    def record(self, entry: Entry) -> None:
        self.entries.append(entry)
        if self.path is not None:
            with self.path.open("ab") as file:
                file.write(self._chained()[-1][1].encode())
                file.flush()
                os.fsync(file.fileno())

    @property
    def has_released(self) -> bool:
        """Whether anything that depends on expression has left."""
        return any(e.release not in DECLARED or DECLARED[e.release].uses_expression for e in self.entries)

    @property
    def seal(self) -> str:
        """The last hash. Kept elsewhere, it shows a ledger that was cut short or written anew."""
        return self._chained()[-1][0]

    def text(self) -> str:
        return "".join(line for _, line in self._chained())

    def _chained(self) -> list[tuple[str, str]]:
        for at in range(len(self._chain), len(self.entries) + 1):
            record = vars(self.entries[at - 1]) if at else self.heading
            link = _link(self._chain[-1][0] if at else "", record)
            self._chain.append((link, json.dumps(record | {"hash": link}, ensure_ascii=False) + "\n"))
        return self._chain


def _link(previous: str, record: dict[str, Any]) -> str:
    return hashlib.sha256((previous + json.dumps(record, sort_keys=True)).encode()).hexdigest()
