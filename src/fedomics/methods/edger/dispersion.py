"""Common, trended and tagwise dispersions. R: estimateDisp."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import (
    FISHER_INFORMATION,
    GRID_INFORMATION,
    LOG_LIKELIHOODS,
    RESIDUAL_DF,
    ROUGH_DEVIANCES,
    ROUGH_LIKELIHOODS,
    ROUGH_SCORES,
)
from fedomics.boundary.sites import AtHub, Sites
from fedomics.errors import StudyError
from fedomics.methods.edger.abundance import DEFAULT_DISPERSION, average_log_cpm
from fedomics.methods.edger.filtering import TOTAL_ROUNDING
from fedomics.methods.edger.glm import Fit, Model, fit, in_batches
from fedomics.methods.edger.normalization import Libraries
from fedomics.methods.edger.path import GRID, Path, trace_path
from fedomics.stats import stacked
from fedomics.stats.arrays import Floats, Ints
from fedomics.stats.empirical_bayes import variance_prior
from fedomics.stats.smoothing import local_mean
from fedomics.stats.spline import maximize_on_grid
from fedomics.stats.threads import in_parallel

RELEASES = (ROUGH_SCORES, ROUGH_LIKELIHOODS, LOG_LIKELIHOODS, GRID_INFORMATION, ROUGH_DEVIANCES)

_MIN_TOTAL = 5
_ALL_WEIGHT = 1e6
_COARSEST_INFORMATION = 16  # it is near the identity, and must stay positive definite


class Dispersions(NamedTuple):
    common: float
    trended: Floats
    tagwise: Floats
    prior_df: float
    log_cpm: Floats
    path: Path  # of the genes with a total of five or more


def genes_with_counts(model: Model, among: Ints) -> Ints:
    """Those that can say something about a dispersion."""
    genes = among[model.means[among] * model.design.samples >= _MIN_TOTAL - TOTAL_ROUNDING]
    if not len(genes):
        raise StudyError(f"no gene has a total count of {_MIN_TOTAL} or more, so there is no dispersion to estimate")
    return genes


def estimate_dispersions(model: Model, libraries: Libraries, robust: bool, sites: Sites) -> Dispersions:
    design, genes = model.design, genes_with_counts(model, np.arange(len(model.means)))

    sites.phase("first fit")
    pilot = fit(model.start(genes, np.full(len(genes), DEFAULT_DISPERSION)), sites, ROUGH_SCORES)
    path = trace_path(pilot, sites)

    sites.phase("likelihood of each dispersion")
    likelihood = _adjusted_profile_likelihood(path, sites)
    common = sites.once(lambda: float(_most_likely(likelihood.value.sum(axis=1, keepdims=True))[0]))

    sites.phase("dispersion trend")
    log_cpm = average_log_cpm(model, libraries, common, sites)
    span = min(0.25 + 0.75 * np.sqrt(50 / len(genes)), 1.0)

    def smooth() -> tuple[AtHub[Floats], Floats]:
        shared_likelihood = local_mean(log_cpm[genes], likelihood.value, span)
        return AtHub(shared_likelihood), _most_likely(shared_likelihood)

    shared_likelihood, trend = sites.once(smooth)

    sites.phase("shrinking dispersions")
    at_trend = fit(path.at(trend), sites) if sites.exact else path.at(trend)
    _, own_df, own_deviance = at_trend.own_residuals()

    def shrink(deviance: Floats, local_df: Floats) -> tuple[Floats, Floats, float]:
        df = np.maximum(local_df - at_trend.informed.sum(axis=0), 0)
        prior = variance_prior(np.maximum(deviance, 0) / np.maximum(df, 1), df, log_cpm[genes], robust)
        weights = prior.each_df / design.residual_df
        trended = np.full(len(log_cpm), trend[np.argmin(log_cpm[genes])])
        trended[genes] = trend
        tagwise = trended.copy()
        own = _most_likely(likelihood.value + np.minimum(weights, _ALL_WEIGHT) * shared_likelihood.value)
        tagwise[genes] = np.where(weights > _ALL_WEIGHT, trend, own)
        return trended, tagwise, float(prior.df)

    shrunk = sites.sum_then(shrink, ROUGH_DEVIANCES.of(own_deviance), RESIDUAL_DF.of(own_df))
    return Dispersions(common, *shrunk, log_cpm, path)


def _adjusted_profile_likelihood(path: Path, sites: Sites) -> AtHub[Floats]:
    """[grid, genes]: the log-likelihood less half the log determinant of the information (Cox and Reid).

    Each gene's level is arbitrary, so only its rises along the grid leave the site.
    """
    model, informed = path.pilot.model, path.pilot.informed

    information_units = iter(np.minimum(path.coarseness(GRID), _COARSEST_INFORMATION))

    def determinants(batch: list[Fit], units: list[Floats], *totals: Floats) -> list[AtHub[Floats]]:
        each = zip(batch, map(np.multiply, totals, units), strict=True)
        return in_parallel(lambda pair: AtHub(half_log_determinant(pair[0], pair[1], sites)), each)

    own_likelihood: list[Floats] = []
    adjustments: list[AtHub[Floats]] = []
    for batch in in_batches(map(path.on_grid, range(len(GRID)))):
        likelihoods, information = zip(*(model.own.likelihood(fitted.point) for fitted in batch), strict=True)
        own_likelihood += likelihoods
        own_units = [next(information_units) for _ in batch]
        parts = map(GRID_INFORMATION.of, map(np.divide, information, own_units))
        adjustments += sites.sum_then(partial(determinants, batch, own_units), *parts)

    units = path.coarseness(GRID[1:] - 0.5)

    def adjust(rises: Floats, local_df: Floats) -> AtHub[Floats]:
        likelihood = np.cumsum(np.insert(rises * units, 0, 0.0, axis=0), axis=0) - [one.value for one in adjustments]
        return AtHub(np.where(local_df > informed.sum(axis=0), likelihood - likelihood[len(GRID) // 2], 0.0))

    own_rises, own_df = np.diff(own_likelihood, axis=0), path.pilot.own_residuals().df
    return sites.sum_then(adjust, LOG_LIKELIHOODS.of(own_rises / units), RESIDUAL_DF.of(own_df))


def factored(information: Floats, sites: Sites) -> Floats:
    """The Cholesky factors of summed Fisher information. What is lost in the rounding is taken to be just that much."""
    lower = stacked.unpack(information)
    stacked.cholesky(lower, floor=FISHER_INFORMATION.step(sites.exact, sites=3))
    return lower


def half_log_determinant(fitted: Fit, information: Floats, sites: Sites) -> Floats:
    """The shared part of the Cox-Reid adjustment, up to a constant for each gene."""
    model, point = fitted
    # The frame was scaled by the typical weight, which the determinant must get back.
    pivots = np.einsum("iig->ig", factored(information, sites)) * np.sqrt(model.weights(point.genes, point.dispersions))
    return np.sum(np.log(pivots) * fitted.informed, axis=0)


def _most_likely(likelihood: Floats) -> Floats:
    return 2 ** maximize_on_grid(GRID, likelihood)
