"""Timing a study between processes, over TLS on loopback. All parties share this machine's cores."""

import asyncio
import json
import multiprocessing
import os
import shutil
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil

import fedomics
from benchmarks.speed.ours import Command, Usage, run
from fedomics.cli import main

_LOOPBACK = "127.0.0.1"
_PRELOADED = ["benchmarks.speed.network", "fedomics.network.party", "fedomics.transport.flare.direct", "numba"]


class Link(NamedTuple):
    round_trip: float  # seconds
    bits_per_second: float  # in each direction


class NetworkRun(NamedTuple):
    seconds: float  # from the start of the last `join` until every party has ended
    hub: Usage  # its processor time is counted from then too
    site: Usage  # the last
    details: dict[str, Any]  # run.json


def by_network(study: Path, sites: list[Path], folder: Path, link: Link | None = None) -> NetworkRun:
    """The early sites are forks of one process, so that a hundred of them fit in memory."""
    shutil.rmtree(folder, ignore_errors=True)
    forks, port, inner_port = multiprocessing.get_context("forkserver"), _free_port(), _free_port()
    forks.set_forkserver_preload(_PRELOADED)
    invitations = fedomics.invite(study, _LOOPBACK, port, [site.name for site in sites], folder / "hub")

    def joining(site: Path) -> list[str]:
        own = shutil.copytree(site, folder / site.name / "site", copy_function=shutil.copyfile)  # with no history
        own.chmod(0o700)
        return ["join", str(invitations[site.name]), str(own), "--out", str(own.with_name("out")), "--yes"]

    *early, last = map(joining, sites)
    listening = ["--listen", str(inner_port if link else port)]
    with ExitStack() as running:
        log = running.enter_context((folder / "hub.log").open("wb"))
        coordinating = Command(["coordinate", folder / "hub", "--out", folder / "out", *listening], log)
        hub = coordinating.process
        running.callback(hub.kill)
        if link:
            running.enter_context(_started(forks.Process(target=_relay, args=(port, inner_port, link))))
        others = [running.enter_context(_started(forks.Process(target=_join, args=[own]))) for own in early]
        while f"waiting for {sites[-1].name} to join" not in (said := Path(log.name).read_text()):
            if hub.poll() is not None or any(other.exitcode is not None for other in others):
                raise RuntimeError(said + "".join(path.read_text() for path in folder.glob("*/site.log")))
            time.sleep(0.2)
        time.sleep(2)  # the early sites load their kernels

        start, idle = time.perf_counter(), sum(psutil.Process(hub.pid).cpu_times()[:2])
        site, used = run(*last), coordinating.finish()
        for other in others:
            other.join()
        seconds = time.perf_counter() - start
    if hub.returncode or any(other.exitcode for other in others):
        raise RuntimeError(Path(log.name).read_text())
    used = used._replace(processor_seconds=used.processor_seconds - idle)
    return NetworkRun(seconds, used, site, json.loads((folder / "out/run.json").read_text()))


@contextmanager
def _started(process: Any) -> Iterator[Any]:
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as server:
        return server.getsockname()[1]


def _join(arguments: list[str]) -> None:
    with Path(arguments[2]).with_suffix(".log").open("w") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    sys.argv[1:] = arguments
    main()


def _relay(port: int, target: int, link: Link) -> None:
    """Delay and throttle each site's connection. Nothing is lost."""

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        loop, free_at = asyncio.get_running_loop(), 0.0
        while data := await reader.read(1 << 16):
            free_at = max(free_at, loop.time()) + 8 * len(data) / link.bits_per_second
            loop.call_at(free_at + link.round_trip / 2, writer.write, data)
        loop.call_at(max(free_at, loop.time()) + link.round_trip, writer.close)

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(link.round_trip)  # TCP's handshake
        try:
            hub_reader, hub_writer = await asyncio.open_connection(_LOOPBACK, target)
        except ConnectionError:  # the hub is not up yet
            return writer.close()
        await asyncio.gather(carry(reader, hub_writer), carry(hub_reader, writer), return_exceptions=True)
        return None

    async def serve() -> None:
        await (await asyncio.start_server(connect, _LOOPBACK, port)).serve_forever()

    asyncio.run(serve())
