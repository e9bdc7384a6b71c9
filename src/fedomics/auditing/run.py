"""The Python interface to the audit."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedomics.api import Location, load_study, named_sites, read_sites
from fedomics.auditing import equations, exposure
from fedomics.auditing.exposure import OUTSIDER, RESULTS
from fedomics.auditing.likeness import likeness
from fedomics.auditing.model import Model, fit_model
from fedomics.auditing.result import Audit
from fedomics.auditing.transcript import Transcript, record
from fedomics.boundary.releases import DECLARED, Weights
from fedomics.errors import PolicyError, StudyError
from fedomics.inputs.given import Site
from fedomics.progress import Progress
from fedomics.stats.arrays import Floats
from fedomics.stats.blas import one_blas_thread
from fedomics.study.schema import Study

TOGETHER = "all together"

_MOST_SITES, _MOST_CELLS = 30, 200_000_000  # the regression has a row per site and draw, and a column per sample


def audit(
    studies: Location | Mapping[str, Any] | Sequence[Location | Mapping[str, Any]],
    sites: Mapping[str, Any] | Iterable[Location],
    *,
    precision: str | None = None,
    features: int = 250,
    draws: int = 200,
    seed: int = 0,
    progress: bool = False,
) -> Audit:
    """Run one or more studies on data at hand, and measure what their totals give away about each sample.

    A random set of `features` is watched. The adversary learns from `draws` simulated cohorts.
    """
    sources = named_sites(sites)
    if not (len(sources) <= _MOST_SITES and 20 <= draws <= 5000 and 1 <= features <= 5000 and seed >= 0):
        raise StudyError(
            f"an audit takes at most {_MOST_SITES} sites, 20 to 5000 draws, 1 to 5000 features and no negative seed"
        )
    listed = [studies] if isinstance(studies, str | PathLike | Mapping) else studies
    loaded = [load_study(study, precision)[0] for study in listed]
    if not loaded:
        raise StudyError("give at least one study")

    clock, random = Progress(visible=progress), np.random.default_rng(seed)
    with clock.showing():
        transcripts, refusals = _run_each(loaded, sources, clock)
        with one_blas_thread():
            model = fit_model([*transcripts.values()], features, random)
            if model.values.size * draws > _MOST_CELLS:
                raise StudyError(
                    f"samples times features times draws may be at most {_MOST_CELLS:,}. Watch fewer features."
                )
            cohorts = [model.draw(random) for _ in range(draws)]
            found = _replay_each(transcripts, model, cohorts, clock)

            clock.report("rebuilding the samples")
            views = {label: [label] for label in transcripts} | ({TOGETHER: [*transcripts]} if len(loaded) > 1 else {})
            tables = {}
            for view, labels in views.items():
                seen = [transcripts[label] for label in labels]
                table = exposure.measure(seen, model, cohorts, [found[label] for label in labels])
                tables[view] = _with_likeness(table, seen)

    names = np.concatenate([one.release for one in found.values()])
    opened = {one.release.name for transcript in transcripts.values() for one in transcript.opened}
    releases = (pd.Series(names).value_counts() / len(model.features)).to_dict()
    return Audit(
        pd.concat(tables, names=["study"]),
        len(model.features),
        releases,
        [name for name, release in DECLARED.items() if name in opened and release.weights == Weights.MIXED],
        refusals,
    )


def _run_each(
    studies: Sequence[Study], sources: Mapping[str, Site | Path], clock: Progress
) -> tuple[dict[str, Transcript], dict[str, str]]:
    """By label: each study's transcript, and any refusal. A refused study is run all the same, as on public data."""
    transcripts, refusals = {}, {}
    for number, study in enumerate(studies, start=1):
        clock.report(f"running {study.name}")
        label = f"{number}. {study.name}" if len(studies) > 1 else study.name
        try:
            transcripts[label] = record(study, read_sites(study, sources, public_data=False))
        except PolicyError as refusal:
            refusals[label] = str(refusal).split("\n")[0].partition(" If the data are public")[0]
            transcripts[label] = record(study, read_sites(study, sources, public_data=True))
    return transcripts, refusals


def _replay_each(
    transcripts: Mapping[str, Transcript], model: Model, cohorts: list[Floats], clock: Progress
) -> dict[str, equations.Equations]:
    done, replays = count(), len(transcripts) * (len(cohorts) + equations.probes(len(model.features)))

    def tick() -> None:
        clock.report(f"simulating patients: {next(done) * 10 // replays}0%")

    return {label: equations.collect(one, model, cohorts, tick) for label, one in transcripts.items()}


def _with_likeness(table: pd.DataFrame, transcripts: Sequence[Transcript]) -> pd.DataFrame:
    adversaries = [adversary for adversary in table.index.unique("adversary") if adversary != RESULTS]
    insiders = [None if adversary == OUTSIDER else adversary.removeprefix("site ") for adversary in adversaries]
    found = dict(zip(adversaries, likeness(transcripts, insiders), strict=True))
    return table.assign(likeness=pd.concat(found).reindex(table.index) if len(found[OUTSIDER]) else np.nan)
