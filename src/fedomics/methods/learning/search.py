"""The hub's side of the search for components. Sites never call it.

The hub keeps the opened vectors as orthonormal *directions*. Any combination of them gives each sample a score.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from fedomics.stats.arrays import Bools, Floats

_PROBES = 32  # random directions: the start, and a measure of each vector's length before it is opened


class Combinations(NamedTuple):
    rotation: Floats  # [directions, combinations]
    variances: Floats  # sums of the squared, weighted scores over all sites
    lengths: Floats  # roughly, the squared length of the profiles' sum, weighted by unit scores


class Search:
    """Takes the directions' combinations of most variance, and asks for those again. That averages the noise away."""

    def __init__(self, samples: int, features: int, width: int, total: float, group: int, blur: float) -> None:
        self._samples, self._features, self._width = samples, features, width
        self._total, self._group, self._blur = total, group, blur
        self._restart()

    def _restart(self) -> None:
        self._directions = np.empty((0, self._features))
        self._opened: Floats = np.empty((0, 0))  # the blurred vectors, as combinations of the directions

    def start(self, seed: int) -> Floats:
        return self._add(np.random.default_rng(seed).standard_normal((max(_PROBES, self._width), self._features)))

    def whole(self, covariance: Floats) -> Combinations:
        shares, rotation = self._leading(covariance, None)
        return Combinations(rotation, shares * self._total, shares * self._total)

    def best(self, products: Floats, with_probes: Floats) -> Combinations:
        shares, rotation = self._leading(products, self._sharp_products())
        lengths = np.mean((with_probes @ rotation) ** 2, axis=0) * self._features / shares
        return Combinations(rotation, shares * self._total, np.maximum(lengths, shares) * self._total)

    def extend(self, vectors: Floats, concentrations: Floats) -> tuple[Floats, Bools]:
        """The new directions, and the components that rest on fewer samples than a group."""
        narrow = concentrations > 1 / self._group
        if narrow.any():  # old directions, summed again with new weights, would differ by the outlier's own scores
            self._restart()
        new = self._add(vectors)
        earlier = np.pad(self._opened, ((0, 0), (0, len(self._directions) - self._opened.shape[1])))
        self._opened = np.vstack([earlier, vectors @ self._directions.T])
        return new, narrow

    def _leading(self, products: Floats, metric: Floats | None) -> tuple[Floats, Floats]:
        shares, rotation = linalg.eigh(products, metric)
        order = np.flatnonzero(shares > 1e-7 * shares[-1] + 1e-8)[::-1][: self._width]
        return shares[order], with_fixed_signs(rotation[:, order])

    def _sharp_products(self) -> Floats | None:
        """The directions' products with each other as if they had less noise, where there are features enough to tell.

        Counting all noise as length would favour averages of the steps over the differences that speed convergence.
        """
        doubt = 4 * np.sqrt(len(self._opened) / self._features) + self._samples / self._features
        if not len(self._opened) or not self._blur or doubt >= 1:
            return None
        noises, metric = np.linalg.pinv(self._opened[:, -len(self._opened) :]), np.eye(len(self._directions))
        metric[-len(noises) :, -len(noises) :] -= (1 - doubt) * self._blur * self._features * noises @ noises.T
        sizes, axes = np.linalg.eigh(metric)
        return axes * np.maximum(sizes, doubt / 2) @ axes.T

    def _add(self, vectors: Floats) -> Floats:
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        for least in (1e-20, 0.25):  # the second pass mends the rounding errors of the first
            vectors = vectors - vectors @ self._directions.T @ self._directions
            squares, mixes = np.linalg.eigh(vectors @ vectors.T)
            new = squares > max(least, 1e-13 * squares.max(initial=0))
            vectors = (with_fixed_signs(mixes[:, new]) / np.sqrt(squares[new])).T @ vectors
            if new.all() and squares.min(initial=1) > 1e-3:
                break
        self._directions = np.vstack([self._directions, vectors])
        return vectors


def with_fixed_signs(columns: Floats) -> Floats:
    """The largest entry of each is positive. LAPACK's signs vary between machines."""
    if not columns.size:
        return columns
    return columns * np.sign(columns[np.abs(columns).argmax(axis=0), np.arange(columns.shape[1])])
