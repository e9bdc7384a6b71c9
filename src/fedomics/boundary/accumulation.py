"""The arithmetic behind `history`: what the totals of several studies say together about each sample."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fedomics.stats.arrays import Bools, Floats, Ints

_UNIQUE = 1e3  # odds at which a sample has a direction to itself


class Weighting(NamedTuple):
    """What one study's totals weigh its samples by."""

    samples: Ints  # their numbers among the samples of all studies
    columns: Floats
    blur: Floats
    exposures: Floats


def newly_isolated(members: Sequence[Ints], samples: int, min_group: int) -> Bools:
    """The samples that adding and subtracting the studies leaves in a set under `min_group`, once the first is in."""
    membership = np.zeros((samples, len(members)), bool)
    for study, own in enumerate(members):
        membership[own, study] = True
    patterns, group_of, sizes = np.unique(membership, axis=0, return_inverse=True, return_counts=True)
    alone_now, alone_before = (np.sum(_span(p * 1.0) ** 2, axis=1) > 1 - 1e-6 for p in (patterns, patterns[:, 1:]))
    is_a_study = (patterns & (patterns.sum(axis=0) == 1)).any(axis=1)  # then the other sites' samples hide it
    return (alone_now & ~alone_before & ~is_a_study & (sizes < min_group))[group_of.ravel()]


def exposures_before_and_with(earlier: list[Weighting], new: Weighting, samples: int, sites: int) -> Iterator[Floats]:
    """Each sample's, before the new study and with it.

    Each earlier run's own forecast is the best figure there is. The others' columns say how much they add to it.
    """
    hidden = np.ones((len(earlier), samples))
    for row, study in zip(hidden, earlier, strict=True):
        row[study.samples] -= study.exposures
    alone = np.array([_odds([study], samples, sites) for study in earlier])
    for studies in (earlier, [*earlier, new]):
        yield 1 - np.min(hidden * np.minimum((1 + alone) / (1 + _odds(studies, samples, sites)), 1), axis=0)


def exposures_of(study: Weighting, samples: int, sites: int) -> Floats:
    """Each sample's, from that study's columns alone."""
    odds = _odds([study], samples, sites)
    return odds / (1 + odds)


def _odds(studies: Sequence[Weighting], samples: int, sites: int) -> Floats:
    """Each sample's leverage over the rest, if every site held samples like this one's others."""
    blur = np.concatenate([study.blur for study in studies])
    columns, start = np.zeros((samples, len(blur))), 0
    for study in studies:
        columns[study.samples, start : (start := start + len(study.blur))] = study.columns
    exact, blurred = _span(columns[:, blur == 0]), columns[:, blur > 0] * np.sqrt(sites / blur[blur > 0])
    directions, strengths, _ = np.linalg.svd(blurred - exact @ (exact.T @ blurred), full_matrices=False)
    leverage = np.sum(exact**2, axis=1) + directions**2 @ (strengths**2 / (1 + strengths**2))
    return np.minimum(leverage / sites / np.maximum(1 - leverage, 1e-12), _UNIQUE)


def _span(columns: Floats) -> Floats:
    """An orthonormal basis."""
    directions, strengths, _ = np.linalg.svd(columns, full_matrices=False)
    return directions[:, strengths > 1e-5 * strengths.max(initial=0)]
