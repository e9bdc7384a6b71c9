"""The maximum of a function known on an even grid."""

import numpy as np

from fedomics.stats.arrays import Floats


def maximize_on_grid(grid: Floats, values: Floats) -> Floats:
    """Where the cubic spline through each column of `values` peaks, next to its largest value.

    R: edgeR's maximizeInterpolant. The spline is Forsythe, Malcolm and Moler's: at each end its third derivative is
    that of the cubic through the four nearest points.

    >>> grid = np.arange(6.0)
    >>> maximize_on_grid(grid, -((grid[:, None] - 2.25) ** 2)).round(12)
    array([2.25])
    """
    columns = np.arange(values.shape[1])
    top = values.argmax(axis=0)
    values = values - values[top, columns]
    bends = _second_derivatives(len(grid)) @ values
    best, height = top.astype(float), np.zeros(len(columns))
    for start in (top - 1, top):
        left = np.clip(start, 0, len(grid) - 2)
        value, bend = values[left, columns], bends[left, columns]
        cubic = (bends[left + 1, columns] - bend) / 6
        square = bend / 2
        slope = values[left + 1, columns] - value - square - cubic
        with np.errstate(invalid="ignore", divide="ignore"):
            peak = slope / (np.sqrt(square**2 - 3 * cubic * slope) - square)
            there = value + peak * (slope + peak * (square + peak * cubic))
        higher = (start == left) & (peak > 0) & (peak < 1) & (there > height)
        best, height = np.where(higher, left + peak, best), np.where(higher, there, height)
    return grid[0] + best * (grid[1] - grid[0])


def _second_derivatives(points: int) -> Floats:
    """The matrix that takes values at unit spacing to the spline's second derivatives there."""
    identity = np.eye(points)
    first, second, third = (np.diff(identity, order, axis=0) for order in (1, 2, 3))
    continuity = (second + 6 * identity[1:-1]) / 6
    return np.linalg.solve(np.vstack([first[0], continuity, first[-1]]), np.vstack([third[0], second, third[-1]]))
