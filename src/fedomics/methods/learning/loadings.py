"""Opening the loadings, each only as sharply as keeps it unlike every single sample.

A sample can resemble a component on which it has little weight. So the loadings are first opened under heavy noise,
each site compares them with its own samples, and the noise is lowered as far as all allow. Each lower noise is part of
the one before, so all openings together say no more than the last.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import betainccinv

from fedomics.boundary.releases import BLURRED_COMPONENTS, LIKENESS_COUNTS, LOADINGS, PROJECTED_COVARIANCE
from fedomics.boundary.sites import Sites
from fedomics.methods.learning.components import BLUR, Components
from fedomics.methods.learning.covariance import Axes
from fedomics.methods.learning.likeness import MARGIN, NOISES, find_exempt, noise_needed, views_of
from fedomics.methods.learning.search import orthonormal, with_fixed_signs
from fedomics.methods.quorum import fewest_values
from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.products import project

RELEASES = (LIKENESS_COUNTS, LOADINGS)

_FALSE_ALARM = 0.001  # for each number of leading components
_FEWEST_TO_COMPARE = 32  # features: with fewer, some sample resembles any vector, noisy or not
_STAGES = 5
_SECOND_LOOK = 0.25  # noise that stays after the first look, which is too rough to give up all of it on
_SEARCHED = 1.5  # signal over noise in the search's steps together, which the hub can average with a loading
_MIXING = 0.04  # about how far the search leaves components from their true axes


def open_loadings(components: Components, design: Floats, effects: Floats, sites: Sites) -> Axes:
    """A sample's residual is its standardised profile less its row of `design @ effects`."""
    count, samples = components.wanted, components.profiles.samples
    if components.axes:
        return _from_covariance(components, components.axes, sites)
    own, guarded = (components.combine()[:count], None) if sites.exact else _aligned(components, sites)
    if guarded is None:
        return Axes(sites.sum_then(_unit, LOADINGS.of(own)), np.ones(count))

    views = views_of(components, design, effects)
    draws = (components.secret.normal(own.shape, "loadings", stage) for stage in range(_STAGES + 1))
    noise, variances, signals = next(draws) * np.sqrt(BLUR), np.full(count, BLUR), np.ones(count)
    for stage in range(_STAGES + 1):
        unit = 1 / np.sqrt(signals + variances)[:, None]
        part = LOADINGS.of((own + noise / np.sqrt(len(sites.names))) * unit)
        opened, signals = sites.sum_then(partial(_measured, unit, variances), part)
        if stage == _STAGES or not variances.any():
            break
        scaled, plain = (view.compare(opened, variances, signals) for view in views)
        exempt = find_exempt(scaled, plain, samples, sites)
        has = np.searchsorted(NOISES, variances / signals, "right") - 1
        averaged = (view.compare(opened, variances, signals, _SEARCHED) for view in views)
        needed = np.maximum(
            noise_needed((scaled, plain), exempt, guarded, MARGIN, has),
            noise_needed(tuple(averaged), exempt, guarded, 0.0),
        )
        asked = LIKENESS_COUNTS.of(np.eye(len(NOISES))[needed])
        lower = sites.sum_then(partial(_lowered, variances, signals), asked)
        if np.array_equal(lower, variances):
            break
        # A Brownian bridge: the earlier noise is this one plus an independent rest.
        kept = lower / np.maximum(variances, 1e-300)
        noise, variances = kept[:, None] * noise + np.sqrt(lower * (1 - kept))[:, None] * next(draws), lower
    return Axes(*sites.once(lambda: (_unit(opened), np.sqrt(signals / (signals + variances)))))


def blur_for_publication(components: Components, axes: Axes, design: Floats, effects: Floats, sites: Sites) -> Axes:
    """The same guard for axes from a whole covariance. All parties have seen those, so one look is enough."""
    (count, features), outliers = axes.vectors.shape, _outliers(components, sites)[0]
    if sites.exact or features < _FEWEST_TO_COMPARE or not sites.sum(LIKENESS_COUNTS.of(outliers.any()))[0]:
        return axes
    vectors, views = axes.vectors * np.sqrt(features), views_of(components, design, effects)
    scaled, plain = (view.compare(vectors, np.zeros(count), np.ones(count)) for view in views)
    exempt = find_exempt(scaled, plain, components.profiles.samples, sites)
    needed = noise_needed((scaled, plain), exempt, np.ones(len(outliers), bool), MARGIN)

    def blurred(asked: Floats, noise: Floats) -> tuple[Floats, Floats]:
        variances = (NOISES * (asked > 0)).max(axis=1)
        return _unit(vectors + noise * np.sqrt(variances)[:, None]), axes.fidelity / np.sqrt(1 + variances)

    noise = components.secret.normal(vectors.shape, "publication") / np.sqrt(len(sites.names))
    return Axes(*sites.sum_then(blurred, LIKENESS_COUNTS.of(np.eye(len(NOISES))[needed]), LOADINGS.of(noise)))


