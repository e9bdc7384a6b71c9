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

_SAFE_STEP = 2.0  # in log counts: about as far as a quadratic model of a count likelihood holds
_LEAP = 25.0  # leaves e^-25 of a group's means

# These choose between ways of stepping. They affect the number of rounds, and not where a fit ends.
_WEAK = 0.2  # information, relative to the last round's, below which Cholesky would magnify the rounding
_FADING = 0.85  # the same for its square root, in a direction about which little is known ...
_VAGUE = 2.0  # ... which is a standard error above this
_LONG = 0.4  # a step, in log counts, over which the curvature changes noticeably
_STEEP = 0.7  # a slope at a step's end, relative to its start's, that may mean a loss
_NEARLY_ALL = 0.96  # of the way to no curvature: the most that a step short of a leap assumes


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
    scale: Floats  # of each gene's frame


class _Last(NamedTuple):
    """The step that led to the trial."""

    step: Floats  # in the trial's frame
    slope: Floats  # of the likelihood along it, where it began
    change: Floats  # the same step in the coefficients
    leap: Floats  # a further change, which is taken back unless it empties ...
    leaps: Ints  # ... this many directions; -1 once a gene has tried in vain


class _Move(NamedTuple):
    frame: Floats
    score: Floats  # in that frame, like the next two
    step: Floats
    leap: Floats
    unsure: np.ndarray  # some direction's information was lost in the rounding
    emptied: Ints  # directions in which it is, and so is the score


class Newton:
    """Coefficients should be scaled so that a change of 1 moves a log count by about 1."""

    def __init__(self, start: Floats, frame: Floats, scale: Floats, tolerance: Tolerance, keep_frames: bool) -> None:
        genes, zeros = start.shape[1], np.broadcast_to(0.0, start.shape)
        self.trial = Trial(np.arange(genes), start, frame, scale)
        self._kept = 3 if keep_frames else 2
        self._tolerance = tolerance
        self._finished: list[list[np.ndarray]] = []
        self._last = _Last(zeros, np.zeros(genes), zeros, zeros, np.zeros(genes, np.int64))

    def solution(self) -> tuple[Floats, Floats | None]:
        """Every gene's coefficients, and its frame if those are kept. Unfinished genes are at their latest trial."""
        pieces = zip(*self._finished, self.trial[: self._kept], strict=True)
        active, *arrays = (np.concatenate(piece, axis=-1) for piece in pieces)
        order = np.argsort(active, kind="stable")
        coefficients, *frame = (array.take(order, axis=-1) for array in arrays)
        return coefficients, frame[0] if frame else None

    def advance(self, score: Floats, information: Floats) -> Trial:
        """Take the sums at the current trial, and return the next. It has no active genes when all are done."""
        trial, last, tolerance = self.trial, self._last, self._tolerance
        frame = trial.frame * trial.scale

        move, hard = _plain_move(frame, score, information, last.step)
        if len(genes := np.flatnonzero(hard | (last.leaps > 0))):
            picked = _pick((frame, score, information, last.step, last.leaps), genes)
            _put(move, genes, _careful_move(tolerance, *picked))

        step, change = _damped(move.frame, move.step, last.change)
        leap = stacked.transposed_times(move.frame, move.leap)
        leaps = np.where(move.leap.any(axis=0), np.count_nonzero(move.leap, axis=0), np.minimum(last.leaps, 0))
        this = _Last(step, stacked.dot(step, move.score), change, leap, leaps)
        coefficients = trial.coefficients + change + leap

        length = np.sqrt(stacked.dot(change, change))
        done = (length < tolerance.step) & (np.sqrt(stacked.dot(step, step)) * length < tolerance.error)
        done &= ~move.unsure & (leaps <= 0)

        # A short step always gains. A long one that ends steeply downhill may not have, so go back along it.
        slope = stacked.dot(score, last.step)
        in_vain = last.leaps > move.emptied
        too_far = (slope < -_STEEP * last.slope) & (stacked.dot(last.change, last.change) > 1)
        if len(genes := np.flatnonzero(in_vain | too_far)):
            old = _Last(*_pick(last, genes))
            share = np.where(old.leaps > 0, 1.0, np.clip(old.slope / (old.slope - slope[genes] + 1e-300), 0.3, 0.6))
            shorter = (old.step * share, old.slope * share, old.change * share, 0.0, -np.abs(np.sign(old.leaps)))
            _put(this, genes, shorter)
            coefficients[:, genes] = trial.coefficients[:, genes] - old.leap - old.change * (1 - share)
            move.frame[..., genes], done[genes] = frame[..., genes], False

        moved, going = (trial.active, coefficients, move.frame, np.ones(len(done))), np.flatnonzero(~done)
        self._finished.append(_pick(moved[: self._kept], np.flatnonzero(done)))
        self.trial, self._last = Trial(*_pick(moved, going)), _Last(*_pick(this, going))
        return self.trial


