"""Growing several forests at once, a level per round, from summed counts."""

import math
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import FOLD_SIZES, NODE_COUNTS, NODE_COUNTS_WITHOUT_SITE
from fedomics.boundary.sites import Sites
from fedomics.methods.learning.profiles import Profiles
from fedomics.methods.quorum import fewest_values
from fedomics.methods.secret import Secret
from fedomics.stats import tree_kernels as kernels
from fedomics.stats.arrays import Bools, Floats, Ints
from fedomics.stats.forest import LEAF, Forest
from fedomics.stats.threads import WORKERS, in_parallel
from fedomics.study.learning import RandomForest

RELEASES = (FOLD_SIZES, NODE_COUNTS, NODE_COUNTS_WITHOUT_SITE)

_QUANTILES = np.round([NormalDist().inv_cdf(k / (kernels.THRESHOLDS + 1)) for k in range(1, kernels.THRESHOLDS + 1)], 4)
_DRAWN = 1 - 1 / math.e  # the share of samples that a bootstrap draws at least once
_MOST_DRAWN = 0.9 * 2**kernels.BITS  # of one class
_FEW_FEATURES = 10  # each offers only three cuts, so a small table needs more than its square root
_BLOCK = 256  # features


class _Layer(NamedTuple):
    """The nodes of all trees at one depth, as in a `Forest`."""

    feature: Ints
    threshold: Floats
    missing_right: Bools
    left: Ints
    counts: Ints

    @classmethod
    def of_leaves(cls, counts: Ints) -> "_Layer":
        nodes = len(counts)
        return cls(np.full(nodes, LEAF), np.zeros(nodes), np.zeros(nodes, bool), np.full(nodes, LEAF), counts)


