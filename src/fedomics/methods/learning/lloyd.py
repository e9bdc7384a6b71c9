"""Lloyd's iterations on scores, for all starts and all numbers of clusters at once.

Two trial clusters can differ by one sample, in successive iterations or in different starts. So each site adds noise to
a cluster's sum about as large as its largest score. The noise is a secret function of the members: it is new whenever
they differ, and cannot be averaged away while they stay.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fedomics.boundary.releases import CLUSTER_FIT, CLUSTER_SUMS
from fedomics.boundary.sites import Sites
from fedomics.methods.learning.components import Components
from fedomics.methods.quorum import fewest_values
from fedomics.stats.arrays import Floats, Ints

RELEASES = (CLUSTER_SUMS, CLUSTER_FIT)

_NOISE = 0.7  # of the largest score
_ITERATIONS = 12
_LAST_REPAIR = 9
_SHAKES = (3, 6)
_JOLT = 0.3
_BLENDS = (4, 8, 16, 200)


class Clustering(NamedTuple):
    centres: Floats  # [k, components], the largest cluster first
    inertia: float
    total: float  # the inertia of one cluster
    silhouette: float
    smallest: float  # cluster's size

    def assign(self, scores: Floats) -> Ints:
        return _distances(scores[:, : self.centres.shape[1]], self.centres[None])[:, 0].argmin(axis=1)


def cluster(found: Components, ks: list[int], starts: int, seed: int, sites: Sites) -> list[Clustering]:
    """The best start for each number of clusters."""
    samples, variances = found.profiles.samples, found.variances[: found.wanted]
    unit = np.sqrt(math.fsum(variances) / samples)  # so that sums are rounded relative to one sample
    scores = found.scores[:, : found.wanted] * found.weights[:, None] / unit
    planner = _Planner(np.sqrt(variances / samples) / unit, fewest_values(sites), np.random.default_rng(seed))
    tokens = found.secret.random("members").integers(1 << 64, size=len(scores) + 1, dtype=np.uint64)
    size = _NOISE * np.abs(scores).max(axis=0, initial=0) * (not sites.exact)

    def sums(centres: Floats) -> Floats:
        members = _members(_distances(scores, centres))
        noise = size * _keyed_noise(members.astype(np.uint64) @ tokens[1:] + tokens[0], len(size))
        return np.column_stack([members.sum(axis=1), members @ scores + noise]).reshape(*centres.shape[:2], -1)

    trials = sites.once(lambda: planner.start(ks, starts))
    for _ in range(_ITERATIONS):
        trials = sites.sum_then(planner.move, *(CLUSTER_SUMS.of(sums(centres)) for centres in trials))
    trials = sites.sum_then(planner.blend, *(CLUSTER_FIT.of(_fit(scores, centres)) for centres in trials))
    parts = CLUSTER_FIT.of(np.sum(scores**2)), *(CLUSTER_FIT.of(_fit(scores, centres)) for centres in trials)
    total, best = sites.sum_then(lambda total, *fits: (float(total), planner.best(*fits)), *parts)
    return [
        Clustering(centres * unit, inertia * unit**2, total * unit**2, silhouettes / samples, smallest)
        for centres, inertia, silhouettes, smallest in best
    ]


def _distances(scores: Floats, centres: Floats) -> Floats:
    """[samples, starts, k], squared."""
    products = (scores @ centres.reshape(-1, centres.shape[2]).T).reshape(len(scores), *centres.shape[:2])
    return np.maximum(np.sum(scores**2, axis=1)[:, None, None] - 2 * products + np.sum(centres**2, axis=2), 0)


def _members(distances: Floats) -> Floats:
    """[starts x k, samples]"""
    samples, starts, k = distances.shape
    return np.eye(k)[distances.argmin(axis=2)].reshape(samples, starts * k).T


def _fit(scores: Floats, centres: Floats) -> Floats:
    """For each start: the inertia, the sum of silhouettes measured to the centres, and each cluster's size."""
    distances = _distances(scores, centres)
    nearest, second = np.moveaxis(np.sort(distances, axis=2)[..., :2], 2, 0)
    silhouettes = 1 - np.sqrt(nearest / np.maximum(second, 1e-300))
    sizes = _members(distances).sum(axis=1).reshape(centres.shape[:2])
    return np.column_stack([nearest.sum(axis=0), silhouettes.sum(axis=0), sizes])


