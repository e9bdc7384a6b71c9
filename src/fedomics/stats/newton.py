"""Newton's method for many concave likelihoods at once, from rounded scores and information alone.

Each step costs a round and opens more sums, so it takes few steps and never asks for the likelihood itself.

Every gene has a *frame*: a matrix that turns its latest information into the identity. The next score and information
are reported in that frame, where a score's standard deviation is 1. So one fixed rounding step suits every gene and
every direction.
"""

from typing import NamedTuple

import numpy as np

from fedomics.stats import stacked
from fedomics.stats.arrays import Floats, Ints

_LONG_STEP = 0.3  # in log counts: beyond this the likelihood is no longer nearly quadratic


class Tolerance(NamedTuple):
    noise: float  # the rounding step of the sums
    step: float  # a gene is done after a step shorter than this, in log counts ...
    error: float  # ... that leaves it within this many standard errors
    flat: float  # or after a step of fewer standard errors than this, as on the way to minus infinity


class Trial(NamedTuple):
    """Where the unfinished genes are to be evaluated next."""

    active: Ints
    coefficients: Floats
    frame: Floats
    zoom: Floats  # multiply the score by this


class Newton:
    """Coefficients should be scaled so that a change of 1 moves a log count by about 1."""

    def __init__(self, start: Floats, frame: Floats, ridge: Floats, tolerance: Tolerance) -> None:
        genes = start.shape[1]
        self.trial = Trial(np.arange(genes), start, frame, np.ones(genes))
        self.coefficients = np.empty_like(start)
        self.frame = np.empty_like(frame)
        self._ridge = ridge  # added to the information, so that a direction without any has a finite frame
        self._tolerance = tolerance
        self._last_step = np.zeros(start.shape)  # in the trial's frame
        self._reach = np.full(genes, 8.0)

    def advance(self, score: Floats, packed_information: Floats) -> Trial:
        """Take the sums at the current trial, and return the next. It has no active genes when all are done."""
        active, coefficients, frame, zoom = self.trial
        tolerance = self._tolerance

        lower = stacked.unpack(packed_information)
        for row in range(len(frame)):
            lower[row, : row + 1] += self._ridge * np.einsum("kg,jkg->jg", frame[row], frame[: row + 1])
        unresolved = stacked.cholesky(lower, floor=3 * tolerance.noise)
        frame = stacked.solve_lower(lower, frame)
        step = stacked.solve_lower(lower, score / zoom)

        # Where the data say next to nothing, rounding noise alone would move a coefficient a long way.
        errors = np.sqrt(np.einsum("ijg,ijg->ig", frame, frame))
        noise = 1.5 * tolerance.noise / (zoom * np.einsum("iig->ig", lower))
        step[(np.abs(step) < noise) & (noise * errors > 0.1)] = 0.0
        distance = np.sqrt(stacked.dot(step, step))

        overshot = _correct_for_curvature(step, self._last_step, stacked.transposed_times(lower, self._last_step))
        step *= _damping(np.abs(step) * errors)
        change = stacked.transposed_times(frame, step)
        length = np.sqrt(stacked.dot(change, change))
        within_reach = self._reach / np.maximum(length, self._reach)
        step *= within_reach
        coefficients = coefficients + change * within_reach
        reach = np.where(overshot, np.maximum(0.5 * length * within_reach, 0.1), np.minimum(2 * self._reach, 8.0))

        close = (length < tolerance.step) & (distance * length < tolerance.error)
        done = (close | (distance < tolerance.flat)) & ~unresolved
        # A long step of few standard errors is a fit running to zero counts, whose score would soon round to nothing.
        zoom = np.where(length > _LONG_STEP, np.clip(5 * distance, tolerance.flat, 1.0), 1.0) ** -1

        self.coefficients[:, active] = coefficients
        self.frame[:, :, active] = frame
        going = np.flatnonzero(~done)
        self._ridge, self._last_step, self._reach = (a.take(going, axis=-1) for a in (self._ridge, step, reach))
        self.trial = Trial(*(a.take(going, axis=-1) for a in (active, coefficients, frame, zoom)))  # type: ignore[arg-type]
        return self.trial


def _correct_for_curvature(step: Floats, last_before: Floats, last_now: Floats) -> np.ndarray:
    """Stretch or shorten the part of `step` that lies along the last step. Returns where that one overshot badly.

    Far from the maximum, the curvature of a count likelihood changes exponentially, and plain Newton creeps by one log
    unit per step. The curvatures at both ends of the last step give the rate, and with it the true distance.
    """
    before, now = stacked.dot(last_before, last_before) + 1e-300, stacked.dot(last_now, last_now) + 1e-300
    along = stacked.dot(step, last_now) / now
    decay = np.log(before / now)
    bent = np.abs(decay) > 0.1
    shortfall = np.minimum(decay * along, 0.98)
    corrected = -np.log1p(-shortfall) / np.where(bent, decay, 1.0)
    corrected = np.where(decay * along > 0.98, np.maximum(np.abs(corrected), np.abs(along)) * np.sign(along), corrected)
    step += np.where(bent, np.maximum(corrected, -0.9) - along, 0.0) * last_now
    return bent & (along < -0.7)


def _damping(lengths: Floats) -> Floats:
    """Leave steps up to 2 alone, and let longer ones grow with their logarithm."""
    long = np.maximum(lengths, 2.0)
    return (2.0 + np.log(long - 1.0)) / long
