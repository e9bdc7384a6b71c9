"""Everything that crossed the hub in one run."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fedomics.boundary.hub import Hub
from fedomics.boundary.releases import Part, Release
from fedomics.boundary.sites import Shared
from fedomics.inputs.site import Checked
from fedomics.simulation import Run, run_together
from fedomics.stats.arrays import Floats
from fedomics.study.schema import Study


class Opened(NamedTuple):
    step: str
    release: Release
    total: Floats


@dataclass(frozen=True)
class Transcript:
    study: Study
    sites: Mapping[str, Checked]
    run: Run
    opened: list[Opened]
    answers: list[Any]  # all that the hub shared, in order
    min_group: int

    @property
    def exact(self) -> bool:
        return self.study.precision == "exact"

    def rounding(self, release: Release) -> float:
        return release.step(self.exact, len(self.sites))


def record(study: Study, sites: Mapping[str, Checked]) -> Transcript:
    """Run the study, with masks, and keep what the hub saw and said."""
    opened: list[Opened] = []
    answers: list[Any] = []

    class Witness(Hub):
        def _open(self, part: Part) -> np.ndarray:
            total = super()._open(part)
            opened.append(Opened(self._step, part.release, total.copy()))
            return total

        def once(self, work: Callable[[], Shared]) -> Shared:
            answers.append(deepcopy(answer := super().once(work)))
            return answer

    run = run_together(study, sites, lambda phase, rounds: None, Witness)
    return Transcript(study, sites, run, opened, answers, max(site.policy.smallest_group for site in sites.values()))