def _keyed_noise(keys: np.ndarray, width: int) -> Floats:
    """[keys, width] standard normal numbers: one multiply-and-shift hash of each key and column."""
    mixed = keys[:, None] + np.arange(1, width + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(3):
        mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return ndtri(((mixed >> np.uint64(12)) + 0.5) / 2.0**52)


class _Planner:
    """Moves the centres. Only the hub calls these methods."""

    def __init__(self, spread: Floats, least: int, random: np.random.Generator) -> None:
        self._spread, self._least, self._random = spread, least, random
        self._iteration = 0

    def start(self, ks: list[int], starts: int) -> list[Floats]:
        self._trials = [self._random.standard_normal((starts, k, len(self._spread))) * self._spread / 4 for k in ks]
        return self._trials

    def move(self, *totals: Floats) -> list[Floats]:
        self._iteration += 1
        self._trials = [self._moved(total[..., 0], total[..., 1:]) for total in totals]
        return self._trials

    def blend(self, *fits: Floats) -> list[Floats]:
        """The best start, and its averages with the next best. Those with other members have other noise."""
        for index, (starts, fit) in enumerate(zip(self._trials, fits, strict=True)):
            ranked = starts[self._ranking(fit)]
            partners = _distances(ranked[0], ranked).argmin(axis=2).T
            alike = [own[order] for own, order in zip(ranked, partners, strict=True) if len(set(order)) == len(order)]
            self._trials[index] = np.array([ranked[0], *(np.mean(alike[:count], axis=0) for count in _BLENDS if alike)])
        return self._trials

    def best(self, *fits: Floats) -> list[tuple[Floats, float, float, float]]:
        """For each k: the centres, the inertia, the sum of silhouettes, and the size of the smallest cluster."""
        found = []
        for starts, fit in zip(self._trials, fits, strict=True):
            start = self._ranking(fit)[0]
            sizes = fit[start, 2:]
            found.append((starts[start, np.argsort(-sizes, kind="stable")], fit[start, 0], fit[start, 1], sizes.min()))
        return found

    def _ranking(self, fit: Floats) -> Ints:
        """By inertia, but a start in which every cluster is at least a group goes before any other."""
        return np.lexsort((fit[:, 0], np.sum(fit[:, 2:] < self._least, axis=1)))

    def _moved(self, sizes: Floats, sums: Floats) -> Floats:
        centres = sums / np.maximum(sizes, 1)[..., None]
        for start, (own, counts) in enumerate(zip(centres, sizes.copy(), strict=True)):
            # The centre of a cluster that is smaller than a group is spent on splitting a large one.
            spare = np.flatnonzero(counts < self._least).tolist() if self._iteration <= _LAST_REPAIR else []
            if not spare and self._iteration in _SHAKES and start % 3 and len(own) > 2:
                spare = [_merge_closest(own, counts)]
            for free in spare:
                counts[free] *= counts.sum() == counts[free]
                large = self._random.choice(len(own), p=counts**3 / np.sum(counts**3))
                step = self._random.standard_normal(len(self._spread)) * self._spread / 100
                own[free], own[large] = own[large] + step, own[large] - step
                counts[[free, large]] = counts[large] / 2
        if self._iteration < _ITERATIONS:  # starts that have met would only repeat each other
            firsts = np.unique(np.sort(centres[..., 0], axis=1), axis=0, return_index=True)[1]
            repeats = np.delete(np.arange(len(centres)), firsts)
            centres[repeats] += self._random.standard_normal(centres[repeats].shape) * self._spread * _JOLT
        return centres


def _merge_closest(centres: Floats, sizes: Floats) -> int:
    """Join the two clusters whose union costs least, and return the one that is now free.

    Without the samples there is no k-means++, and a random start often puts two centres in one true cluster.
    """
    costs = np.sum((centres[:, None] - centres) ** 2, axis=2) / (1 / sizes[:, None] + 1 / sizes)
    np.fill_diagonal(costs, np.inf)
    kept, free = pair = list(divmod(int(costs.argmin()), len(sizes)))
    centres[kept] = sizes[pair] @ centres[pair] / sizes[pair].sum()
    return free
