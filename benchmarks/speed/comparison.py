"""Each case through each interface, beside its fastest pooled peer."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.speed.cases import LEARNING, Case
from benchmarks.speed.network import by_network
from benchmarks.speed.ours import by_api, by_command
from benchmarks.speed.peers import Timing, time_peers
from benchmarks.speed.pooled import read
from benchmarks.timing import row, table

_LEAST_PATIENCE = 15.0  # seconds for a peer, or ...
_PATIENCE = 5  # ... this many times ours
_LEAST_CORRELATION = 0.99  # the peers keep edgeR's own TMM reference, which moves the results a little


def compare(cases: Iterable[Case], scratch: Path, seed: int, repeats: int) -> None:
    table("Cohort", "Method", "Peer", "API", "Peer", "Ratio", "Command", "Peer", "Ratio", "Network", "Ratio")
    for case in cases:
        study, sites = case.write(scratch, seed)
        command, api = by_command(study, sites, scratch / "out", repeats).seconds, by_api(study, sites, repeats)
        peers = time_peers(case, sites, scratch, max(_LEAST_PATIENCE, _PATIENCE * command), repeats)
        for peer in peers:
            if peer.finished and case.step["method"] not in LEARNING:
                check_same_answer(case, sites, scratch / "out", peer)

        stopped = " and ".join(peer.peer for peer in peers)
        warm, whole = min(peers, key=lambda peer: peer.analysis), min(peers, key=lambda peer: peer.command)
        network = ["", ""]
        if case.is_networked:
            seconds = by_network(study, sites, scratch / "network").seconds
            network = [seconds, _beside(seconds, whole.command, whole)[-1]]
        names = ", ".join(dict.fromkeys(peer.peer if peer.finished else stopped for peer in (warm, whole)))
        cells = *_beside(api, warm.analysis, warm), *_beside(command, whole.command, whole)
        row(case.label, case.step["method"], names, *cells, *network)


def _beside(ours: float, theirs: float, peer: Timing) -> tuple[float, str, str]:
    bound = "" if peer.finished else "> "
    return ours, f"{bound}{theirs:.3g}", f"{bound}{theirs / ours:.1f}x"


def check_same_answer(case: Case, sites: list[Path], out: Path, peer: Timing) -> None:
    """That both did the same job. The tests hold the results to far closer limits."""
    theirs, step = read(peer.result), case.step
    if "tests" in step:
        (test,) = step["tests"]
        ours, theirs = (
            table[["logFC"]].assign(log_p=np.log(table.filter(["PValue", "P.Value"]).squeeze() + 1e-300))
            for table in (read(out / step["name"] / f"{test}.tsv"), theirs)
        )
    else:
        ours = read(out / "sites" / sites[0].name / step["name"] / "corrected.tsv").iloc[:, :3]
        before = read(next(sites[0].glob("intensities.*")))
        ours, theirs = (table[ours.columns] - before.reindex(table.index)[ours.columns] for table in (ours, theirs))
    shared = ours.index.intersection(theirs.index)
    correlation = ours.loc[shared].corrwith(theirs.loc[shared]).min(skipna=False)
    if len(shared) < 0.9 * len(theirs) or not correlation > _LEAST_CORRELATION:
        raise RuntimeError(f"{case.name}: {len(shared)} of {peer.peer}'s {len(theirs)} features, r = {correlation:.3f}")
