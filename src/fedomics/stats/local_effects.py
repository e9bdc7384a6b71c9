"""The part of a design whose coefficients belong to one site."""

from dataclasses import dataclass

import numpy as np

from fedomics.stats.arrays import Floats, Ints


@dataclass(frozen=True)
class LocalEffects:
    """An intercept for each group of samples (a site, a patient), and any further columns.

    Groups are kept apart from columns because their information is diagonal: a thousand patients cost no more per
    sample than one site does.
    """

    order: Ints  # the samples, group by group
    bounds: Ints  # where each group starts in `order`, then the end; empty when there are no local effects
    columns: Floats  # [samples, columns], of full rank beside the groups

    @classmethod
    def none(cls, samples: int) -> "LocalEffects":
        return cls(np.arange(samples), np.empty(0, np.int64), np.empty((samples, 0)))

    @classmethod
    def of(cls, groups: Ints, candidates: Floats) -> "LocalEffects":
        """Take a group label per sample, and columns that may repeat each other or the groups."""
        sizes = np.unique(groups, return_counts=True)[1]
        order, bounds = np.argsort(groups, kind="stable"), np.concatenate([[0], np.cumsum(sizes)])
        grouped = cls(order, bounds, np.empty((len(groups), 0)))
        if not candidates.size:
            return grouped
        import scipy.linalg  # slow to import, and few designs need it

        scaled = candidates / np.maximum(np.abs(candidates).max(axis=0), 1e-300)
        within = grouped.residuals(scaled)
        triangle, pivots = scipy.linalg.qr(within, mode="r", pivoting=True)
        independent = within[:, pivots[: np.sum(np.abs(np.diag(triangle)) > 1e-9)]]
        return cls(order, bounds, independent / np.ptp(independent, axis=0))

    @property
    def labels(self) -> Ints:
        """Each sample's group."""
        sizes = np.diff(self.bounds)
        return np.repeat(np.arange(len(sizes)), sizes)[np.argsort(self.order)] if len(sizes) else self.bounds

    @property
    def rank(self) -> int:
        return max(len(self.bounds) - 1, 0) + self.columns.shape[1]

    def residuals(self, values: Floats) -> Floats:
        """What least squares on the local effects leaves of [samples, columns]."""
        left = values.copy()
        if len(self.bounds) > 1:
            sizes = np.diff(self.bounds)
            means = np.add.reduceat(values[self.order], self.bounds[:-1]) / sizes[:, None]
            left[self.order] -= np.repeat(means, sizes, axis=0)
        if not self.columns.size:
            return left
        basis = np.linalg.qr(self.columns)[0]
        return left - basis @ (basis.T @ left)

    def leverages(self) -> Floats:
        leverages = np.sum(np.linalg.qr(self.columns)[0] ** 2, axis=1)
        if len(self.bounds) > 1:
            sizes = np.diff(self.bounds)
            leverages[self.order] += np.repeat(1 / sizes, sizes)
        return leverages
