"""Timing fedomics through the command line and the Python API."""

import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median
from threading import Thread
from typing import IO, NamedTuple

import fedomics
from benchmarks.speed.pooled import read

FEDOMICS = Path(sys.executable).with_name("fedomics")

WORTH_REPEATING = 3.0  # seconds


class Usage(NamedTuple):
    seconds: float
    processor_seconds: float
    peak_gb: float


class Command:
    """A running `fedomics`, whose output goes to a file."""

    def __init__(self, arguments: Iterable[object], log: IO[bytes]) -> None:
        self._start, self._peak = time.perf_counter(), 0
        self.process = subprocess.Popen([FEDOMICS, *map(str, arguments)], stdout=log, stderr=log)
        Thread(target=self._watch_memory, daemon=True).start()

    def finish(self) -> Usage:
        _, status, used = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        return Usage(time.perf_counter() - self._start, used.ru_utime + used.ru_stime, self._peak * 1024 / 1e9)

    def _watch_memory(self) -> None:
        """The peak that `wait4` gives includes this process's own."""
        with suppress(OSError):
            while found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text()):
                self._peak = int(found[1])
                time.sleep(0.05)


def run(*arguments: object) -> Usage:
    with tempfile.NamedTemporaryFile() as log:
        usage = (command := Command(arguments, log)).finish()
        if command.process.returncode:
            raise RuntimeError(Path(log.name).read_text())
    return usage


def by_command(study: Path, sites: list[Path], out: Path, repeats: int) -> Usage:
    """The median run of `fedomics simulate`."""
    runs: list[Usage] = []
    while len(runs) < repeats and not (runs and runs[-1].seconds > WORTH_REPEATING):
        shutil.rmtree(out, ignore_errors=True)
        runs.append(run("simulate", study, *sites, "--out", out))
    return sorted(runs)[(len(runs) - 1) // 2]


def by_api(study: Path, sites: list[Path], repeats: int) -> float:
    """From data frames to data frames, with the kernels loaded."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:  # which gives its memory back
        return process.submit(_time_api, study, sites, repeats).result()


def in_memory(sites: list[Path]) -> dict[str, fedomics.Site]:
    tables = ({path.name.split(".")[0]: read(path) for path in site.glob("*.tsv*")} for site in sites)
    return {site.name: fedomics.Site(**own) for site, own in zip(sites, tables, strict=True)}


def _time_api(study: Path, sites: list[Path], repeats: int) -> float:
    tables, times = in_memory(sites), []
    while len(times) <= repeats and not (times and times[-1] > WORTH_REPEATING):
        start = time.perf_counter()
        fedomics.simulate(study, tables)
        times.append(time.perf_counter() - start)
    return median(times[1:] or times)
