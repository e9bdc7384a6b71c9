"""Linear algebra on stacks of small matrices, one per gene, with the genes on the last axis.

LAPACK would be called once per gene. Here each operation runs along all genes.
"""

import numpy as np

from fedomics.stats.arrays import Bools, Floats


def unpack(triangles: Floats) -> Floats:
    """Packed lower triangles, row by row, to square matrices with zeros above the diagonal."""
    size = int(np.sqrt(2 * len(triangles)))
    square = np.zeros((size, size, triangles.shape[1]))
    square[np.tril_indices(size)] = triangles
    return square


def symmetric(triangles: Floats) -> Floats:
    """Packed lower triangles to whole symmetric matrices."""
    square = unpack(triangles)
    square[np.tril_indices(len(square))[::-1]] = triangles
    return square


def cholesky(matrices: Floats, floor: float) -> Bools:
    """Factor lower triangles in place. A pivot below `floor` is raised to it; returns where, as [size, genes]."""
    floored = np.empty(matrices.shape[1:], bool)
    for j in range(len(matrices)):
        column = matrices[j:, j]
        if j:
            column -= np.einsum("ikg,kg->ig", matrices[j:, :j], matrices[j, :j])
        floored[j] = column[0] < floor
        column[0] = np.maximum(column[0], floor)
        column /= np.sqrt(column[0])
    return floored


def solve_lower(lower: Floats, right: Floats) -> Floats:
    """Solve lower @ x = right, for [size, genes] or [size, columns, genes]."""
    solved = np.empty_like(right)
    for j in range(len(lower)):
        known = np.einsum("kg,k...g->...g", lower[j, :j], solved[:j]) if j else 0.0
        np.divide(right[j] - known, lower[j, j], out=solved[j])
    return solved


def transposed_times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("ijg,ig->jg", matrices, vectors)


def row_lengths(matrices: Floats) -> Floats:
    return np.sqrt(np.einsum("ijg,ijg->ig", matrices, matrices))


def dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("ig,ig->g", left, right)
