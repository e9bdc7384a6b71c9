"""Newton's method for many concave likelihoods at once, from rounded scores and information alone.

Each step costs a round and opens more sums, so it takes few steps and never asks for the likelihood itself.

Every gene has a *frame*: a matrix that turns its latest information into the identity. The next score and information
are reported in that frame, where a score's standard deviation is 1. So one fixed rounding step suits every gene and
every direction. The length of a frame's row is the standard error in that direction. A row of zeros marks a direction
about which the counts say nothing, as when a group has none: the number of other rows is the gene's rank.
"""

from typing import NamedTuple

import numpy as np

from fedomics.stats import stacked
from fedomics.stats.arrays import Floats, Ints

_LONGEST_STEP = 10.0  # in log counts
_LEAP = 25.0


class Tolerance(NamedTuple):
    noise: float  # the rounding step of the sums
    step: float  # a gene is done after a step shorter than this, in log counts ...
    error: float  # ... that leaves it within this many standard errors
    vanished: float  # less information than this is none


class Trial(NamedTuple):
    """Where the unfinished genes are to be evaluated next."""

    active: Ints
    coefficients: Floats
    frame: Floats


class _History(NamedTuple):
    step: Floats  # the last one, in the trial's frame
    reach: Floats  # the longest that the next may be
    leap: Floats  # the part of the last change that is taken back unless it pays off
    leaps: Floats  # in how many directions it went; -1 after one has been taken back


class _Move(NamedTuple):
    frame: Floats
    step: Floats  # in that frame, like the next two
    last: Floats
    leap: Floats
    unsure: np.ndarray  # some direction's information was lost in the rounding
    emptied: Ints  # directions in which it is, and so is the score


class Newton:
    """Coefficients should be scaled so that a change of 1 moves a log count by about 1."""

    def __init__(self, start: Floats, frame: Floats, tolerance: Tolerance) -> None:
        genes = start.shape[1]
        self.trial = Trial(np.arange(genes), start, frame)
        self._tolerance = tolerance
        self._finished: list[Trial] = []
        zeros = np.broadcast_to(0.0, start.shape)
        self._history = _History(zeros, np.full(genes, _LONGEST_STEP), zeros, np.zeros(genes))

    def solution(self, with_frame: bool) -> tuple[Floats, Floats | None]:
        active, coefficients, frames = zip(*(self._finished or [self.trial]), strict=True)
        order = np.argsort(np.concatenate(active), kind="stable")
        frame = np.concatenate(frames, axis=-1).take(order, axis=-1) if with_frame else None
        return np.concatenate(coefficients, axis=-1).take(order, axis=-1), frame

    def advance(self, score: Floats, information: Floats) -> Trial:
        """Take the sums at the current trial, and return the next. It has no active genes when all are done."""
        trial, history, tolerance = self.trial, self._history, self._tolerance

        move, hard = _plain_move(trial.frame, score, information, history.step)
        if len(genes := np.flatnonzero(hard | (history.leaps > 0))):
            picked = (array.take(genes, axis=-1) for array in (trial.frame, score, information, history.step))
            for whole, part in zip(move, _careful_move(*picked, history.leaps[genes], tolerance), strict=True):
                whole[..., genes] = part

        # Shorten the reach after going far past the maximum, so that a fit cannot swing to and fro.
        overshot = stacked.dot(move.step, move.last) < -0.5 * stacked.dot(move.last, move.last)
        reach = np.where(overshot, np.maximum(0.4 * history.reach, 0.2), np.minimum(1.5 * history.reach, _LONGEST_STEP))
        change = stacked.transposed_times(move.frame, move.step)
        length = np.sqrt(stacked.dot(change, change))
        within_reach = reach / np.maximum(length, reach)
        step, change = move.step * within_reach, change * within_reach
        leap = stacked.transposed_times(move.frame, move.leap)
        leaps = np.where(history.leaps < 0, -1, np.count_nonzero(move.leap, axis=0))

        if (failed := history.leaps > move.emptied).any():
            move.frame[..., failed], change[:, failed] = trial.frame[..., failed], -history.leap[:, failed]
            step[:, failed], leap[:, failed], leaps[failed] = 0.0, 0.0, -1

        close = (length < tolerance.step) & (np.sqrt(stacked.dot(step, step)) * length < tolerance.error)
        done = close & ~move.unsure & ~failed & (leaps <= 0)
        moved = Trial(trial.active, trial.coefficients + change + leap, move.frame)
        ended, going = np.flatnonzero(done), np.flatnonzero(~done)
        self._finished.append(Trial(*_pick(moved, ended)))
        self.trial, self._history = Trial(*_pick(moved, going)), _History(*_pick((step, reach, leap, leaps), going))
        return self.trial


