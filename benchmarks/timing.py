"""What the benchmarks share."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

REFERENCE = Path(os.environ.get("FEDOMICS_REFERENCE", Path(__file__).parents[2] / "shared"))


def seconds(rivals: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """Each rival's median. They take turns, so that a slow spell of the machine hits all alike."""
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(repeats):
        for rival, own in zip(rivals, times, strict=True):
            start = time.perf_counter()
            rival()
            own.append(time.perf_counter() - start)
    return [median(own) for own in times]


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|---" * len(headings) + "|")


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
