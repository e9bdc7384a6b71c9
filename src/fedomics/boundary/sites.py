"""All that a method can do beyond its own samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from fedomics.boundary.releases import Part

Shared = TypeVar("Shared")


@dataclass(frozen=True)
class AtHub(Generic[Shared]):
    """A part of an answer that only later work at the hub reads. It is not sent, so a site's holds nothing."""

    value: Shared


class Group(NamedTuple):
    label: str
    own: int
    total: int


class Influence(NamedTuple):
    """A forecast of the share of each own sample's variance that all steps' totals together give away."""

    sample_ids: Sequence[str]
    to_outsider: np.ndarray
    to_insider: np.ndarray  # an upper bound, for a site that subtracts its own part


class Sites(Protocol):
    """Every party runs the same method and makes the same calls in the same order. The hub has no samples.

    What the hub shares may be arrays, numbers, text, None and `AtHub`, in plain tuples and lists.
    """

    exact: bool
    names: Sequence[str]  # of all sites, sorted
    own_name: str | None
    min_group: int  # the strictest among the sites' policies

    def sum(self, *parts: Part) -> Sequence[np.ndarray]:
        """Sum each part over all sites, in one round."""
        return self.sum_then(lambda *totals: totals, *parts)

    def sum_then(self, work: Callable[..., Shared], *parts: Part) -> Shared:
        """Sum, and return `work(*totals)`. It runs once, at the hub, and the sites get only its answer."""

    def once(self, work: Callable[[], Shared]) -> Shared:
        """Return `work()`, which uses totals alone. It runs at the hub, so that sites never differ in a last digit."""

    def assume_known(self, work: Callable[[], np.ndarray]) -> np.ndarray:
        """Return `work()`: a number per own sample, such as its library size, that the sums are not meant to hide.

        It is not sent. The audit grants it to the adversary.
        """
        return work()

    def admit(self, groups: Sequence[Group]) -> None:
        """Put the step's design before the site's policy. Until then, nothing that uses expression can be summed."""

    def ask_consent(self, reason: str) -> None:
        """Stop unless every site allows what can expose a patient. For a need that only the data can show."""

    def phase(self, name: str) -> None:
        """Name the work that starts now, for progress and timing."""
