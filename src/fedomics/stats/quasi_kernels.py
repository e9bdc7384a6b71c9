"""Leverages and adjusted deviances of one site's samples, from their fitted means. `quasi.py` is the interface.

The layout is that of `negbin_kernels.py`: blocks of genes, which are on the last axis and in the innermost loop.
"""

import numba
import numpy as np

from fedomics.stats.arrays import Floats, Ints
from fedomics.stats.compiled import kernel, log, read_only, routine
from fedomics.stats.deviance_moments import LOWEST_LOG_MEAN, POINTS_PER_UNIT
from fedomics.stats.negbin_kernels import BLOCK, TINY, clipped, unit_deviances

SATURATED = 1e-4  # a sample whose leverage is this near to 1 has no residual


@routine
def remove_groups(columns: Floats, weights: Floats, leverages: Floats, bounds: Ints, work: Floats, width: int) -> None:
    """Centre each column on its weighted mean in each group."""
    for group in range(len(bounds) - 1):
        first, end = bounds[group], bounds[group + 1]
        for g in range(width):
            work[0, g] = TINY
        for i in range(first, end):
            for g in range(width):
                work[0, g] += weights[i, g]
        for g in range(width):
            work[0, g] = 1.0 / work[0, g]
        for i in range(first, end):
            for g in range(width):
                leverages[i, g] = weights[i, g] * work[0, g]
        for j in range(len(columns)):
            for g in range(width):
                work[1, g] = 0.0
            for i in range(first, end):
                for g in range(width):
                    work[1, g] += leverages[i, g] * columns[j, i, g]
            for i in range(first, end):
                for g in range(width):
                    columns[j, i, g] -= work[1, g]


@routine
def weighted_product(total: Floats, left: Floats, right: Floats, weights: Floats, width: int) -> None:
    for g in range(width):
        total[g] = 0.0
    for i in range(len(weights)):
        for g in range(width):
            total[g] += weights[i, g] * left[i, g] * right[i, g]


@routine
def remove_column(columns: Floats, j: int, weights: Floats, leverages: Floats, work: Floats, width: int) -> None:
    """Take a local column out of the later ones, by weighted least squares."""
    weighted_product(work[0], columns[j], columns[j], weights, width)
    for g in range(width):
        work[1, g] = TINY
    for i in range(len(weights)):
        for g in range(width):
            work[1, g] += 1e-12 * weights[i, g]  # what rounding can leave of a column that has no information
    for g in range(width):
        work[0, g] = 1.0 / work[0, g] if work[0, g] > work[1, g] else 0.0
    for i in range(len(weights)):
        for g in range(width):
            leverages[i, g] += weights[i, g] * columns[j, i, g] ** 2 * work[0, g]
    for k in range(j + 1, len(columns)):
        weighted_product(work[1], columns[j], columns[k], weights, width)
        for i in range(len(weights)):
            for g in range(width):
                columns[k, i, g] -= work[1, g] * work[0, g] * columns[j, i, g]


def _evaluate(
    all_counts: Floats,
    order: Ints,
    genes: Ints,
    means: Floats,
    design: Floats,
    bounds: Ints,
    frame: Floats,
    phi: float,
    quasi: float,
    moments: Floats,
    out: Floats,
    first: int,
    end: int,
) -> None:
    """Without `moments`, write the information in the frame. With them, the frame must make all sites' information
    the identity, and the adjusted deviance and degrees of freedom are written."""
    samples, size = design.shape
    shared, local = len(frame), size - len(frame)
    columns, framed = np.empty((size, samples, BLOCK)), np.empty((shared, BLOCK))
    weights, leverages, work = np.empty((samples, BLOCK)), np.zeros((samples, BLOCK)), np.empty((4, BLOCK))
    sums, axes = np.empty((len(out), BLOCK)), np.empty((shared, shared, BLOCK))
    last_place, log_quasi = moments.shape[1] - 1.000001, log(quasi)
    for start in range(first, end, BLOCK):
        width, at = min(BLOCK, end - start), np.uint64(start)
        for i in range(samples):
            for g in range(width):
                mean = means[i, at + np.uint64(g)]
                weights[i, g] = mean / (1.0 + phi * mean)
                leverages[i, g] = 0.0
            for j in range(size):
                x = design[i, j]
                for g in range(width):
                    columns[j, i, g] = x
        remove_groups(columns, weights, leverages, bounds, work, width)
        for j in range(local):
            remove_column(columns, j, weights, leverages, work, width)
        for a in range(shared):
            for j in range(shared):
                for g in range(width):
                    axes[a, j, g] = frame[a, j, at + np.uint64(g)]

        for k in range(len(out)):
            for g in range(width):
                sums[k, g] = 0.0
        for i in range(samples):
            for a in range(shared):
                for g in range(width):
                    framed[a, g] = 0.0
                for j in range(shared):
                    for g in range(width):
                        framed[a, g] += axes[a, j, g] * columns[local + j, i, g]
            if not len(moments):
                for a in range(shared):
                    for b in range(a + 1):
                        entry = np.uint64(a * (a + 1) // 2 + b)
                        for g in range(width):
                            sums[entry, g] += weights[i, g] * framed[a, g] * framed[b, g]
                continue
            for a in range(shared):
                for g in range(width):
                    leverages[i, g] += weights[i, g] * framed[a, g] ** 2
            row = np.uint64(order[i])
            for g in range(width):
                work[0, g] = all_counts[row, np.uint64(genes[at + np.uint64(g)])]
                work[1, g] = means[i, at + np.uint64(g)]
            for g in range(width):
                room, mean = 1.0 - leverages[i, g], work[1, g]
                live = 1.0 if room >= SATURATED else 0.0
                work[0, g] = live * unit_deviances(work[0, g], mean, phi)[1]
                work[2, g] = live * room
                place = (log(mean + TINY) - log_quasi - LOWEST_LOG_MEAN) * POINTS_PER_UNIT
                work[3, g] = min(max(place, 0.0), last_place)
            for g in range(width):
                below = np.uint64(np.int32(work[3, g]))
                above, share = below + np.uint64(1), work[3, g] - np.int32(work[3, g])
                sums[0, g] += work[0, g] * (moments[0, below] + share * (moments[0, above] - moments[0, below]))
                sums[1, g] += work[2, g] * (moments[1, below] + share * (moments[1, above] - moments[1, below]))
        for k in range(len(out)):
            for g in range(width):
                out[k, at + np.uint64(g)] = sums[k, g] if len(moments) else clipped(sums[k, g])


_index, _indices, _number = numba.int64, read_only(1, numba.int64), numba.float64
evaluate = kernel(
    _evaluate,
    numba.void(
        *(read_only(2), _indices, _indices, read_only(2), read_only(2), _indices, read_only(3)),
        *(_number, _number, read_only(2), _number[:, ::1], _index, _index),
    ),
)
