"""Sums within groups of samples, such as batches or patients."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fedomics.stats.arrays import Floats, Ints

_FEW = 16  # groups: BLAS is then faster than skipping the zeros


@dataclass(frozen=True)
class Groups:
    """
    >>> groups = Groups(np.array([1, 0, 1]), 2)
    >>> groups.spread(groups.means(np.array([[1.0], [5.0], [2.0]]))).ravel()
    array([1.5, 5. , 1.5])
    """

    labels: Ints  # of each sample
    count: int

    @cached_property
    def sizes(self) -> Floats:
        return np.bincount(self.labels, minlength=self.count).astype(float)

    def sum(self, table: np.ndarray) -> Floats:
        """[samples, features] to [groups, features]"""
        return self._members @ table

    def means(self, table: Floats) -> Floats:
        return self.sum(table) / np.maximum(self.sizes, 1)[:, None]

    def spread(self, rows: Floats) -> Floats:
        """Each sample's group's row. A single row is left for NumPy to broadcast."""
        return rows if self.count == 1 else rows[self.labels]

    def weighted_by(self, columns: Floats) -> Any:
        """[groups x columns, samples]: multiplying a table by it sums, in each group, its products with each column."""
        samples, size = columns.shape
        places = (self.labels[:, None] * size + np.arange(size)).ravel(), np.repeat(np.arange(samples), size)
        if self.count > _FEW:
            from scipy import sparse  # slow to import, and most studies have one batch at a site

            return sparse.csr_array((columns.ravel(), places), shape=(self.count * size, samples))
        dense = np.zeros((self.count * size, samples))
        dense[places] = columns.ravel()
        return dense

    @cached_property
    def _members(self) -> Any:
        return self.weighted_by(np.ones((len(self.labels), 1)))
