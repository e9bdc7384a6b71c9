"""One site's share of a weighted linear model's sums, for many features at once, each with its own missing values."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fedomics.stats import stacked
from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.local_effects import LocalEffects
from fedomics.stats.threads import in_blocks


class Sums(NamedTuple):
    """Features are on the last axis. "Columns" are the shared ones, and then the values themselves."""

    products: Floats  # [columns, columns], after the local effects are removed
    df: Floats  # values, less the local effects that they can estimate
    group_weights: Floats  # [groups]
    group_means: Floats  # [groups, further local columns + columns]
    local_slopes: Floats  # [further local columns, columns]


@dataclass(frozen=True)
class LinearModel:
    """values = local effects + shared @ coefficients"""

    values: Floats  # [samples, features]; NaN is missing
    local: LocalEffects
    shared: Floats  # [samples, shared]
    weights: Floats | None = None

    def only(self, features: Bools) -> "LinearModel":
        if features.all():
            return self
        weights = None if self.weights is None else self.weights.compress(features, axis=1)
        smaller = LinearModel(self.values.compress(features, axis=1), self.local, self.shared, weights)
        vars(smaller)["sums"] = Sums(*(array.compress(features, axis=-1) for array in self.sums))
        return smaller

    def largest_leverage(self, inverse: Floats, worth_checking: float) -> Floats:
        """Each feature's largest leverage on the shared coefficients, as a share of what the local effects leave.

        `inverse` is that of all sites' products. Where a quick bound is under `worth_checking`, that is returned.
        """
        if not len(self.values):
            return np.zeros(self.values.shape[1])
        further, shared, sums = self.local.columns.shape[1], self.shared.shape[1], self.sums
        reach = np.sum(
            np.ptp(self.shared, axis=0) ** 2 if len(self.local.bounds) else np.abs(self.shared).max(axis=0) ** 2
        )
        largest = np.full(inverse.shape[2], np.inf) if further else 2 * reach * np.einsum("iig->g", inverse)
        doubtful = np.flatnonzero(~(largest < worth_checking))

        def block(piece: slice) -> Floats:
            features = doubtful[piece]
            rows, room = np.hstack([self.local.columns, self.shared])[:, :, None], np.ones((1, len(features)))
            if len(self.local.bounds):
                rows = rows - sums.group_means[:, :-1, features][self.local.labels]
                room = 1 - 1 / np.maximum(sums.group_weights[:, features], 1)[self.local.labels]
            own = rows[:, :further] * np.ones(len(features))
            left = rows[:, further:] - np.einsum("sig,icg->scg", own, sums.local_slopes[:, :-1, features])
            leverage = np.einsum("sig,ijg,sjg->sg", left, inverse[..., features], left) / np.maximum(room, 1e-6)
            return np.where(np.isnan(self.values[:, features]), 0.0, leverage).max(axis=0)

        largest[doubtful] = np.concatenate(in_blocks(block, len(self.values) * max(shared, 1), len(doubtful)))
        return largest

    @cached_property
    def sums(self) -> Sums:
        design = np.hstack([self.local.columns, self.shared])
        samples, size = design.shape
        groups, further, labels = max(len(self.local.bounds) - 1, 0), self.local.columns.shape[1], self.local.labels
        pairs = (design[:, :, None] * design[:, None]).reshape(samples, size * size).T
        members = _group_sums(self.local, np.ones((samples, 1)))
        members_by_column = _group_sums(self.local, design)

        def block(features: slice) -> Sums:
            seen = ~np.isnan(self.values[:, features])
            values, width = np.where(seen, self.values[:, features], 0.0), seen.shape[1]
            weights = seen.astype(float) if self.weights is None else seen * self.weights[:, features]

            group_weights, means = members @ weights, np.empty((groups, size + 1, width))
            means[:, :size] = (members_by_column @ weights).reshape(groups, size, width)
            means[:, size] = members @ (values if self.weights is None else weights * values)
            means /= np.maximum(group_weights, 1e-300)[:, None]
            if groups:  # centring first keeps every digit that the sums need
                values -= means[labels, size] if groups > 1 else means[0, size]

            weighted, products = weights * values, np.empty((size + 1, size + 1, width))
            products[:size, :size] = (pairs @ weights).reshape(size, size, width)
            products[:size, :size] -= np.einsum(
                "kig,kjg->ijg", means[:, :size] * group_weights[:, None], means[:, :size]
            )
            products[size, :size] = products[:size, size] = design.T @ weighted
            products[size, size] = np.einsum("sg,sg->g", weighted, values)

            least = 1e-10 * (pairs[:: size + 1][:further] @ weights)
            inverse, estimable = stacked.pseudo_inverse(products[:further, :further], least)
            slopes = np.einsum("ijg,jcg->icg", inverse, products[:further, further:])
            left = products[further:, further:] - np.einsum("icg,idg->cdg", products[:further, further:], slopes)
            df = seen.sum(axis=0) - np.count_nonzero(group_weights, axis=0) - estimable.sum(axis=0)
            return Sums(left, df.astype(float), group_weights, means, slopes)

        return Sums(
            *(np.concatenate(parts, axis=-1) for parts in zip(*in_blocks(block, *self.values.shape), strict=True))
        )

    def local_coefficients(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Each group's intercept, and the slopes of the further local columns, given the shared coefficients."""
        remainder = np.vstack([-coefficients, np.ones(coefficients.shape[1])])
        slopes = np.einsum("icg,cg->ig", self.sums.local_slopes, remainder)
        return np.einsum("kcg,cg->kg", self.sums.group_means, np.vstack([-slopes, remainder])), slopes

    def fitted(self, coefficients: Floats) -> Floats:
        intercepts, slopes = self.local_coefficients(coefficients)
        fitted = np.hstack([self.local.columns, self.shared]) @ np.vstack([slopes, coefficients])
        if len(intercepts):
            fitted += intercepts[self.local.labels]
        return fitted


def _group_sums(local: LocalEffects, columns: Floats) -> sparse.csr_array | Floats:
    """[groups x columns, samples]: multiplying by it sums each column's products within each group."""
    (samples, size), groups = columns.shape, max(len(local.bounds) - 1, 0)
    if not groups:
        return np.empty((0, samples))
    if groups <= 8:  # BLAS is faster than skipping so few zeros
        return (np.eye(groups)[local.labels][:, :, None] * columns[:, None]).reshape(samples, groups * size).T
    rows = local.labels[:, None] * size + np.arange(size)
    places = rows.ravel(), np.repeat(np.arange(samples), size)
    return sparse.csr_array((columns.ravel(), places), shape=(groups * size, samples))