def _plain_move(frame: Floats, score: Floats, information: Floats, last: Floats) -> tuple[_Move, np.ndarray]:
    """Newton's step by Cholesky, and the few genes for which that will not do."""
    lower = stacked.unpack(information)
    np.einsum("iig->ig", lower)[~frame.any(axis=1)] = 1.0
    weak = stacked.cholesky(lower, floor=_WEAK).any(axis=0)
    frame, step = stacked.solve_lower(lower, frame), stacked.solve_lower(lower, score)
    errors = stacked.row_lengths(frame)
    fading = (np.einsum("iig->ig", lower) < _FADING) & (errors > _VAGUE)
    creeping = ((np.abs(step) * errors > _LONG) | fading).any(axis=0) & last.any(axis=0)
    unsure, emptied = np.zeros(step.shape[1], np.bool_), np.zeros(step.shape[1], np.int64)
    move = _Move(frame, step, step.copy(), np.zeros(step.shape), unsure, emptied)
    return move, weak | creeping


def _careful_move(
    tolerance: Tolerance, frame: Floats, score: Floats, information: Floats, last: Floats, leaps: Ints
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

    # Whiten each direction, taking information that is lost in the rounding to be just that much.
    blur = tolerance.noise * (2 + np.sqrt(len(frame)))
    was_live, lost = ratios.T > -0.5, blur > ratios.T
    lengths = stacked.row_lengths(frame)
    ratios = np.maximum(np.maximum(ratios.T, blur), 0.5 * tolerance.vanished * lengths**2)
    errors = lengths / np.sqrt(ratios)
    step, last = score / np.sqrt(ratios), last * np.sqrt(ratios)
    silent = np.abs(score) < blur

    # Give up a direction that a leap has emptied, or in which both information and score have died away.
    faint = errors**2 * tolerance.vanished > 1
    emptied = was_live & (lost | faint) & (np.abs(score) < np.maximum(2 * blur, 0.02 * lengths))
    live = was_live & ~(emptied & (leaps > 0)) & ~(faint & (silent | (np.abs(step) * errors < 3)))
    step *= live & ~(
        silent & (np.abs(step) * errors > tolerance.step)
    )  # rounding alone must not move a coefficient far

    # If the curvature falls as exp(-k t), the maximum is -log(1 - k d) / k away, where Newton says d. share is k d.
    decay = -np.log(ratios)
    moved = (np.abs(decay) > 0.1) & (np.abs(last) * errors > 0.3) & live
    share = np.where(moved, decay * step / np.where(moved, last, 1.0), 0.0)  # of the way to no curvature
    usable = (np.abs(share) > 1e-3) & (share < 1.5)
    bounded = np.where(usable, np.minimum(share, _NEARLY_ALL), 0.5)
    stretch = np.where(usable, -np.log1p(-bounded) / bounded, 1.0)

    # Leap once under half a count is fitted in a direction, or its score is too small to be seen.
    endless = usable & (share > 0.9) & (np.abs(step) < 0.7) & (errors > 0.7)
    leaping = moved & (decay > 0.5) & ((endless & (leaps >= 0)) | (silent & (errors > 3)))
    leap = np.where(leaping, _LEAP * np.where(endless, np.abs(step), 1 / np.maximum(errors, 1)) * np.sign(last), 0.0)
    step *= np.where(leaping, 1.0, stretch)
    frame = frame * (live / np.sqrt(ratios))[:, None]
    return _Move(frame, score / np.sqrt(ratios), step, leap, (lost & live).any(axis=0), emptied.sum(axis=0))


def _damped(frame: Floats, step: Floats, last_change: Floats) -> tuple[Floats, Floats]:
    """The step, and the change that it makes, once a long one has been cut to about its logarithm.

    Each principal direction is cut by itself, so that one about which little is known does not hold up the rest. One
    that the last step also took may go twice as far as that did.
    """
    change = stacked.transposed_times(frame, step)
    if len(far := np.flatnonzero(stacked.dot(change, change) > _SAFE_STEP**2)):
        rows = frame[..., far]
        axes = np.linalg.eigh(np.einsum("ikg,jkg->gij", rows, rows))[1]
        along = np.einsum("gia,ig->ag", axes, step[:, far])
        moves = np.einsum("gia,ijg->ajg", axes, rows) * along[:, None]
        lengths = np.maximum(stacked.row_lengths(moves), _SAFE_STEP)
        before = np.einsum("ajg,jg->ag", moves, last_change[:, far]) / lengths
        allowed = np.maximum(_SAFE_STEP + np.log(lengths - _SAFE_STEP + 1), np.minimum(lengths, 2 * before))
        step[:, far] = np.einsum("gia,ag->ig", axes, along * allowed / lengths)
        change[:, far] = stacked.transposed_times(rows, step[:, far])
    return step, change


def _put(arrays: tuple[np.ndarray, ...], genes: Ints, values: tuple[np.ndarray | float, ...]) -> None:
    for array, value in zip(arrays, values, strict=True):
        array[..., genes] = value


def _pick(arrays: tuple[np.ndarray, ...], genes: Ints) -> list[np.ndarray]:
    return [array if len(genes) == array.shape[-1] else array.take(genes, axis=-1) for array in arrays]