def sharpened(components: Components, sites: Sites) -> Components:
    """With scores from the loadings, where those need no guarding. The search's own scores carry a little noise."""
    if sites.exact or components.restarted:
        return components
    if components.axes:
        vectors = _from_covariance(components, components.axes, sites).vectors
    else:
        own, guarded = _aligned(components, sites)
        if guarded is not None:
            return components
        vectors = sites.sum_then(_unit, LOADINGS.of(own))
    return replace(components, scores=project(components.standard, sites.once(lambda: orthonormal(vectors))))


def _from_covariance(components: Components, axes: Axes, sites: Sites) -> Axes:
    """One product with the ordinary samples sheds the noise. Outliers that make a group count, so then it stays."""
    count, outliers = components.wanted, _outliers(components, sites)[0]
    if sites.exact or sites.sum(LIKENESS_COUNTS.of(outliers.sum()))[0] >= fewest_values(sites):
        return Axes(axes.vectors[:count], axes.fidelity[:count])
    own = replace(components, weights=components.weights * ~outliers).combine()[:count]
    return Axes(sites.sum_then(_unit, LOADINGS.of(own)), np.ones(count))


def _aligned(components: Components, sites: Sites) -> tuple[Floats, Bools | None]:
    """This site's terms of the wanted loadings, whose totals have a variance near 1; and the samples to guard.

    Noise shortens each component a little differently, which mixes those of similar variance. The products of blurred
    loadings with sharp ones are free of that bias, so they tell how to turn the components apart.
    """
    own = components.combine()
    part = BLURRED_COMPONENTS.of(components.secret.blur(own, BLUR / len(sites.names), "aligning"))
    outliers = _outliers(components, sites)
    blurred, counts = sites.sum(part, LIKENESS_COUNTS.of(outliers.any(axis=1)))
    guarded = outliers[0] | (counts[1] > 0) if counts[0] else None

    def turn(products: Floats) -> Floats:
        lengths = np.sqrt(components.lengths)
        measured = (products + products.T) / 2 * np.outer(lengths, lengths)
        searched = np.diag(components.variances * np.median(np.diag(measured) / components.variances))
        trust = 1 / (1 + BLUR / 2 / own.shape[1] / _MIXING**2)  # with few features, the products are noisy too
        squares, axes = np.linalg.eigh(trust * measured + (1 - trust) * searched)
        squares = np.sum(axes * (measured @ axes), axis=0)
        squares, axes = squares[::-1][: components.wanted], axes[:, ::-1][:, : components.wanted]
        axes = with_fixed_signs(axes)
        return (axes * lengths[:, None] / np.sqrt(np.maximum(squares, components.variances[: len(squares)]))).T

    return sites.sum_then(turn, PROJECTED_COVARIANCE.of(own @ blurred.T / own.shape[1])) @ own, guarded


def _outliers(components: Components, sites: Sites) -> Bools:
    """[as they are and as weighted, own samples]: further out in the leading components than normal scatter allows.

    Without such samples, a component is what it would be without any one of them. If some remain after weighting, it is
    not, and every sample is guarded.
    """
    samples, ranks = components.profiles.samples, np.arange(1, len(components.variances) + 1)
    limits = sites.once(lambda: betainccinv(ranks / 2, np.maximum(samples - 1 - ranks, 1) / 2, _FALSE_ALARM / samples))
    leverages = np.cumsum(components.scores**2 / components.variances, axis=1)
    return np.any(np.array([leverages, leverages * components.weights[:, None] ** 2]) > limits, axis=2)


def _measured(unit: Floats, noises: Floats, total: Floats) -> tuple[Floats, Floats]:
    """The vectors, and the variance of the signal in each: what they show, weighed against the 1 that was expected."""
    opened, trust = total / unit, 1 / (1 + (4 * noises + 2 * noises**2) / BLUR)
    return opened, np.maximum(trust * (np.mean(opened**2, axis=1) - noises) + 1 - trust, 0.1)


def _lowered(noises: Floats, signals: Floats, asked: Floats) -> Floats:
    """The most noise that any site asks for. A small gain is not worth more rounds."""
    least = np.where(noises < BLUR, 0, _SECOND_LOOK)
    wanted = np.clip((NOISES * (asked > 0)).max(axis=1) * signals, least, noises)
    return wanted if np.any(wanted < 0.8 * noises) else noises


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
