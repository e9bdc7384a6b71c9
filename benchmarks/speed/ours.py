"""Timing fedomics through the command line and the Python API."""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import pandas as pd

import fedomics

FEDOMICS = Path(sys.executable).with_name("fedomics")

WORTH_REPEATING = 3.0  # seconds


class Usage(NamedTuple):
    seconds: float
    processor_seconds: float
    peak_gb: float


def finish(process: subprocess.Popen[bytes], start: float) -> Usage:
    """Wait for a process that was started at that time."""
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(time.perf_counter() - start, used.ru_utime + used.ru_stime, peak / 1e9)


def run(*arguments: object) -> Usage:
    start = time.perf_counter()
    process = subprocess.Popen([FEDOMICS, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    with process.stdout as pipe:
        output = pipe.read().decode()
    usage = finish(process, start)
    if process.returncode:
        raise RuntimeError(output)
    return usage


def by_command(study: Path, sites: list[Path], out: Path, repeats: int) -> tuple[Usage, dict[str, Any]]:
    """The median run of `fedomics simulate`, and its run.json."""
    runs: list[Usage] = []
    while len(runs) < repeats and not (runs and runs[-1].seconds > WORTH_REPEATING):
        shutil.rmtree(out, ignore_errors=True)
        runs.append(run("simulate", study, *sites, "--out", out))
    return sorted(runs)[(len(runs) - 1) // 2], json.loads((out / "run.json").read_text())


def by_api(study: Path, sites: list[Path], repeats: int) -> float:
    """From data frames to data frames, with the kernels loaded."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:  # which gives its memory back
        return process.submit(_time_api, study, sites, repeats).result()


def in_memory(sites: list[Path]) -> dict[str, fedomics.Site]:
    def read(path: Path) -> pd.DataFrame:
        return pd.read_csv(path, sep="\t", engine="pyarrow", index_col=0).rename(index=str)

    return {site.name: fedomics.Site(**{p.name.split(".")[0]: read(p) for p in site.glob("*.tsv*")}) for site in sites}


def _time_api(study: Path, sites: list[Path], repeats: int) -> float:
    tables, times = in_memory(sites), []
    while len(times) <= repeats and not (times and times[-1] > WORTH_REPEATING):
        start = time.perf_counter()
        fedomics.simulate(study, tables)
        times.append(time.perf_counter() - start)
    return median(times[1:] or times)
