"""Opening the loadings, each only as sharply as keeps it unlike every single sample.

A sample can resemble a component on which it has little weight. So the loadings are first opened under heavy noise,
each site compares them with its own samples, and the noise is lowered as far as all allow. Each lower noise is part of
the one before, so all openings together say no more than the last.
"""

from typing import NamedTuple

import numpy as np

from fedomics.boundary.learning_releases import LIKENESS_COUNTS, LOADINGS
from fedomics.boundary.sites import Sites
from fedomics.methods.learning.components import BLUR, PROBES, Components
from fedomics.methods.linear.coverage import fewest_values
from fedomics.stats.arrays import Bools, Floats, Ints

RELEASES = (LIKENESS_COUNTS, LOADINGS)

_LIMIT = np.sqrt(0.57)  # on the correlation; what is left to 0.6 squared covers the noise that is yet to be drawn
_MARGIN = 2.0  # standard errors
_COMMON = 0.1  # what this share of all samples resemble is a group's profile, and nobody's own
_STAGES = 3
_NOISES = 1 / np.linspace(1, 1 / (1 + BLUR), 31) - 1  # the choices, from none up, relative to the signal


class Loadings(NamedTuple):
    vectors: Floats  # [components, features], each of length 1
    fidelity: Floats  # each one's correlation with what it would be without noise


def open_loadings(components: Components, cells: Ints, sites: Sites) -> Loadings:
    """`cells` groups this site's samples by their levels. A sample's residual is its distance from its cell's mean."""
    own, count = components.combine(), len(components.variances)
    if sites.exact:
        return Loadings(sites.sum_then(_unit, LOADINGS.of(own)), np.ones(count))

    views = [_View(components.standard, cells, scale) for scale in (np.ones(own.shape[1]), components.units)]
    common = max(fewest_values(sites), _COMMON * components.profiles.samples)
    draws = (components.secret.normal(own.shape, "loadings", stage) for stage in range(_STAGES + 1))
    noise, variances, signals = next(draws) * np.sqrt(BLUR), np.full(count, BLUR), np.ones(count)
    for stage in range(_STAGES + 1):
        unit = 1 / np.sqrt(signals + variances)[:, None]
        part = LOADINGS.of((own + noise / np.sqrt(len(sites.names))) * unit)
        opened, signals = sites.sum_then(lambda total, u=unit, v=variances: _measured(total / u, v), part)
        if stage == _STAGES or not variances.any():
            break
        scaled, plain = (view.compare(opened, variances, signals) for view in views)
        counts = LIKENESS_COUNTS.of(_count_alike(scaled, plain))
        exempt = sites.sum_then(lambda total: total >= common, counts)
        asked = LIKENESS_COUNTS.of(np.eye(len(_NOISES))[_noise_needed(scaled, plain, exempt)])
        lower = np.minimum(
            sites.sum_then(lambda total, s=signals: s * (_NOISES * (total > 0)).max(axis=1), asked), variances
        )
        # A Brownian bridge: the earlier noise is this one plus an independent rest.
        kept = lower / np.maximum(variances, 1e-300)
        noise, variances = kept[:, None] * noise + np.sqrt(lower * (1 - kept))[:, None] * next(draws), lower
    return Loadings(*sites.once(lambda: (_unit(opened), np.sqrt(signals / (signals + variances)))))


def _measured(opened: Floats, noises: Floats) -> tuple[Floats, Floats]:
    """The vectors, and the variance of the signal in each: what they show, weighed against the 1 that was expected."""
    error = (4 * noises + 2 * noises**2) / opened.shape[1]
    trust = 1 / (1 + error * PROBES / 2)
    return opened, np.maximum(trust * (np.mean(opened**2, axis=1) - noises) + 1 - trust, 0.1)


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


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

    def __init__(self, standard: Floats, cells: Ints, scale: Floats) -> None:
        members = np.eye(cells.max(initial=-1) + 1)[cells]
        sizes = members.sum(axis=0)
        self._means = members, (members / np.maximum(sizes, 1) * (sizes > 1)).T  # alone in a cell, all of it counts
        self._standard, self._scale = standard, scale
        means = self._means[1] @ standard
        squares = np.einsum("sg,sg,g->s", standard, standard, scale**2) + (means**2 @ scale**2)[cells]
        squares -= 2 * np.sum(standard @ (means * scale**2).T * members, axis=1)
        squares -= self._residuals(standard @ scale) ** 2 / len(scale)
        self._lengths = np.sqrt(np.maximum(squares, 1e-9 * np.sum(scale**2)))

    def compare(self, opened: Floats, noises: Floats, signals: Floats) -> _Likeness:
        centred = opened * self._scale
        centred -= centred.mean(axis=1, keepdims=True)
        products = self._residuals(self._standard @ (centred * self._scale).T).T / self._lengths
        size, choices = np.sum(self._scale**2), _NOISES[:, None] * signals
        overlaps = centred @ centred.T
        clean = np.maximum(np.diag(overlaps) - noises * size, 0.02 * signals * size)
        scales = 1 / np.sqrt(signals + choices)
        doubts = np.sqrt(noises * np.sum(self._scale**4) / size) * scales
        return _Likeness(products * scales[..., None], doubts, (clean + choices * size) * scales**2, overlaps, scales)

    def _residuals(self, products: Floats) -> Floats:
        return products - self._means[0] @ (self._means[1] @ products)


def _count_alike(scaled: _Likeness, plain: _Likeness) -> Floats:
    """[components, components]: how many own samples resemble each loading and, below the diagonal, each pair."""
    counts = np.zeros(scaled.overlaps.shape)
    for a in range(len(counts)):
        counts[a, a] = np.sum(np.maximum(scaled.alone(a, 0)[0], plain.alone(a, 0)[0]) > _LIMIT)
        counts[a, :a] = [np.sum(scaled.paired(a, b, 0, 0)[0] > _LIMIT) for b in range(a)]
    return counts


def _noise_needed(scaled: _Likeness, plain: _Likeness, exempt: Bools) -> list[int]:
    """The least choice of noise for each loading. Where a pair resembles a sample, the later one gives way."""
    needed: list[int] = []
    for a in range(len(exempt)):
        others = [b for b in range(a) if not (exempt[a, b] or exempt[b, b])]
        likeness = [view.alone(a, _MARGIN) for view in (scaled, plain)]
        likeness += [scaled.paired(a, b, needed[b], _MARGIN) for b in others]
        too_alike = np.any(np.array(likeness) > _LIMIT, axis=(0, 2)) & ~exempt[a, a]
        needed.append(min(int(np.flatnonzero(too_alike).max(initial=-1)) + 1, len(_NOISES) - 1))
    return needed
