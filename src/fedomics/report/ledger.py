"""A site's ledgers, in words."""

from pathlib import Path

import pandas as pd

from fedomics.boundary.ledger import Ledger
from fedomics.boundary.releases import DECLARED
from fedomics.errors import FedomicsError
from fedomics.text import printable


def find_ledgers(place: Path) -> list[Path]:
    """In a site folder, those of its real runs, oldest first. In an output folder, those of that run."""
    if not place.is_dir():
        return [place]
    patterns = (".fedomics/runs/*/ledger.jsonl", "runs/*/ledger.jsonl", "sites/*/ledger.jsonl", "ledger.jsonl")
    if not (found := [path for pattern in patterns for path in place.glob(pattern)]):
        raise FedomicsError(f"{place} has no ledger. A site's folder gets one with its first `fedomics join`.")
    return sorted(found, key=lambda path: (path.stat().st_mtime, path))


def summarize(path: Path) -> str:
    """Raises if the ledger has been changed."""
    ledger = Ledger.read(path)
    about = ledger.heading
    lines = [
        f"{path}",
        f"Study {about.get('study')}, at site {about.get('site')}, among {', '.join(about.get('sites', []))}. "
        f"Precision {about.get('precision')}, masking {about.get('masking')}.",
        *([f"Begun {about['begun']}."] if "begun" in about else []),
        f"The chain of hashes is whole, and ends in {ledger.seal}."
        if about["format"] > 1
        else "It has format 1, without hashes, and cannot be verified.",
    ]
    if not ledger.entries:
        return "\n".join(map(printable, [*lines, "Nothing was released."]))
    entries = pd.DataFrame(ledger.entries)
    starts, rounds = entries["attempt"].nunique(), len(entries.drop_duplicates(["attempt", "round"]))
    size = (entries["values"] * entries["bits"]).sum() / 8e6
    lines.append(f"{rounds} rounds{f' over {starts} attempts' * (starts > 1)}, {size:,.1f} MB of masked sums:")
    for (step, name), rows in entries.groupby(["step", "release"], sort=False):
        count = int(rows["values"].sum())
        meaning = DECLARED[name].reveals if name in DECLARED else "Not declared in this version."
        lines.append(f"  {step or '(opening)'}: {name}, {count:,} number{'s' * (count != 1)}. {meaning}")
    return "\n".join(map(printable, lines))
