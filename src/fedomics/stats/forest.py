"""Decision trees as arrays, and their predictions."""

from typing import NamedTuple

import numpy as np

from fedomics.stats.arrays import Bools, Floats, Ints

LEAF = -1

_CELLS = 1 << 20  # pairs of sample and tree that are walked at once


class Forest(NamedTuple):
    """One entry per node. The roots come first, and every child comes after its parent."""

    trees: int
    feature: Ints  # LEAF where there is no split
    threshold: Floats  # a value above it goes right
    missing_right: Bools
    left: Ints  # the right child is the next node
    counts: Ints  # [nodes, classes]

    def probabilities(self, values: Floats) -> Floats:
        """[samples, classes]: the mean over trees of the classes' shares of the leaf, were all classes equally large.

        Leaves hold whole groups, so without that weighting a rare class would hardly ever win.
        """
        weighted = self.counts / np.maximum(self.counts[: self.trees].sum(axis=0), 1)
        shares = weighted / np.maximum(weighted.sum(axis=1, keepdims=True), 1e-300)
        blocks = np.array_split(values, len(values) * self.trees // _CELLS + 1)
        return np.vstack([shares[self._leaves(block)].mean(axis=1) for block in blocks])

    def importances(self, features: int) -> Floats:
        """Each feature's share of a tree's decrease in Gini impurity, averaged over trees."""
        splits = np.flatnonzero(self.feature != LEAF)
        left, right = self.counts[self.left[splits]], self.counts[self.left[splits] + 1]
        gains, tree = _purity(left) + _purity(right) - _purity(left + right), self._tree_of_nodes()[splits]
        shares = np.bincount(self.feature[splits], gains / np.bincount(tree, gains)[tree], features)
        return shares / max(len(np.unique(tree)), 1)

    def only(self, first: int, trees: int) -> "Forest":
        tree = self._tree_of_nodes()
        kept = (tree >= first) & (tree < first + trees)
        left = np.where(self.feature == LEAF, LEAF, (np.cumsum(kept) - 1)[self.left])
        arrays = self.feature, self.threshold, self.missing_right, left, self.counts
        return Forest._make([trees, *(array[kept] for array in arrays)])

    def _leaves(self, values: Floats) -> Ints:
        nodes = np.tile(np.arange(self.trees), len(values))
        walking = np.arange(len(nodes))
        while len(walking := walking[self.feature[nodes[walking]] != LEAF]):
            at = nodes[walking]
            value = values[walking // self.trees, self.feature[at]]
            nodes[walking] = self.left[at] + np.where(
                np.isnan(value), self.missing_right[at], value > self.threshold[at]
            )
        return nodes.reshape(len(values), self.trees)

    def _tree_of_nodes(self) -> Ints:
        tree, level = np.arange(len(self.feature)), np.arange(self.trees)
        while len(level := level[self.feature[level] != LEAF]):
            children = np.concatenate([self.left[level], self.left[level] + 1])
            tree[children], level = np.tile(tree[level], 2), children
        return tree


def _purity(counts: Ints) -> Floats:
    return np.sum(counts**2, axis=1) / counts.sum(axis=1)
