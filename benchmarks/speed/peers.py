"""Timing the pooled peers. Each reads the same files as fedomics, and writes its result."""

import json
import math
import re
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.speed.cases import LEARNING, Case
from benchmarks.speed.ours import WORTH_REPEATING

_SCRIPTS = Path(__file__).parent


class Timing(NamedTuple):
    peer: str
    command: float
    analysis: float  # from tables in memory
    finished: bool  # otherwise it was stopped, and both are lower bounds
    result: Path


@cache
def r_versions() -> list[str]:
    """Of edgeR, limma and sva."""
    script = 'for (name in c("edgeR", "limma", "sva")) cat(format(packageVersion(name)), "")'
    return subprocess.run(["Rscript", "-e", script], check=True, capture_output=True, text=True).stdout.split()


def peers_of(method: str) -> list[str]:
    if method in LEARNING:
        return ["scikit-learn"]
    if method == "edger-ql" and r_versions()[0] < "4":  # its glmQLFit is another method
        return ["edgePython"]
    return ["edgePython", "R"] if method.startswith("edger") else ["R"]


def time_peers(case: Case, sites: list[Path], scratch: Path, limit: float, repeats: int) -> list[Timing]:
    """Each is stopped after `limit` seconds of analysis, or once that has outlasted a whole rival."""
    timings = []
    for peer in peers_of(case.step["method"]):
        runs = [time_peer(peer, case, sites, scratch, limit)]
        while len(runs) < repeats and runs[-1].finished and runs[-1].command < WORTH_REPEATING:
            runs.append(time_peer(peer, case, sites, scratch, None))
        command, analysis = median(run.command for run in runs), median(run.analysis for run in runs)
        timings.append(runs[0]._replace(command=command, analysis=analysis))
        limit = min(limit, command) if runs[0].finished else limit
    return timings


def time_peer(peer: str, case: Case, sites: list[Path], scratch: Path, limit: float | None) -> Timing:
    marks, out = scratch / "marks", scratch / f"{peer}.tsv"
    marks.write_text("")
    job = {"step": case.step, "variables": case.study["variables"], "sites": list(map(_files, sites))}
    (scratch / "job.json").write_text(json.dumps(job | {"marks": str(marks), "out": str(out)}))
    program = ["Rscript", _SCRIPTS / "pooled.R"] if peer == "R" else [sys.executable, _SCRIPTS / "pooled.py"]

    def marked() -> dict[str, float]:
        return {name: float(at) for name, at in re.findall(r"(\w+) (\S+)\n", marks.read_text())}

    start, finished = time.time(), True
    with subprocess.Popen(
        [*program, scratch / "job.json"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        while True:
            try:
                complaints = process.communicate(timeout=0.5)[1]
                break
            except subprocess.TimeoutExpired:
                if limit and "end" not in (now := marked()) and time.time() > now.get("start", math.inf) + limit:
                    process.kill()
                    finished = False
    end, times = time.time(), marked()
    if finished and process.returncode:
        raise RuntimeError(f"{peer} failed: {complaints.decode()[-2000:]}")
    return Timing(peer, end - start, times.get("end", end) - times["start"], finished, out)


def _files(site: Path) -> dict[str, str]:
    files = {path.name.split(".")[0]: str(path) for path in site.glob("*.tsv*")}
    return {"name": site.name, "matrix": files.pop("counts", None) or files.pop("intensities"), **files}
