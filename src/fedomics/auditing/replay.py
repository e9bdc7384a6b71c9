"""What a site would have sent with other data, had the hub said the same."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import count

import numpy as np

from fedomics.auditing.transcript import Transcript
from fedomics.boundary.releases import Part, Release
from fedomics.boundary.sites import Group, Influence, Shared, Sites
from fedomics.inputs.cohort import Cohort
from fedomics.run import take_part


class _EnoughError(Exception):
    """The rest of the run is not wanted."""


class Replay(Sites):
    """`Sites` without the others. The first replay must be of the real data: it fixes what is assumed known."""

    def __init__(self, transcript: Transcript, name: str) -> None:
        self.exact, self.min_group = transcript.exact, transcript.min_group
        self.names: Sequence[str] = sorted(transcript.sites)
        self.own_name: str | None = name
        self._transcript = transcript
        self._known: dict[int, np.ndarray] = {}

    def parts(self, cohort: Cohort, wanted: int) -> list[Part]:
        """The first so many, before rounding."""
        self._parts: list[Part] = []
        self._wanted, self._answers, self._assumptions = wanted, iter(self._transcript.answers), count()
        with suppress(_EnoughError):
            take_part(self._transcript.study, cohort, self)
        return self._parts[:wanted]

    def sum_then(self, work: Callable[..., Shared], *parts: Part) -> Shared:
        self._parts += [part._replace(values=part.values.copy()) for part in parts]
        if len(self._parts) >= self._wanted:
            raise _EnoughError
        return self.once(work)

    def once(self, work: Callable[[], Shared]) -> Shared:
        return deepcopy(next(self._answers))

    def assume_known(self, work: Callable[[], np.ndarray]) -> np.ndarray:
        if (number := next(self._assumptions)) not in self._known:
            self._known[number] = work()
        return self._known[number].copy()

    def begin(self, step: str, releases: Collection[Release]) -> None:
        """Nothing is sent, so nothing is checked, here or below."""

    def weigh(self, influence: Influence) -> None: ...

    def admit(self, groups: Sequence[Group]) -> None: ...

    def ask_consent(self, reason: str) -> None: ...

    def phase(self, name: str) -> None: ...
