"""Time a study over the network, from the start of the last `join` until every party has ended.

    python benchmarks/network.py [--repeats N] [--job]

Needs the `test` extra and the reference data (FEDOMICS_REFERENCE). All parties share this machine. Prints Markdown.
`--job` instead times the same study from its submission to a stock FLARE server that is already running.
"""

import argparse
import asyncio
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from statistics import median
from threading import Thread

import numpy as np
import pandas as pd
from timing import REFERENCE

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from consortium import Consortium, free_port
from flare_system import FlareSystem, isolated

BRCA = REFERENCE / "studies/brca"
STUDY = tomllib.loads((BRCA / "lrt.toml").read_text())


def slow_link(port: int, target: int, round_trip: float, bits_per_second: float) -> None:
    """Relay each connection with this delay and, in each direction, this rate. It loses nothing."""

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        loop, free_at = asyncio.get_running_loop(), 0.0
        while data := await reader.read(1 << 16):
            free_at = max(free_at, loop.time()) + 8 * len(data) / bits_per_second
            loop.call_at(free_at + round_trip / 2, writer.write, data)
        loop.call_at(max(free_at, loop.time()) + round_trip, writer.close)

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(round_trip)  # TCP's handshake
        hub_reader, hub_writer = await asyncio.open_connection("127.0.0.1", target)
        await asyncio.gather(carry(reader, hub_writer), carry(hub_reader, writer), return_exceptions=True)

    async def serve() -> None:
        await (await asyncio.start_server(connect, "127.0.0.1", port)).serve_forever()

    Thread(target=asyncio.run, args=[serve()], daemon=True).start()


def brca_sites(folder: Path, number: int) -> list[Path]:
    sites = sorted((BRCA / "sites").iterdir())
    if number == len(sites):
        return sites
    counts, samples = (
        pd.concat([pd.read_csv(next(site.glob(f"{name}.*")), sep="\t", index_col=0) for site in sites], axis=axis)
        for name, axis in [("counts", 1), ("samples", 0)]
    )
    for name, own in samples.sort_values("condition").groupby(np.arange(len(samples)) % number):
        (folder / f"site{name}").mkdir(parents=True)
        own.to_csv(folder / f"site{name}/samples.tsv", sep="\t")
        counts[own.index].to_csv(folder / f"site{name}/counts.tsv", sep="\t")
    return sorted(folder.iterdir())


def by_commands(folder: Path, sites: int, masking: str, slow: bool) -> float:
    group = Consortium(folder, STUDY | {"masking": masking}, brca_sites(folder / "data", sites)).invite()
    try:
        port = free_port() if slow else group.port
        hub = group.coordinate("--listen", port).says("to join")
        if slow:
            slow_link(group.port, port, round_trip=0.05, bits_per_second=50e6)
        early = group.join_all(but=group.names[-1])
        hub.says(f"waiting for {group.names[-1]} to join")
        time.sleep(3)  # the early ones have finished loading
        start = time.perf_counter()
        for process in [group.join(group.names[-1]), hub, *early]:
            process.succeeds()
        seconds = time.perf_counter() - start
        group.assert_same_as_simulated()
        return seconds
    finally:
        group.close()


def as_job(folder: Path) -> float:
    group = Consortium(folder, STUDY, brca_sites(folder, 3))
    flare = FlareSystem(folder, group.names)
    try:
        group.start("job", "study.toml", "--sites", *group.names, "--out", "job").succeeds()
        for name in group.names:
            places = [group.site(name), "--out", group.out(name), "--workspace", flare.kits / name]
            group.start("approve", "job/app/config/plan.json", *places, "--yes").succeeds()
        start = time.perf_counter()
        flare.admin.submit_job(str(folder / "job"))
        while not all((group.out(name) / "run.json").exists() for name in group.names):
            time.sleep(0.05)
        return time.perf_counter() - start
    finally:
        flare.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--job", action="store_true")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job and not options.isolated:
        sys.exit(subprocess.run(isolated(sys.executable, *sys.argv, "--isolated")).returncode)

    def row(label: str, run, *arguments) -> None:
        times = []
        for _ in range(options.repeats):
            with tempfile.TemporaryDirectory() as folder:
                times.append(run(Path(folder), *arguments))
        print(f"| {label} | {median(times):.1f} |", flush=True)

    print("| brca | Seconds |\n|---|---|")
    if options.job:
        row("3 sites, as a job", as_job)
        return
    for sites, masking in [(3, "pairwise"), (3, "compensator"), (10, "pairwise")]:
        for slow in (False, True):
            row(
                f"{sites} sites, {masking}, {'50 ms and 50 Mbit/s' if slow else 'loopback'}",
                by_commands,
                sites,
                masking,
                slow,
            )


if __name__ == "__main__":
    main()
