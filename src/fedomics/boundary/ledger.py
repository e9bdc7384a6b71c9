"""A site's record of what it released: JSON lines, a heading and then one entry per release and round."""

import json
from dataclasses import asdict, dataclass, field

FORMAT = 1


@dataclass(frozen=True)
class Entry:
    round: int
    step: str
    release: str
    values: int
    resolution: float
    bits: int  # per value on the wire


@dataclass
class Ledger:
    heading: dict[str, object]
    entries: list[Entry] = field(default_factory=list)

    def record(self, entry: Entry) -> None:
        self.entries.append(entry)

    def text(self) -> str:
        lines = [{"format": FORMAT, **self.heading}, *map(asdict, self.entries)]
        return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
