"""Products with a table of many features, on the worker threads. The blocks do not depend on their number."""

import numpy as np

from fedomics.stats.arrays import Floats
from fedomics.stats.threads import in_parallel

_BLOCK = 4096  # features


def project(rows: Floats, vectors: Floats) -> Floats:
    """`rows @ vectors.T`"""
    return np.sum(in_parallel(lambda block: rows[:, block] @ vectors[:, block].T, _blocks(rows)), axis=0)


def mix(weights: Floats, rows: Floats) -> Floats:
    """`weights @ rows`"""
    mixed = np.empty((len(weights), rows.shape[1]))
    in_parallel(lambda block: np.matmul(weights, rows[:, block], out=mixed[:, block]), _blocks(rows))
    return mixed


def _blocks(rows: Floats) -> list[slice]:
    return [slice(start, start + _BLOCK) for start in range(0, rows.shape[1], _BLOCK)]