def grow_forests(
    step: RandomForest,
    profiles: Profiles,
    truth: Ints,
    training: Bools,
    sizes: Ints,
    without_site: int,
    seed: tuple[int, ...],
    sites: Sites,
) -> Forest:
    """The trees of all forests, in order. `training` is [forests, own samples], and `sizes` [forests, classes].

    The first `without_site` forests each leave out a site. A sample counts once in a tree, however often the bootstrap
    draws it: a larger weight would mark it in every feature's counts.
    """
    least, classes, features = fewest_values(sites), sizes.shape[1], len(profiles.features)
    candidates = min(step.max_features or max(math.isqrt(features), min(features // 2, _FEW_FEATURES)), features)
    thresholds = profiles.means + profiles.deviations * _QUANTILES[:, None]
    levels = _levels(profiles.values, thresholds)

    # Own samples are followed as pairs of a node and a sample. At first the nodes are the roots.
    trees = len(training) * step.trees
    node, sample = _draw_bags(step.trees, truth, training, sizes, least, Secret(profiles.values, seed))
    own = np.bincount(node * classes + truth[sample], minlength=trees * classes).reshape(-1, classes)
    planner = _Planner(profiles.matrix, least, np.random.default_rng(seed))
    counts, order, plans = sites.sum_then(planner.roots, FOLD_SIZES.of(own))

    layers: list[_Layer] = []
    tree, nodes_so_far = np.arange(trees), 0
    for depth in range(step.max_depth + 1):
        layers.append(layer := _Layer.of_leaves(counts))
        nodes_so_far += len(counts)
        counted, growing = _counted(counts, least)
        if depth == step.max_depth or not len(growing):
            break

        # Count each growing node's classes in the bins of its candidate features.
        sites.phase(f"level {depth + 1}")
        staying = counted[node, truth[sample]] > 0
        node, sample = (np.cumsum(counted.any(axis=1)) - 1)[node[staying]], sample[staying]
        packed = _count(levels, order, plans, node * classes + truth[sample], sample, classes, candidates)
        site_level, other = np.split(packed, [np.searchsorted(tree[growing], without_site * step.trees)])
        parts = [part for part in (NODE_COUNTS_WITHOUT_SITE.of(site_level), NODE_COUNTS.of(other)) if len(part.values)]

        # The hub chooses the splits.
        work = partial(planner.split, counted[growing], order, plans)
        found, feature, cut, missing_right, counts, plans = sites.sum_then(work, *parts)
        parents = growing[found]
        layer.feature[parents], layer.threshold[parents] = feature, thresholds[cut, feature]
        layer.missing_right[parents], layer.left[parents] = missing_right, nodes_so_far + 2 * np.arange(len(parents))

        # Send the samples down to the children.
        split, sample = (np.cumsum(found) - 1)[node[found[node]]], sample[found[node]]
        level = levels[feature[split], sample]
        node = 2 * split + np.where(level == kernels.MISSING, missing_right[split], level > cut[split])
        tree = np.repeat(tree[parents], 2)

    return Forest._make([trees, *map(np.concatenate, zip(*layers, strict=True))])


def _draw_bags(trees: int, truth: Ints, training: Bools, sizes: Ints, least: int, secret: Secret) -> tuple[Ints, ...]:
    """Each pair of a tree and an own sample that it draws. A small class is drawn more fully, so that it can split."""
    rates = np.minimum(np.maximum(_DRAWN, 2 * least / np.maximum(sizes, 1)), _MOST_DRAWN / np.maximum(sizes, 1))
    chances = np.repeat(rates[:, truth] * training, trees, axis=0)
    return np.nonzero(secret.random("bags").random(chances.shape) < chances)


def _counted(counts: Ints, least: int) -> tuple[Ints, Ints]:
    """The counts that are described further, and the nodes that have any.

    A class with few samples in a node is not: over many trees, its counts would draw the profile of an unusual patient.
    """
    counted = counts * (counts >= least)
    counted *= np.count_nonzero(counted, axis=1, keepdims=True) > 1
    return counted, np.flatnonzero(counted.any(axis=1))


class _Planner:
    """Chooses the splits, and what the next nodes look at. Only the hub calls these methods."""

    def __init__(self, matrix: Ints, least: int, random: np.random.Generator) -> None:
        # A small matrix is listed several times, so that each offers candidates by the square root of its size.
        sizes = np.bincount(matrix)
        self._listed = np.repeat(np.arange(len(matrix)), np.rint(np.sqrt(sizes.max() / sizes[matrix])).astype(int))
        self._entries, self._least, self._random = len(self._listed), least, random

    def roots(self, counts: Floats) -> tuple[Ints, Ints, Ints]:
        numbers = np.arange(1, self._entries + 1)
        self._strides = numbers[np.gcd(numbers, self._entries) == 1]  # which never meet an entry twice
        return counts.astype(np.int64), self._random.permutation(self._listed), self._plans(counts.astype(np.int64))

    def split(
        self, counts: Ints, order: Ints, plans: Ints, *totals: Floats
    ) -> tuple[Bools, Ints, Ints, Bools, Ints, Ints]:
        choices, lefts = np.full((len(counts), 3), LEAF), np.zeros_like(counts)
        packed = np.concatenate(totals)
        in_parallel(
            lambda s: kernels.choose(packed[s], counts[s], self._least, choices[s], lefts[s]), _shares(len(counts))
        )
        found = choices[:, 0] != LEAF
        (candidate, cut, missing_right), (first, start, stride) = choices[found].T, plans[found].T
        children = np.stack([lefts, counts - lefts], axis=1)[found].reshape(-1, counts.shape[1])
        feature = order[(start + candidate * stride) % self._entries]
        return found, feature, first + kernels.SPACING * cut, missing_right > 0, children, self._plans(children)

    def _plans(self, counts: Ints) -> Ints:
        size = len(_counted(counts, self._least)[1])
        firsts, starts = (self._random.integers(limit, size=size) for limit in (kernels.FIRSTS, self._entries))
        return np.column_stack([firsts, starts, self._random.choice(self._strides, size)])


def _levels(values: Floats, thresholds: Floats) -> np.ndarray:
    values, levels = np.ascontiguousarray(values), np.empty(values.shape[::-1], np.uint8)
    starts = range(0, len(levels) if len(values) else 0, _BLOCK)
    in_parallel(lambda at: kernels.find_levels(values, thresholds, levels, at, min(at + _BLOCK, len(levels))), starts)
    return levels


def _count(
    levels: np.ndarray, order: Ints, plans: Ints, group: Ints, sample: Ints, classes: int, candidates: int
) -> Floats:
    packed = np.zeros((len(plans), classes, candidates))
    bounds = np.concatenate([[0], np.cumsum(np.bincount(group, minlength=len(plans) * classes))])
    sample = sample[np.argsort(group, kind="stable")]
    shares = _shares(len(plans)) if len(sample) else []
    in_parallel(
        lambda s: kernels.count(levels, order, plans[s], bounds[s.start * classes :], sample, packed[s]), shares
    )
    return packed


def _shares(nodes: int) -> list[slice]:
    width = max(nodes // WORKERS + 1, 64)
    return [slice(start, start + width) for start in range(0, nodes, width)]
