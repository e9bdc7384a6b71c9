"""What the declaration of a release says."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

MOST_SAMPLES = 2.0**21  # at one site; the bound of whatever counts them


class Weights(Enum):
    """How the samples' values enter a total. It decides how the audit measures the release."""

    KNOWN = auto()  # a number is about one feature, and the adversary can repeat how it was made
    SECRET = auto()  # a sum of whole profiles, with weights that stay at the sites
    MIXED = auto()  # over many features at once. The audit has no measure for it, and says so.


class Encoding(NamedTuple):
    """How a release's values become integers, in a run of a given precision and size."""

    step: float
    bits: int  # 32, or a multiple of 64
    bound: float
    clips: bool = False  # a value beyond the bound is cut to it; otherwise it stops the run


@dataclass(frozen=True)
class Release:
    name: str
    reveals: str  # what the total over all sites says, in plain words
    size: str = ""  # how many numbers, in plain words. Coefficients are the shared ones.
    resolution: float = 1.0  # a site rounds its part to multiples of this; a power of two
    exact_resolution: float | None = None  # in its place, when every site consents to exact precision
    bound: float = 2.0**40  # no part may exceed this in size
    informative: float | None = None  # beyond it a part only says "far off". If 32 bits reach it, they serve, and clip
    uses_expression: bool = True
    weights: Weights = Weights.KNOWN

    def of(self, values: ArrayLike, veto: np.ndarray | None = None) -> "Part":
        return Part(self, np.asarray(values, dtype=np.float64), veto)

    def step(self, exact: bool, sites: int) -> float:
        """The rounding step. It shrinks as sites are added, so that the total is about as blurred as with three."""
        resolution = (exact and self.exact_resolution) or self.resolution
        return resolution / 2 ** max(round(math.log2(sites / 3) / 2), 0)

    def encoding(self, exact: bool, sites: int) -> Encoding:
        """With the fewest bits that hold the signed total without overflow."""
        step = self.step(exact, sites)
        short_bound = (2**31 - 1) // sites * step
        if self.bound <= short_bound:
            return Encoding(step, 32, self.bound)
        if self.informative is not None and self.informative <= short_bound and not exact:
            return Encoding(step, 32, short_bound, clips=True)
        return Encoding(step, 64 * (int(math.log2(self.bound * sites / step) + 1) // 64 + 1), self.bound)


class Part(NamedTuple):
    """One site's term of a sum."""

    release: Release
    values: np.ndarray
    veto: np.ndarray | None = None  # where the site sends random bits, so that nobody can open the total


DECLARED: dict[str, Release] = {}


def declare(release: Release) -> Release:
    DECLARED[release.name] = release
    return release
