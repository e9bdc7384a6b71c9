"""The negative binomial GLM over all sites. R: glmFit.

Only shared coefficients appear here. Site and patient effects are refitted inside every evaluation, at the site.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import DEVIANCES, OBSERVED_INFORMATION, RESIDUAL_DF, SCORES, Release
from fedomics.boundary.sites import Sites
from fedomics.methods.design import Design
from fedomics.stats.arrays import Floats, Ints
from fedomics.stats.negbin import NegativeBinomial, Point, Residuals
from fedomics.stats.newton import Newton, Tolerance, Trial
from fedomics.stats.threads import in_parallel

RELEASES = (SCORES, OBSERVED_INFORMATION, DEVIANCES, RESIDUAL_DF)

_PROTECTED = Tolerance(noise=SCORES.step(exact=False, sites=3), step=0.3, error=0.02, vanished=6e-5)
_EXACT = Tolerance(noise=OBSERVED_INFORMATION.step(exact=True, sites=3), step=1.5e-3, error=np.inf, vanished=1e-8)
_MOST_ROUNDS = 100
_BATCH_VALUES = 2_000_000


@dataclass(frozen=True)
class Model:
    """This party's counts and design. Offsets are relative to the mean library, so exp(intercept) is a count."""

    counts: Floats
    offsets: Floats  # [samples]
    design: Design
    means: Floats  # each gene's mean count over all sites
    gene_offsets: Floats | None = None  # like `counts`, and added to `offsets`
    prior_count: float = 0.0
    unconverged: set[int] = field(default_factory=set)  # genes; shared with every model derived from this one

    def with_prior_count(self, prior_count: float) -> "Model":
        """R: addPriorCount. Its larger libraries shift all offsets alike, which no slope notices."""
        return replace(self, means=self.means + prior_count, prior_count=prior_count)

    @cached_property
    def own(self) -> NegativeBinomial:
        added, design = self.prior_count * np.exp(self.offsets), self.design
        return NegativeBinomial(self.counts, self.offsets, design.local, design.shared, added, self.gene_offsets)

    def weights(self, genes: Ints, dispersions: Floats) -> Floats:
        """The information in a typical sample."""
        means = self.means[genes]
        return means / (1 + dispersions * means)

    def start(self, genes: Ints, dispersions: Floats, coefficients: Floats | None = None) -> "Fit":
        """A first guess that uses no earlier fit. Without `coefficients`, every sample has the gene's mean."""
        squares = self.design.squares
        if coefficients is None:
            coefficients = np.outer(self.design.constant, np.log(self.means[genes]))
        frame = np.repeat(np.diag(squares**-0.5)[:, :, None], len(genes), axis=2)
        return Fit(self, Point(genes, coefficients, dispersions, frame, self.weights(genes, dispersions) ** -0.5))


class Fit(NamedTuple):
    model: Model
    point: Point

    @property
    def informed(self) -> np.ndarray:
        """[shared, genes]: the directions of the frame about which the counts say something."""
        return np.asarray(self.point.frame.any(axis=1))

    def own_residuals(self, coefficients: Floats | None = None) -> Residuals:
        point = self.point if coefficients is None else self.point._replace(coefficients=coefficients)
        return self.model.own.residuals(point)

    def moved(self, dispersions: Floats, coefficients: Floats | None = None) -> "Fit":
        """A guess at the fit for other dispersions."""
        genes, own_coefficients, own_dispersions, frame, scale = self.point
        scale = scale * np.sqrt(self.model.weights(genes, own_dispersions) / self.model.weights(genes, dispersions))
        coefficients = own_coefficients if coefficients is None else coefficients
        return Fit(self.model, Point(genes, coefficients, dispersions, frame, scale))


def fit(guess: Fit, sites: Sites, scores: Release = SCORES) -> Fit:
    """Maximise the likelihood from this guess, as closely as the resolution of `scores` allows."""
    ((coefficients, frame),) = _maximize([guess], sites, scores, frames=True)
    assert frame is not None
    return Fit(guess.model, guess.point._replace(coefficients=coefficients, frame=frame, scale=np.ones(frame.shape[2])))


def fit_together(guesses: Iterable[Fit], sites: Sites, scores: Release = SCORES) -> list[Floats]:
    """The coefficients alone of several fits, which share rounds."""
    return [found for batch in in_batches(guesses) for found, _ in _maximize(batch, sites, scores, frames=False)]


def in_batches(fits: Iterable[Fit]) -> Iterator[list[Fit]]:
    """As many as can share a round in bounded memory."""
    batch: list[Fit] = []
    for one in fits:
        batch.append(one)
        if sum(member.point.frame.size for member in batch) > _BATCH_VALUES:
            yield batch
            batch = []
    if batch:
        yield batch


def _maximize(
    guesses: Sequence[Fit], sites: Sites, scores: Release, frames: bool
) -> list[tuple[Floats, Floats | None]]:
    """Newton's method. Each round sums the scores and information of the genes that have not yet converged."""
    error = _PROTECTED.error * np.sqrt(scores.resolution / SCORES.resolution)
    tolerance = _EXACT if sites.exact else _PROTECTED._replace(error=error)
    solvers = [Newton(point.coefficients, point.frame, point.scale, tolerance, frames) for _, point in guesses]
    trials = {index: solver.trial for index, solver in enumerate(solvers) if solver.trial.coefficients.size}

    def advance(*totals: Floats) -> list[Trial]:
        sums = zip(trials, totals[::2], totals[1::2], strict=True)
        return in_parallel(lambda item: solvers[item[0]].advance(*item[1:]), sums)

    for _ in range(_MOST_ROUNDS):
        if not trials:
            break
        parts = []
        for index, (active, coefficients, frame, scale) in trials.items():
            model, start = guesses[index]
            point = Point(start.genes[active], coefficients, start.dispersions[active], frame, scale)
            score, information = model.own.derivatives(point)
            parts += [scores.of(score), OBSERVED_INFORMATION.of(information)]
        following = zip(trials, sites.sum_then(advance, *parts), strict=True)
        trials = {index: Trial(*trial) for index, trial in following if len(trial[0])}
    for index, trial in trials.items():
        model, start = guesses[index]
        model.unconverged.update(start.genes[trial.active].tolist())

    return sites.once(lambda: [solver.solution() for solver in solvers])
