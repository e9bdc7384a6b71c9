"""All parties on one machine, each in its own thread, joined only by links that carry bytes."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from threading import Semaphore
from typing import TypeVar

from fedomics.boundary import wire
from fedomics.boundary.compensator import compensate
from fedomics.boundary.gate import Gate
from fedomics.boundary.hub import Hub
from fedomics.boundary.ledger import Ledger
from fedomics.boundary.roster import COMPENSATOR, Trust
from fedomics.boundary.traffic import Traffic
from fedomics.errors import FedomicsError, StoppedError, StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.site import Checked
from fedomics.run import Findings, take_part, terms_of
from fedomics.stats.blas import one_blas_thread
from fedomics.stats.threads import WORKERS
from fedomics.study.schema import Study
from fedomics.transport import memory

Answer = TypeVar("Answer")

SMALL_JOB = 1_000_000  # cells

_SMALL_TABLE = 5000
_MOST_MESSAGES = 5


@dataclass(frozen=True)
class SiteRun:
    findings: Findings
    ledger: Ledger


@dataclass(frozen=True)
class Run:
    hub: Findings
    sites: dict[str, SiteRun]
    traffic: Traffic


def run_together(
    study: Study, sites: Mapping[str, Checked], report: Callable[[str, int], None], make_hub: Callable[..., Hub] = Hub
) -> Run:
    terms = terms_of(study)
    names = sorted([*sites, *[COMPENSATOR] * terms.compensated])
    # On small tables the parties run mostly Python, and would lose more fighting for the GIL than they gain.
    small = sum(len(site.cohort.features) for site in sites.values()) < _SMALL_TABLE * len(sites)
    turns = Semaphore(
        1 if small and sum(site.cohort.values.size for site in sites.values()) < SMALL_JOB else 2 * WORKERS
    )
    links = {name: memory.connect(name, turns) for name in names}
    hub_ends = {name: ends[0] for name, ends in links.items()}
    ledgers = {name: Ledger.new(name, study.name, terms, sorted(sites)) for name in sites}

    def party(name: str) -> Findings | None:
        link = links[name][1]
        turns.acquire()
        try:
            if name not in sites:
                compensate(link, terms, Trust())
                return None
            gate = Gate(link, name, terms, sites[name].policy, ledgers[name], Trust())
            return take_part(study, sites[name].cohort, gate)
        except BaseException:
            link.send(wire.STOP)
            raise
        finally:
            turns.release()

    with one_blas_thread(), ThreadPoolExecutor(len(names), thread_name_prefix="fedomics-site") as threads:
        futures = {}
        try:
            futures = {name: threads.submit(party, name) for name in names}
            with turns:
                hub = make_hub(hub_ends, terms, report)
                hub_findings = take_part(study, Cohort.empty(study), hub)
                traffic = hub.finish()
        except BaseException as error:
            for link in hub_ends.values():
                link.send(wire.STOP)
            if isinstance(error, Exception):
                collect(futures)  # a site's own reason says more than the hub's
            raise
    findings = collect(futures)

    runs = {}
    for name in sites:
        own = findings[name]
        assert own is not None
        runs[name] = SiteRun(own, ledgers[name])
    return Run(hub_findings, runs, traffic)


def collect(futures: Mapping[str, Future[Answer]]) -> dict[str, Answer]:
    """Every site's answer, or one error that says what went wrong at which sites."""
    failures: dict[str, list[str]] = {}
    kinds = []
    for name, future in futures.items():
        error = future.exception()
        if error is None or isinstance(error, StoppedError):
            continue
        if isinstance(error, StudyError) or not isinstance(error, FedomicsError):
            raise error
        failures.setdefault(str(error), []).append(name)
        kinds.append(type(error))
    if failures:
        lines = [f"site{'s' * (len(names) > 1)} {', '.join(names)}: {text}" for text, names in failures.items()]
        if len(lines) > _MOST_MESSAGES:
            lines[_MOST_MESSAGES:] = [f"and problems at {len(lines) - _MOST_MESSAGES} more sites"]
        raise kinds[0]("\n".join(lines))
    return {name: future.result() for name, future in futures.items() if not future.exception()}
