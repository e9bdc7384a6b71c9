"""The hub's side of the search for components. Sites never call it.

The hub keeps the opened vectors as orthonormal *directions*. Any combination of them gives each sample a score.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from fedomics.boundary.releases import PROJECTED_COVARIANCE
from fedomics.stats.arrays import Bools, Floats, Ints
from fedomics.stats.products import mix, project

_PROBES = 32  # random directions: the start, and a measure of each vector's length before it is opened
_CLEAR = 64 * PROJECTED_COVARIANCE.resolution  # a share of variance that is more than rounding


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

    def best(self, products: Floats, with_probes: Floats) -> tuple[Combinations, Combinations]:
        """The best combinations so far, and those to ask for next."""
        shares, rotation = linalg.eigh(products, self._sharp_products())
        order = leading(shares)[: self._width]
        best = self._combinations(with_fixed_signs(rotation[:, order]), shares[order], with_probes)
        return best, best

    def _combinations(self, rotation: Floats, shares: Floats, with_probes: Floats) -> Combinations:
        lengths = np.mean((with_probes @ rotation) ** 2, axis=0) * self._features / shares
        return Combinations(rotation, shares * self._total, np.maximum(lengths, shares) * self._total)

    def extend(self, vectors: Floats, concentrations: Floats) -> tuple[Floats, Bools]:
        """The new directions, and the components that rest on fewer samples than a group."""
        narrow = concentrations > 1 / self._group
        if narrow.any():  # old directions, summed again with new weights, would differ by the outlier's own scores
            self._restart()
        new = self._add(vectors)
        earlier = np.pad(self._opened, ((0, 0), (0, len(self._directions) - self._opened.shape[1])))
        self._opened = np.vstack([earlier, project(vectors, self._directions)])
        return new, narrow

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
            vectors = vectors - mix(project(vectors, self._directions), self._directions)
            squares, mixes = np.linalg.eigh(vectors @ vectors.T)
            new = squares > max(least, 1e-13 * squares.max(initial=0))
            vectors = (with_fixed_signs(mixes[:, new]) / np.sqrt(squares[new])).T @ vectors
            if new.all() and squares.min(initial=1) > 1e-3:
                break
        self._directions = np.vstack([self._directions, vectors])
        return vectors


class WideSearch(Search):
    """Lanczos's method on the scores, for far more features than samples.

    There all components have nearly the same variance, and the noise in the directions' lengths would hide which is the
    largest. Scores shed that noise. So each step asks for new scores, and compares them with those that come back.
    """

    def _restart(self) -> None:
        super()._restart()
        self._asked: Floats = np.empty((0, 0))  # [directions, questions], whose scores have length 1
        self._sizes: Floats = np.empty(0)  # what brings each opened vector to the scale of shares

    def best(self, products: Floats, with_probes: Floats) -> tuple[Combinations, Combinations]:
        if not len(self._sizes):
            best = super().best(products, with_probes)[0]
            return best, self._ask(_unit_scores(best.rotation, products), with_probes)

        asked = np.pad(self._asked, ((0, len(products) - len(self._asked)), (0, 0)))
        answers = self._opened[-len(self._sizes) :].T * self._sizes
        sizes, mixes = np.linalg.eigh(asked.T @ products @ asked)
        mixes = mixes[:, sizes > 0.5] / np.sqrt(sizes[sizes > 0.5])  # averages a question that was repeated
        basis, answers = asked @ mixes, answers @ mixes
        crossed = basis.T @ products @ answers
        shares, turn = np.linalg.eigh((crossed + crossed.T) / 2)
        order = leading(shares)[: self._width]
        rotation = with_fixed_signs(basis @ turn[:, order])
        best = self._combinations(rotation * np.sqrt(shares[order]), shares[order], with_probes)

        new = _unit_scores((answers - basis @ crossed) @ turn[:, order], products)
        self._asked = asked
        return best, self._ask(np.hstack([new, rotation])[:, : self._width], with_probes)

    def _ask(self, rotation: Floats, with_probes: Floats) -> Combinations:
        lengths = np.maximum(np.mean((with_probes @ rotation) ** 2, axis=0) * self._features, 1e-12)
        self._asked = np.hstack([self._asked.reshape(len(rotation), -1), rotation])
        self._sizes = np.append(self._sizes, np.sqrt(lengths / self._features))
        return Combinations(rotation, np.full(len(lengths), self._total), lengths * self._total)


def _unit_scores(rotation: Floats, products: Floats) -> Floats:
    """Combinations of these whose scores are orthonormal, without those that are only rounding error."""
    shares, mixes = np.linalg.eigh(rotation.T @ products @ rotation)
    clear = shares > _CLEAR * np.sum((rotation @ mixes) ** 2, axis=0) + 1e-18
    return with_fixed_signs(rotation @ mixes[:, clear] / np.sqrt(shares[clear]))


def leading(shares: Floats) -> Ints:
    """The positions of those that are more than rounding error, from the largest."""
    order = np.argsort(-shares, kind="stable")
    return order[shares[order] > 1e-7 * shares.max() + 1e-8]


def orthonormal(rows: Floats) -> Floats:
    """Each without its part along the earlier ones."""
    return with_fixed_signs(linalg.qr(rows.T, mode="economic")[0]).T


def with_fixed_signs(columns: Floats) -> Floats:
    """The largest entry of each is positive. LAPACK's signs vary between machines."""
    if not columns.size:
        return columns
    return columns * np.sign(columns[np.abs(columns).argmax(axis=0), np.arange(columns.shape[1])])