def _plain_move(frame: Floats, score: Floats, information: Floats, last: Floats) -> tuple[_Move, np.ndarray]:
    """Newton's step by Cholesky, and the few genes for which that will not do."""
    lower = stacked.unpack(information)
    np.einsum("iig->ig", lower)[~frame.any(axis=1)] = 1.0
    weak = stacked.cholesky(lower, floor=0.2).any(axis=0)
    frame, step = stacked.solve_lower(lower, frame), stacked.solve_lower(lower, score)
    lengths = np.abs(step) * stacked.row_lengths(frame)
    creeping = (lengths.max(axis=0) > 0.4) & last.any(axis=0)
    if lengths.max() > 2:
        step *= _damping(lengths)
    unsure, emptied = np.zeros(len(weak), bool), np.zeros(len(weak), np.int64)
    move = _Move(frame, step, stacked.transposed_times(lower, last), np.zeros(step.shape), unsure, emptied)
    return move, weak | creeping


def _careful_move(
    frame: Floats, score: Floats, information: Floats, last: Floats, leaps: Floats, tolerance: Tolerance
) -> _Move:
    """A step along the principal directions in which the information has changed, each by itself.

    Far from the maximum, the curvature of a count likelihood changes exponentially, and plain Newton creeps by one log
    unit per step. The last step gives the rate of that change, and with it the true distance. If that seems infinite,
    the fit leaps to where a group's means have vanished, and the next round shows whether its counts were all zero.
    """
    matrices = stacked.unpack(information)
    np.einsum("iig->ig", matrices)[~frame.any(axis=1)] = -1.0  # keeps dead directions from mixing with live ones
    ratios, axes = np.linalg.eigh(matrices.transpose(2, 0, 1))
    frame, score, last = (np.einsum("gia,i...g->a...g", axes, array) for array in (frame, score, last))

    blur = tolerance.noise * (2 + np.sqrt(len(frame)))
    was_live, lost = ratios.T > -0.5, ratios.T < blur
    ratios = np.maximum(ratios.T, blur)
    errors = stacked.row_lengths(frame) / np.sqrt(ratios)
    step, last = score / np.sqrt(ratios), last * np.sqrt(ratios)
    silent = np.abs(score) < blur

    emptied = was_live & silent & (lost | (errors**2 * tolerance.vanished > 1))
    faint = (errors**2 * tolerance.vanished > 1) & (silent | (np.abs(step) * errors < 3))
    live = was_live & ~faint & ~(emptied & (leaps > 0))
    step *= live & ~(silent & (np.abs(step) * errors > 0.1))  # rounding alone must not move a coefficient far

    decay = -np.log(ratios)
    moved = (np.abs(decay) > 0.1) & (np.abs(last) * errors > 0.3) & live
    share = np.where(moved, decay * step / np.where(moved, last, 1.0), 0.0)  # of the way to no curvature
    usable = (np.abs(share) > 1e-3) & (share < 1.5)
    bounded = np.where(usable, np.minimum(share, 0.96), 0.5)
    stretch = np.where(usable, -np.log1p(-bounded) / bounded, _damping(np.abs(step) * errors))

    endless = usable & (share > 0.9) & (np.abs(step) < 0.7) & (errors > 0.7)
    leaping = moved & (decay > 0.5) & (leaps >= 0) & (endless | (silent & (errors > 3)))
    leap = np.where(leaping, _LEAP * np.where(endless, np.abs(step), 1 / np.maximum(errors, 1)) * np.sign(last), 0.0)
    step *= np.where(leaping, 1.0, stretch)
    frame = frame * (live / np.sqrt(ratios))[:, None]
    return _Move(frame, step, last * live, leap, (lost & live).any(axis=0), emptied.sum(axis=0))


def _damping(lengths: Floats) -> Floats:
    """Leave steps up to 2 alone, and let longer ones grow with their logarithm."""
    long = np.maximum(lengths, 2.0)
    return (2.0 + np.log(long - 1.0)) / long


def _pick(arrays: tuple[np.ndarray, ...], genes: Ints) -> list[np.ndarray]:
    return [array if len(genes) == array.shape[-1] else array.take(genes, axis=-1) for array in arrays]
