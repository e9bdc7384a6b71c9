"""How `edger-lrt` grows with the samples and the sites, and what it takes on slow links."""

from pathlib import Path
from statistics import median

from benchmarks.speed.cases import simulated
from benchmarks.speed.cohorts import Shape
from benchmarks.speed.comparison import check_same_answer
from benchmarks.speed.network import Link, NetworkRun, by_network
from benchmarks.speed.ours import by_command, run
from benchmarks.speed.peers import time_peer
from benchmarks.timing import row, table

_SLOW = Link(round_trip=0.05, bits_per_second=50e6)


def biobank(scratch: Path, seed: int, repeats: int) -> None:
    """Against pooled R, which is left to finish."""
    case = simulated("edger-lrt", Shape(2000), "2,000 samples")
    study, sites = case.write(scratch, seed)
    ours = sorted(by_command(study, sites, scratch / "out", 1) for _ in range(repeats))[(repeats - 1) // 2]
    theirs = time_peer("R", case, sites, scratch, None)
    check_same_answer(case, sites, scratch / "out", theirs)
    table("Command", "Peak GB", "Pooled edgeR", "Ratio")
    row(ours.seconds, ours.peak_gb, theirs.command, f"{theirs.command / ours.seconds:.1f}x")


def samples(scratch: Path, seed: int, repeats: int) -> None:
    table("Samples", "Command", "Peak GB", "Seconds per 1,000", "GB per 1,000")
    for size in (2000, 5000, 10_000, 20_000):
        study, sites = simulated("edger-lrt", Shape(size), f"{size:,} samples").write(scratch, seed)
        used = by_command(study, sites, scratch / "out", repeats)
        row(f"{size:,}", used.seconds, used.peak_gb, used.seconds / size * 1000, used.peak_gb / size * 1000)


def sites(scratch: Path, seed: int, repeats: int) -> None:
    """2,000 samples between processes."""
    costs = "Rounds", "MB up", "MB down", "Hub's CPU", "Site's CPU"
    table("Sites", "Hub's peak GB", *costs, "Loopback", "Slow links", "Model")
    for number in (5, 30, 100):
        study, folders = simulated("edger-lrt", Shape(2000, sites=number), f"{number} sites").write(scratch, seed)
        fast, slow = (by_network(study, folders, scratch / "network", link) for link in (None, _SLOW))
        rounds, up, down = _traffic(fast)
        hub, site = fast.hub.processor_seconds, fast.site.processor_seconds
        model = hub + site + rounds * _SLOW.round_trip + 8e6 * (up + down) / _SLOW.bits_per_second
        row(number, fast.hub.peak_gb, rounds, up, down, hub, site, fast.seconds, slow.seconds, model)


def start(scratch: Path, seed: int, repeats: int) -> None:
    table("Command", "Seconds")
    row("`fedomics --help`", median(run("--help").seconds for _ in range(3 * repeats)))


def _traffic(found: NetworkRun) -> tuple[int, float, float]:
    """The rounds, and the most megabytes that a site sent and received."""
    details = found.details
    return details["rounds"], *(max(details[key].values()) / 1e6 for key in ("bytes_sent", "bytes_received"))
