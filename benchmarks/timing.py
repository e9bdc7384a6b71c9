"""What the benchmarks share."""

import os
import subprocess
import sys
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


def commands(files: Sequence[Path], out: str, *options: str) -> list[Callable[[], object]]:
    """`fedomics simulate`, and the same study in pooled R with its usual stopping rules."""
    ours = [Path(sys.executable).with_name("fedomics"), "simulate", *files, "--out", f"{out}/ours", *options]
    theirs = [sys.executable, REFERENCE / "tools/pooled", *files, "--out", f"{out}/r", "--stock"]
    return [
        lambda command=command: subprocess.run(command, check=True, capture_output=True) for command in (ours, theirs)
    ]
