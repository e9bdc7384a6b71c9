"""Arrays with features on the last axis, where a single column stands for all features.

With no missing values, every feature has the same counts and the same design. Those are then worked out and sent once,
and NumPy's broadcasting does the rest. "[..., patterns]" marks an axis that has one entry or one per feature.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.threads import in_blocks

Array = TypeVar("Array", bound=np.ndarray)


class Observed(NamedTuple):
    values: Floats  # [samples, features]; NaN is missing
    seen: Bools  # [samples, patterns]

    @classmethod
    def of(cls, values: Floats, gaps: bool) -> "Observed":
        """`gaps` says whether any site has a missing value."""
        return cls(values, values == values if gaps else np.ones((len(values), 1), bool))

    def weights(self, block: slice | np.ndarray) -> Floats:
        return of_block(self.seen, block).astype(float)

    def read(self, block: slice) -> tuple[Floats, Floats]:
        """Some features' values, with zero for missing; and weights of zero for those, and one for the others."""
        values, seen = self.values[:, block], of_block(self.seen, block)
        if not seen.all():  # NaN times zero is NaN, but its bits times zero are zero. That is quicker than `where`.
            values = (values.view(np.int64) * seen).view(float)
        return values, seen.astype(float)


def of_block(array: Array, block: slice | np.ndarray) -> Array:
    return array if array.shape[-1] == 1 else array[..., block]  # type: ignore[return-value]


def only(array: Array, features: Bools) -> Array:
    return array if array.shape[-1] == 1 or features.all() else array.compress(features, axis=-1)  # type: ignore[return-value]


def by_blocks(work: Callable[[slice], Sequence[np.ndarray]], rows: int, features: int) -> list[np.ndarray]:
    """Map `work` over blocks of features, and join each of its results. `rows` is the height of its largest arrays."""
    first = work(slice(0))  # for the shapes, so that no second copy of the results is needed
    joined = [np.empty((*part.shape[:-1], features), part.dtype) for part in first]

    def fill(block: slice) -> None:
        for whole, part in zip(joined, work(block), strict=True):
            whole[..., block] = part

    in_blocks(fill, rows, features)
    return joined
