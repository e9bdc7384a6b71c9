"""A site's record of what it released: JSON lines, a heading and then one entry per release and round."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from fedomics.boundary.roster import Terms

FORMAT = 1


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
    heading: dict[str, object]
    entries: list[Entry] = field(default_factory=list)
    path: Path | None = None  # in a real run, where each entry is stored before its release is sent
    attempt: int = 1

    @classmethod
    def new(cls, site: str, study: str, terms: Terms, sites: list[str]) -> Self:
        precision, masking = "exact" if terms.exact else "protected", "compensator" if terms.compensated else "pairwise"
        about = {"site": site, "study": study, "study_digest": terms.study_digest, "precision": precision}
        return cls({"format": FORMAT, **about, "sites": sites, "masking": masking})

    @classmethod
    def read(cls, path: Path) -> Self:
        heading, *entries = map(json.loads, path.read_bytes().splitlines())
        return cls(heading, [Entry(**entry) for entry in entries], path)

    def record(self, entry: Entry) -> None:
        self.entries.append(entry)
        if self.path is not None:
            with self.path.open("ab") as file:
                file.write(_line(asdict(entry)).encode())
                file.flush()
                os.fsync(file.fileno())

    def text(self) -> str:
        return "".join(map(_line, [self.heading, *map(asdict, self.entries)]))


def _line(record: dict[str, object]) -> str:
    return json.dumps(record, ensure_ascii=False) + "\n"
