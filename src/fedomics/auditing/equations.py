"""The opened numbers that are about each watched feature, and how each site's part of them varies with its patients."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from fedomics.auditing.model import Model, Planter
from fedomics.auditing.replay import Replay
from fedomics.auditing.transcript import Transcript
from fedomics.boundary.releases import Part, Weights
from fedomics.errors import ProtocolError
from fedomics.stats.arrays import Floats, Ints

_DOMINANCE = 4.0  # a number is about a feature if that one moves it this much more than the others do


class Equations(NamedTuple):
    """Opened numbers are on the last axis, in units of their rounding step."""

    feature: Ints  # the watched feature that each is about
    release: np.ndarray
    total: Floats
    real: dict[str, Floats]  # each site's part, as it rounded it
    simulated: dict[str, Floats]  # [draws, numbers], not rounded


def collect(transcript: Transcript, model: Model, draws: list[Floats], tick: Callable[[], None]) -> Equations:
    sites = {
        name: (Replay(transcript, name), Planter(model, name, site.cohort)) for name, site in transcript.sites.items()
    }
    opened = transcript.opened
    wanted = 1 + max(at for at, one in enumerate(opened) if one.release.weights == Weights.KNOWN)
    steps = np.concatenate([np.full(one.total.size, transcript.rounding(one.release)) for one in opened[:wanted]])
    total = np.concatenate([one.total.ravel() for one in opened[:wanted]]) / steps

    real_parts = {name: replay.parts(transcript.sites[name].cohort, wanted) for name, (replay, _) in sites.items()}
    real = {name: _flat(parts) / steps for name, parts in real_parts.items()}
    usable = ~np.any([np.concatenate([*map(_closed, parts)]) for parts in real_parts.values()], axis=0)
    if not np.allclose(np.rint([*real.values()]).sum(axis=0)[usable], total[usable], rtol=1e-9, atol=0.5):
        raise ProtocolError("the audit cannot repeat this run: a method does not give the same sums twice")

    def change(values: Floats) -> Floats:
        tick()
        moved = np.zeros(len(steps))
        for name, (replay, planter) in sites.items():
            moved += np.abs(_flat(replay.parts(planter.cohort_with(values), wanted)) / steps - real[name])
        return moved

    feature = _find_features(change, model.values, draws[0])
    places = np.flatnonzero((feature >= 0) & usable)
    part_of = np.searchsorted(np.cumsum([one.total.size for one in opened]), places, side="right")
    starts = np.cumsum([0, *(one.total.size for one in opened)])
    within = [places[part_of == part] - starts[part] for part in range(part_of.max(initial=0) + 1)]

    simulated = {name: np.empty((len(draws), len(places))) for name in sites}
    for number, values in enumerate(draws):
        tick()
        for name, (replay, planter) in sites.items():
            parts = replay.parts(planter.cohort_with(values), len(within))
            picked = [part.values.ravel()[at] for part, at in zip(parts, within, strict=True)]
            simulated[name][number] = np.concatenate(picked) / steps[places]
    releases = np.array([one.release.name for one in opened], object)[part_of]
    own = {name: np.rint(numbers[places]) for name, numbers in real.items()}
    return Equations(feature[places], releases, total[places], own, simulated)


def probes(features: int) -> int:
    return 2 * max(features - 1, 1).bit_length()


def _find_features(change: Callable[[Floats], Floats], real: Floats, other: Floats) -> Ints:
    """For each opened number, the feature that moves it, or -1. Each bit of its index is one pair of trials."""
    indices = np.arange(real.shape[1])
    found, clear = np.zeros(1, np.int64), np.ones(1, bool)
    for bit in range(probes(len(indices)) // 2):
        has_bit = (indices >> bit) & 1 == 1
        by_ones, by_zeros = change(np.where(has_bit, other, real)), change(np.where(has_bit, real, other))
        clear = clear & (np.maximum(by_ones, by_zeros) > _DOMINANCE * np.minimum(by_ones, by_zeros))
        found = found | ((by_ones > by_zeros).astype(np.int64) << bit)
    return np.where(clear & (found < len(indices)), found, -1)


def _flat(parts: Iterable[Part]) -> Floats:
    return np.concatenate([part.values.ravel() for part in parts])


def _closed(part: Part) -> np.ndarray:
    """Vetoed, or with weights that a replay would wrongly grant the adversary."""
    veto = part.release.weights != Weights.KNOWN or (False if part.veto is None else part.veto)
    return np.broadcast_to(veto, part.values.shape).ravel()
