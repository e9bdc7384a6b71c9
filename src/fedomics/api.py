"""The Python interface. The command line is a thin caller of it."""

import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fedomics.boundary.roster import COMPENSATOR
from fedomics.errors import InputError, StudyError
from fedomics.inputs.annotation import read_annotation
from fedomics.inputs.given import Site, SiteLike, as_source
from fedomics.inputs.site import Checked, load
from fedomics.progress import Progress
from fedomics.report.assemble import assemble, site_result
from fedomics.report.folder import check_folder
from fedomics.report.result import Result
from fedomics.run import method_of
from fedomics.simulation import SMALL_JOB, collect, run_together
from fedomics.stats.threads import WORKERS
from fedomics.study.names import check_distinct, check_file_name
from fedomics.study.schema import Study

Location: TypeAlias = str | PathLike[str]

MOST_SITES = 1000


def simulate(
    study: Location | Mapping[str, Any],
    sites: Mapping[str, SiteLike] | Iterable[Location],
    *,
    out: Location | None = None,
    precision: str | None = None,
    public_data: bool = False,
    progress: bool = False,
) -> Result:
    """Run every site on this machine, with the same masks, policies and code as over a network.

    Args:
        study: A study file, or a dictionary with its keys.
        sites: Site folders, which give their names; or a dictionary of names, each with a folder, a `Site` or an
            AnnData.
        out: Also write the output folder there. `Result.save` can do that later.
        precision: "protected" or "exact", in place of the study's.
        public_data: Sets that policy at every site, which lifts its refusals and changes no result.
        progress: Show each phase on standard error.

    Raises:
        StudyError: The study is malformed, or the pooled samples cannot answer it.
        InputError: Some site's tables are at fault.
        PolicyError: Some site refuses the study.
    """
    checked_study, folder = load_study(study, precision)
    sources = named_sites(sites)
    annotation = read_annotation(checked_study.features, folder)
    if out is not None:
        check_folder(Path(out), [step.name for step in checked_study.steps])

    clock = Progress(visible=progress)
    with clock.showing():
        clock.report("reading")
        data = read_sites(checked_study, sources, public_data)
        run = run_together(checked_study, data, clock.report)

    own = {
        name: site_result(checked_study, name, site.findings, site.ledger, data[name].notes)
        for name, site in run.sites.items()
    }
    result = assemble(checked_study, run.hub, own, run.traffic, annotation, clock.seconds)
    if out is not None:
        result.save(out, partial(print, file=sys.stderr) if progress else None)
    return result


def read_sites(study: Study, sources: Mapping[str, Site | Path], public_data: bool) -> dict[str, Checked]:
    def read(name: str) -> Checked:
        site = load(sources[name], study.input_rules)
        return site._replace(policy=site.policy.model_copy(update={"public_data": True})) if public_data else site

    with ThreadPoolExecutor(1 if sum(map(_cells, sources.values())) < SMALL_JOB else WORKERS) as threads:
        reading = {name: threads.submit(read, name) for name in sources}
        for step in study.steps:
            method_of(step)  # loads the kernels meanwhile
        data = collect(reading)
    _check_distinct_data(data)
    return data


def load_study(study: Location | Mapping[str, Any], precision: str | None) -> tuple[Study, Path]:
    """Also the folder that the study's own files are in."""
    if isinstance(study, Mapping):
        loaded, folder = Study.checked(study, "study", StudyError), Path()
    else:
        loaded, folder = Study.read(Path(study), StudyError), Path(study).parent
    if precision is not None:
        loaded = Study.checked(loaded.model_dump() | {"precision": precision}, "option", StudyError)
    return loaded, folder


def named_sites(sites: Mapping[str, SiteLike] | Iterable[Location]) -> dict[str, Site | Path]:
    """In the order of their names."""
    if isinstance(sites, Mapping):
        pairs = [(str(name), as_source(site)) for name, site in sites.items()]
    else:
        pairs = [_named_folder(site) for site in ([sites] if isinstance(sites, str | PathLike | Site) else sites)]
    if not 1 <= len(pairs) <= MOST_SITES:
        raise InputError(f"give between 1 and {MOST_SITES} sites")
    try:
        check_distinct((check_file_name(name) for name, _ in pairs), "site", reserved=[COMPENSATOR])
    except ValueError as error:
        raise InputError(str(error)) from None
    return dict(sorted(pairs, key=lambda pair: pair[0]))


def _named_folder(site: object) -> tuple[str, Path]:
    if not isinstance(site, str | PathLike):
        raise InputError("give the sites as a list of folders, or as a dictionary of names and fedomics.Site objects")
    folder = Path(site)
    return folder.resolve().name if folder.name in ("", "..") else folder.name, folder


def _cells(source: Site | Path) -> int:
    """Files count as large, because reading them releases the GIL."""
    if isinstance(source, Path):
        return SMALL_JOB
    return sum(getattr(table, "size", 0) for table in (source.counts, source.intensities))


def _check_distinct_data(data: Mapping[str, Checked]) -> None:
    """A folder that was copied would count its patients twice."""
    seen: dict[bytes, str] = {}
    for name, site in data.items():
        cohort = next(iter(site.cohort.layers.values()), site.cohort)
        sums = np.sort(np.nansum(cohort.values[:, :: max(len(cohort.features) // 2000, 1)], axis=1))
        if len(cohort.features) > 20 and sums.any() and (other := seen.setdefault(sums.tobytes(), name)) != name:
            raise InputError(f"the sites {other} and {name} hold the same samples. Give each only once.")
