"""How much the loadings resemble each of a site's own samples, and how much noise would hide that."""

from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import LIKENESS_COUNTS
from fedomics.boundary.sites import Sites
from fedomics.methods.learning.components import BLUR, Components
from fedomics.methods.quorum import fewest_values
from fedomics.stats.arrays import Bools, Floats, Ints
from fedomics.stats.products import project

_LIMIT = np.sqrt(0.55)  # on the correlation; what is left to 0.6 squared covers the noise that is yet to be drawn
MARGIN = 2.0  # standard errors
_COMMON = 0.1  # what this share of all samples resemble is a group's profile, and nobody's own
NOISES = 1 / np.linspace(1, 1 / (1 + BLUR), 31) - 1  # the choices, from none up, relative to the signal


class _Likeness(NamedTuple):
    """What the correlations of own samples' residuals with the loadings would be, at each choice of noise."""

    products: Floats  # [choices, components, own samples], of unit residuals with the scaled loadings
    doubts: Floats  # [choices, components]: their standard errors
    squares: Floats  # [choices, components] of the scaled loadings
    overlaps: Floats  # [components, components] of the loadings without noise
    scales: Floats  # [choices, components]

    def alone(self, component: int, margin: float) -> Floats:
        """[choices, own samples]"""
        reach = np.abs(self.products[:, component]) + margin * self.doubts[:, component, None]
        return reach / np.sqrt(self.squares[:, component, None])

    def paired(self, component: int, other: int, choice: int, margin: float) -> Floats:
        """The same for its sum with the other or their difference, whichever is more alike."""
        doubt = margin * np.hypot(self.doubts[:, component], self.doubts[choice, other])[:, None]
        overlap = 2 * self.overlaps[component, other] * self.scales[:, component] * self.scales[choice, other]
        squares = self.squares[:, component] + self.squares[choice, other]
        either = (
            (np.abs(self.products[:, component] + sign * self.products[choice, other]) + doubt)
            / np.sqrt(np.maximum(squares + sign * overlap, 0.1 * squares))[:, None]
            for sign in (1, -1)
        )
        return np.maximum(*either)


class _View:
    """Own samples' residuals, with each feature multiplied by a scale."""

    def __init__(self, standard: Floats, design: Floats, effects: Floats, scale: Floats) -> None:
        self._standard, self._design, self._effects, self._scale = standard, design, effects, scale
        weighted = (effects * scale**2).T
        squares = np.einsum("sg,sg,g->s", standard, standard, scale**2)
        squares += np.sum((design @ (effects @ weighted) - 2 * standard @ weighted) * design, axis=1)
        squares -= self._products(scale[None])[:, 0] ** 2 / len(scale)
        self._lengths = np.sqrt(np.maximum(squares, 1e-9 * np.sum(scale**2)))

    def compare(self, opened: Floats, noises: Floats, signals: Floats, known: float = 0.0) -> _Likeness:
        """`known` is the signal over noise of earlier openings, which are averaged with each choice."""
        centred = opened * self._scale
        centred -= centred.mean(axis=1, keepdims=True)
        products = self._products(centred * self._scale).T / self._lengths
        size, choices = np.sum(self._scale**2), (NOISES / (1 + known * NOISES))[:, None] * signals
        overlaps = centred @ centred.T
        clean = np.maximum(np.diag(overlaps) - noises * size, 0.02 * signals * size)
        scales = 1 / np.sqrt(signals + choices)
        doubts = np.sqrt(np.where(noises.any(), noises, choices) * np.sum(self._scale**4) / size) * scales
        return _Likeness(products * scales[..., None], doubts, (clean + choices * size) * scales**2, overlaps, scales)

    def _products(self, vectors: Floats) -> Floats:
        return project(self._standard, vectors) - self._design @ project(self._effects, vectors)


def views_of(components: Components, design: Floats, effects: Floats) -> list[_View]:
    """With the features scaled, and as they came."""
    return [_View(components.standard, design, effects, s) for s in (np.ones(len(components.units)), components.units)]


def find_exempt(scaled: _Likeness, plain: _Likeness, samples: int, sites: Sites) -> Bools:
    common = max(fewest_values(sites), _COMMON * samples)
    return sites.sum_then(lambda total: total >= common, LIKENESS_COUNTS.of(_count_alike(scaled, plain)))


def _count_alike(scaled: _Likeness, plain: _Likeness) -> Floats:
    """[components, components]: how many own samples surely resemble each loading or, off the diagonal, a pair."""
    counts = np.zeros(scaled.overlaps.shape)
    for a in range(len(counts)):
        counts[a, a] = np.sum(np.maximum(scaled.alone(a, -MARGIN)[0], plain.alone(a, -MARGIN)[0]) > _LIMIT)
        counts[a, :a] = [np.sum(scaled.paired(a, b, 0, -MARGIN)[0] > _LIMIT) for b in range(a)]
    return counts


def noise_needed(
    views: tuple[_Likeness, ...], exempt: Bools, guarded: Bools, margin: float, has: Ints | None = None
) -> Ints:
    """The least choice of noise for each loading. Where a pair resembles a sample, the later one gives way.

    It can only keep the noise that it `has`, so the earlier one keeps what is needed beyond that.
    """
    needed: list[int] = []
    for a in range(len(exempt)):
        others = [b for b in range(len(exempt)) if b != a and not (exempt[max(a, b), min(a, b)] or exempt[b, b])]
        likeness = [view.alone(a, margin) for view in views]
        likeness += [views[0].paired(a, b, needed[b], margin) for b in others if b < a]
        if has is not None:
            likeness += [views[0].paired(a, b, has[b], 0) for b in others if b > a and has[b] < len(NOISES) - 1]
        too_alike = np.any(np.array(likeness)[..., guarded] > _LIMIT, axis=(0, 2)) & ~exempt[a, a]
        needed.append(min(int(np.flatnonzero(too_alike).max(initial=-1)) + 1, len(NOISES) - 1))
    return np.array(needed)
