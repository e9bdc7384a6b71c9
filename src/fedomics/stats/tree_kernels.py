"""Counting samples in the nodes of trees, and choosing splits from the summed counts.

A value is reduced to its level: how many of its feature's 15 thresholds it exceeds. A node sees only four bins of
levels, cut at thresholds `first`, `first + 4` and `first + 8`. A class's counts in the three lower bins and of missing
values are packed into one number of 52 bits. The fourth bin is the rest.
"""

from typing import Any

import numba
import numpy as np

from fedomics.stats.compiled import kernel

THRESHOLDS = 15
MISSING = THRESHOLDS + 1  # the level of a missing value
SPACING = 4
FIRSTS = THRESHOLDS - 2 * SPACING
BITS = 13

_MASK = (1 << BITS) - 1
_BINS = np.clip((np.arange(MISSING + 1) - np.arange(FIRSTS)[:, None] + SPACING - 1) // SPACING, 0, 3)
_INCREMENTS = np.where(_BINS < 3, 1 << (BITS * _BINS), 0)  # [first, level]
_INCREMENTS[:, MISSING] = 1 << (3 * BITS)


def _find_levels(values: Any, thresholds: Any, levels: Any, start: int, stop: int) -> None:
    """`values` is [samples, features], `thresholds` [15, features] and `levels` [features, samples]."""
    cuts, row = thresholds[:, start:stop].copy(), np.empty(stop - start, np.int64)
    for sample in range(len(values)):
        own = values[sample, start:stop]
        for feature in range(len(row)):
            level = 0
            for cut in range(THRESHOLDS):
                level += own[feature] > cuts[cut, feature]
            row[feature] = level if own[feature] == own[feature] else MISSING
        for feature in range(len(row)):
            levels[start + feature, sample] = row[feature]


def _count(levels: Any, order: Any, plans: Any, bounds: Any, samples: Any, out: Any) -> None:
    """`out` is [nodes, classes, candidates]. `bounds` cuts `samples` by node and class.

    A node's plan is its `first` threshold, and the start and stride of its walk through the features in `order`.
    """
    nodes, classes, candidates = out.shape
    flat, width = levels.reshape(-1), levels.shape[1]
    rows = np.empty(candidates + 3, np.uint64)
    rows[:] = 0
    for node in range(nodes):
        increments, place = _INCREMENTS[plans[node, 0]], plans[node, 1]
        for candidate in range(candidates):
            rows[candidate] = order[place] * width
            place += plans[node, 2]
            place -= len(order) * (place >= len(order))
        for group in range(classes):
            members = samples[bounds[node * classes + group] : bounds[node * classes + group + 1]]
            for candidate in range(0, candidates, 4):  # four at a time, so that their loads overlap
                a = b = c = d = 0
                row_a, row_b, row_c, row_d = (
                    rows[candidate],
                    rows[candidate + 1],
                    rows[candidate + 2],
                    rows[candidate + 3],
                )
                for member in members:
                    sample = np.uint64(member)
                    a += increments[flat[row_a + sample]]
                    b += increments[flat[row_b + sample]]
                    c += increments[flat[row_c + sample]]
                    d += increments[flat[row_d + sample]]
                for offset, total in enumerate((a, b, c, d)):
                    if candidate + offset < candidates:
                        out[node, group, candidate + offset] = total


def _choose(packed: Any, counts: Any, least: int, choices: Any, lefts: Any) -> None:
    """For each node, the split with the least Gini impurity that leaves `least` samples on both sides.

    Writes its candidate, its cut from 0 to 2 and whether missing values go right; and the left side's counts.
    """
    nodes, classes, candidates = packed.shape
    sums, left = np.empty((3, candidates)), np.empty((classes, candidates))
    for node in range(nodes):
        size, best, gaps = counts[node].sum(), 0.0, False
        for group in range(classes):
            best += counts[node, group] ** 2 / size * (1 + 1e-9)
            for candidate in range(candidates):
                gaps |= packed[node, group, candidate] >= 1 << (3 * BITS)
        for option in range(6 if gaps else 3):
            cut, missing_left = (option + 1) % 3, option // 3  # the middle cut wins a tie
            sums[:] = 0.0
            for group in range(classes):
                for candidate in range(candidates):
                    word = np.int64(packed[node, group, candidate])
                    below = (word & _MASK) + (cut > 0) * (word >> BITS & _MASK) + (cut > 1) * (word >> 2 * BITS & _MASK)
                    count = float(below + missing_left * (word >> 3 * BITS))
                    left[group, candidate] = count
                    sums[0, candidate] += count
                    sums[1, candidate] += count * count
                    sums[2, candidate] += (counts[node, group] - count) ** 2
            for candidate in range(candidates):
                on_left, on_right = sums[0, candidate], size - sums[0, candidate]
                scaled = sums[1, candidate] * on_right + sums[2, candidate] * on_left
                if scaled > best * on_left * on_right and min(on_left, on_right) >= least:
                    best, missing = scaled / (on_left * on_right) * (1 + 1e-12), False
                    for group in range(classes):
                        lefts[node, group] = left[group, candidate]
                        missing |= packed[node, group, candidate] >= 1 << (3 * BITS)
                    choices[node, 0], choices[node, 1] = candidate, cut
                    choices[node, 2] = not missing_left if missing else on_right > on_left


def _array(kind: Any, dimensions: int, readonly: bool = True) -> Any:
    return numba.types.Array(kind, dimensions, "C", readonly=readonly)


_int, _float = numba.int64, numba.float64
find_levels = kernel(
    _find_levels, numba.void(_array(_float, 2), _array(_float, 2), _array(numba.uint8, 2, False), _int, _int)
)
count = kernel(
    _count,
    numba.void(
        _array(numba.uint8, 2),
        _array(_int, 1),
        _array(_int, 2),
        _array(_int, 1),
        _array(_int, 1),
        _array(_float, 3, False),
    ),
)
choose = kernel(
    _choose, numba.void(_array(_float, 3), _array(_int, 2), _int, _array(_int, 2, False), _array(_int, 2, False))
)
