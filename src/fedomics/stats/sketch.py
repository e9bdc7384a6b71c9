"""An invertible Bloom lookup table: a sketch of a set that can be summed, and the union read back from the sum.

Each key is added to three cells. A cell that holds one distinct key gives it up, and removing that key from its other
cells frees further ones.
"""

import numpy as np

from fedomics.stats.arrays import Ints

_COUNT, _LOW, _HIGH, _CHECK = range(4)
_HALF = 0xFFFFFFFF


def sketch(keys: Ints, values: Ints, width: int) -> Ints:
    """[4 + len(values), 3 width]. `values` is [any, keys], and is summed over the sets that hold each key."""
    table = np.zeros((4 + len(values), 3 * width), np.int64)
    _add(table, keys, np.vstack([np.ones_like(keys), keys & _HALF, (keys >> 32) & _HALF, _mixed(keys, 3), values]))
    return table


def recover(table: Ints) -> tuple[Ints, Ints, Ints] | None:
    """Each key, how many sets hold it, and its summed values. None if the sketch was too narrow."""
    table = table.copy()
    found_keys, found_cells = [np.empty(0, np.int64)], [table[:, :0]]
    while len(occupied := np.flatnonzero(table[_COUNT])):
        count, low, high, check = table[:4].take(occupied, axis=1)
        keys = (low // count) | ((high // count) << 32)
        pure = np.flatnonzero(_mixed(keys, 3) * count == check)
        if not len(pure) or count.min() < 0:
            return None
        keys, first = np.unique(keys[pure], return_index=True)
        cells = table.take(occupied[pure[first]], axis=1)
        _add(table, keys, -cells)
        found_keys.append(keys)
        found_cells.append(cells)
    cells = np.hstack(found_cells)
    return np.concatenate(found_keys), cells[_COUNT], cells[4:]


def _add(table: Ints, keys: Ints, entries: Ints) -> None:
    width = table.shape[1] // 3
    for third in range(3):
        cells = third * width + ((_mixed(keys, third) * width) >> 31)
        for row, entry in zip(table, entries, strict=True):
            np.add.at(row, cells, entry)


def _mixed(keys: Ints, salt: int) -> Ints:
    """31 bits that look independent for each salt."""
    mixed = keys.view(np.uint64) + np.uint64(salt)
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
        mixed ^= mixed >> np.uint64(32)
    return (mixed >> np.uint64(33)).view(np.int64)
