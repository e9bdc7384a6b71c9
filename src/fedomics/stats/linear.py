"""One site's share of a weighted linear model's sums, for many features at once, each with its own weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fedomics.stats import stacked
from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.groups import Groups
from fedomics.stats.local_effects import LocalEffects
from fedomics.stats.normal_equations import pair_products, subtract_squares
from fedomics.stats.patterns import Observed, by_blocks

_NO_INFORMATION = 1e-10  # of a local column's sum of squares


class DesignSums(NamedTuple):
    products: Floats  # [pairs of shared columns, patterns]: X'WX, after the local effects are removed
    df: Floats  # [patterns]: values, less the local effects that they can estimate


class ValueSums(NamedTuple):
    products: Floats  # [shared + 1, features]: X'Wy, then y'Wy, after the local effects are removed
    totals: Floats  # [features]: of the values as they are


@dataclass(frozen=True)
class LinearModel:
    """values = local effects + shared @ coefficients. Its methods take a block of features, with their weights.

    Weights are [samples, patterns], and zero where a value is missing.
    """

    local: LocalEffects
    shared: Floats  # [samples, shared], without their means in the local groups

    @property
    def height(self) -> int:
        """About how many numbers a feature needs while it is worked on."""
        (samples, size), groups = self.shared.shape, self._groups
        return samples * (1 + self.local.columns.shape[1]) + size * (size // 2 + (groups.count if groups else 0))

    def design_sums(self, weights: Floats) -> DesignSums:
        local, products = self._local_fit(weights), self._pairs @ weights
        subtract_squares(products, self._group_means(local) * np.sqrt(local.group_weights)[:, None])
        subtract_squares(products, self.shared.T @ (local.basis * weights))
        return DesignSums(products, np.count_nonzero(weights, axis=0) - local.rank)

    def value_sums(self, values: Floats, weights: Floats) -> ValueSums:
        left = self._local_fit(weights).residuals(values)  # subtracting first keeps every digit that the sums need
        weighted = left * weights
        return ValueSums(np.vstack([self.shared.T @ weighted, stacked.dot(weighted, left)]), values.sum(axis=0))

    def fitted(self, values: Floats, weights: Floats, coefficients: Floats) -> Floats:
        return values - self._local_fit(weights).residuals(values - self.shared @ coefficients)

    def largest_leverage(self, weights: Floats, inverse: Floats) -> Floats:
        """On the shared coefficients, as a share of what a sample's group leaves. `inverse` is of all sites' X'WX."""
        local = self._local_fit(weights)
        rows = np.array([local.residuals(column[:, None]) * weights for column in self.shared.T]).T
        leverages = np.einsum("gsi,gsi->sg", rows @ inverse.T, rows)
        room = self._groups.spread(_room(local.group_weights)) if self._groups else 1.0
        return np.max(leverages / room, axis=0, initial=0)

    def reach(self, weights: Floats, units: Floats) -> Floats:
        """A quick bound on `largest_leverage`, for any inverse that is no larger than diag(units ** -2)."""
        radii = np.linalg.norm(self.shared / units, axis=1)
        if self.local.columns.size:
            return np.full(weights.shape[1], np.inf)
        if not self._groups:
            return np.full(weights.shape[1], radii.max(initial=0) ** 2)
        local = self._local_fit(weights)
        furthest = np.maximum.reduceat(radii[self.local.order], self.local.bounds[:-1])[:, None]
        furthest = furthest + np.linalg.norm(self._group_means(local) / units[:, None], axis=1)
        return np.max(furthest**2 * (local.group_weights > 1) / _room(local.group_weights), axis=0)

    def _local_fit(self, weights: Floats) -> "_LocalFit":
        return _LocalFit(self._groups, self.local.columns, weights)

    def _group_means(self, local: "_LocalFit") -> Floats:
        """[groups, shared, patterns]"""
        shape = len(local.group_weights), self.shared.shape[1], local.weights.shape[1]
        if not self._groups:
            return np.empty(shape)
        return (self._columns_by_group @ local.weights).reshape(shape) * local.inverse_weights[:, None]

    @cached_property
    def _groups(self) -> Groups | None:
        return Groups(self.local.labels, len(self.local.bounds) - 1) if len(self.local.bounds) else None

    @cached_property
    def _columns_by_group(self) -> Floats:
        assert self._groups
        return self._groups.weighted_by(self.shared)

    @cached_property
    def _pairs(self) -> Floats:
        return pair_products(self.shared)


class _LocalFit:
    """Weighted least squares on the local effects alone: the groups' means, then Gram-Schmidt on further columns."""

    def __init__(self, groups: Groups | None, columns: Floats, weights: Floats) -> None:
        self._groups, self.weights = groups, weights
        self.group_weights = groups.sum(weights) if groups else np.empty((0, weights.shape[1]))
        self.inverse_weights = 1 / np.maximum(self.group_weights, 1e-300)
        self.rank = np.count_nonzero(self.group_weights, axis=0).astype(float)
        orthonormal = np.empty((columns.shape[1], *weights.shape))
        self.basis = orthonormal[:0]  # [further columns, samples, patterns]
        for number, column in enumerate(columns.T):
            left = self.residuals(column[:, None])
            squares = stacked.dot(left * weights, left)
            estimable: Bools = squares > _NO_INFORMATION * (column**2 @ weights)
            orthonormal[number] = left * (estimable / np.sqrt(np.maximum(squares, 1e-300)))
            self.basis, self.rank = orthonormal[: number + 1], self.rank + estimable

    def residuals(self, values: Floats) -> Floats:
        if self._groups:
            values = values - self._groups.spread(self._groups.sum(values * self.weights) * self.inverse_weights)
        if len(self.basis):
            slopes = np.einsum("isg,sg->ig", self.basis, values * self.weights)
            values = values - np.einsum("isg,ig->sg", self.basis, slopes)
        return values


def _room(group_sizes: Floats) -> Floats:
    """What a group's mean leaves of a sample."""
    return np.maximum(1 - 1 / np.maximum(group_sizes, 1), 1e-6)


def design_sums(model: LinearModel, observed: Observed) -> DesignSums:
    return DesignSums(*_over(model, lambda block: model.design_sums(observed.weights(block)), observed.seen))


def value_sums(model: LinearModel, observed: Observed) -> ValueSums:
    return ValueSums(*_over(model, lambda block: model.value_sums(*observed.read(block)), observed.values))


def _over(model: LinearModel, work: Callable[[slice], tuple[Floats, ...]], table: np.ndarray) -> list[Floats]:
    return by_blocks(work, model.height, table.shape[1])
