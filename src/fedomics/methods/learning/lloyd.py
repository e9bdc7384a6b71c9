"""Lloyd's iterations on scores, for all starts and all numbers of clusters at once.

Two trial clusters can differ by one sample, in successive iterations or in different starts. So each site adds noise to
a cluster's sum that is as large as its largest score. The noise is a secret function of the members: it is new whenever
they differ, and cannot be averaged away while they stay.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fedomics.boundary.learning_releases import CLUSTER_FIT, CLUSTER_SUMS
from fedomics.boundary.sites import Sites
from fedomics.methods.learning.components import Components
from fedomics.methods.linear.coverage import fewest_values
from fedomics.stats.arrays import Floats, Ints

RELEASES = (CLUSTER_SUMS, CLUSTER_FIT)

_ITERATIONS = 14
_LAST_REPAIR = 9
_SHAKES = (3, 6)


class Clustering(NamedTuple):
    centres: Floats  # [k, components], the largest cluster first
    inertia: float
    silhouette: float
    smallest: float  # cluster's size

    def assign(self, scores: Floats) -> Ints:
        return _distances(scores, self.centres[None])[:, 0].argmin(axis=1)


def cluster(found: Components, ks: list[int], starts: int, seed: int, sites: Sites) -> list[Clustering]:
    """The best start for each number of clusters."""
    scores, samples = found.scores * found.weights[:, None], found.profiles.samples
    planner = _Planner(np.sqrt(found.variances / samples), fewest_values(sites), np.random.default_rng(seed))
    tokens = found.secret.random("members").integers(1 << 64, size=len(scores) + 1, dtype=np.uint64)
    size = np.abs(scores).max(axis=0, initial=0) * (not sites.exact)

    def sums(centres: Floats) -> Floats:
        members = _members(_distances(scores, centres))
        noise = size * _keyed_noise(members.astype(np.uint64) @ tokens[1:] + tokens[0], len(size))
        return np.column_stack([members.sum(axis=1), members @ scores + noise]).reshape(*centres.shape[:2], -1)

    trials, settled = sites.once(lambda: planner.start(ks, starts)), False
    while not settled:
        trials, settled = sites.sum_then(planner.move, *(CLUSTER_SUMS.of(sums(centres)) for centres in trials))

    def best(*fits: Floats) -> list[Clustering]:
        return [planner.best(centres, fit, samples) for centres, fit in zip(trials, fits, strict=True)]

    return [*map(Clustering._make, sites.sum_then(best, *(CLUSTER_FIT.of(_fit(scores, c)) for c in trials)))]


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

    def move(self, *totals: Floats) -> tuple[list[Floats], bool]:
        """The new centres, and whether they are the last."""
        self._iteration += 1
        before, self._trials = self._trials, [self._moved(total[..., 0], total[..., 1:]) for total in totals]
        unmoved = self._iteration > max(_SHAKES) and all(map(np.array_equal, before, self._trials))
        return self._trials, unmoved or self._iteration == _ITERATIONS

    def best(self, centres: Floats, fit: Floats, samples: int) -> Clustering:
        """A start in which every cluster is at least a group goes before any other."""
        inertia, silhouettes, sizes = fit[:, 0], fit[:, 1], fit[:, 2:]
        start = np.lexsort((inertia, np.sum(sizes < self._least, axis=1)))[0]
        ordered = centres[start, np.argsort(-sizes[start], kind="stable")]
        return Clustering(ordered, inertia[start], silhouettes[start] / samples, sizes[start].min())

    def _moved(self, sizes: Floats, sums: Floats) -> Floats:
        centres = sums / np.maximum(sizes, 1)[..., None]
        for start, (own, counts) in enumerate(zip(centres, sizes.copy(), strict=True)):
            spare = np.flatnonzero(counts < self._least).tolist() if self._iteration <= _LAST_REPAIR else []
            if not spare and self._iteration in _SHAKES and start % 3 and len(own) > 2:
                spare = [_merge_closest(own, counts)]
            for free in spare:
                counts[free] *= counts.sum() == counts[free]
                large = self._random.choice(len(own), p=counts**3 / np.sum(counts**3))
                step = self._random.standard_normal(len(self._spread)) * self._spread / 100
                own[free], own[large] = own[large] + step, own[large] - step
                counts[[free, large]] = counts[large] / 2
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
