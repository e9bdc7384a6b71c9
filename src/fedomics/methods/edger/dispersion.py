"""Common, trended and tagwise dispersions. R: estimateDisp."""

from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import FISHER_INFORMATION, LOG_LIKELIHOODS
from fedomics.boundary.sites import Sites
from fedomics.errors import StudyError
from fedomics.methods.edger.abundance import average_log_cpm
from fedomics.methods.edger.filtering import TOTAL_ROUNDING
from fedomics.methods.edger.glm import Fit, Model, Residuals, fit, residuals
from fedomics.stats import stacked
from fedomics.stats.arrays import Floats
from fedomics.stats.empirical_bayes import variance_prior
from fedomics.stats.smoothing import local_mean
from fedomics.stats.spline import maximize_on_grid

RELEASES = (LOG_LIKELIHOODS, FISHER_INFORMATION)

GRID = np.log2(0.1) + np.arange(-10.0, 11.0)  # log2 dispersions
_PILOT_DISPERSION = 0.05
_MIN_TOTAL = 5


class Path(NamedTuple):
    """Each gene's shared coefficients as its dispersion varies, known at evenly spaced anchors."""

    pilot: Fit
    first_anchor: Floats  # log2 dispersion, per gene
    spacing: float
    coefficients: Floats  # [anchors, shared, genes]

    def at(self, dispersions: Floats) -> Fit:
        """Linear in log dispersion, and constant beyond half a spacing past either end."""
        anchors = len(self.coefficients)
        position = np.clip((np.log2(dispersions) - self.first_anchor) / self.spacing, -0.5, anchors - 0.5)
        left = np.clip(position.astype(int), 0, anchors - 2)
        genes = np.arange(len(left))
        below, above = self.coefficients[left, :, genes].T, self.coefficients[left + 1, :, genes].T
        return self.pilot.moved(dispersions, below + (position - left) * (above - below))


class Dispersions(NamedTuple):
    common: float
    trended: Floats
    tagwise: Floats
    prior_df: float
    log_cpm: Floats
    path: Path  # of the genes with a total of five or more


def estimate_dispersions(model: Model, sites: Sites) -> Dispersions:
    design = model.design
    genes = np.flatnonzero(model.means * design.samples >= _MIN_TOTAL - TOTAL_ROUNDING)
    if not len(genes):
        raise StudyError(f"no gene has a total count of {_MIN_TOTAL} or more, so there is no dispersion to estimate")

    sites.phase("first fit")
    (pilot,) = fit([model.start(genes, np.full(len(genes), _PILOT_DISPERSION))], sites)
    pilot_residuals = residuals(pilot, sites)
    path = _trace_path(pilot, pilot_residuals, sites)

    sites.phase("likelihood of each dispersion")
    likelihood = _adjusted_profile_likelihood(path, pilot_residuals, sites)
    common = sites.once(lambda: float(_most_likely(likelihood.sum(axis=1, keepdims=True))[0]))

    sites.phase("dispersion trend")
    log_cpm = average_log_cpm(model, common, sites)
    span = min(0.25 + 0.75 * np.sqrt(50 / len(genes)), 1.0)

    def smooth() -> tuple[Floats, Floats]:
        shared_likelihood = local_mean(log_cpm[genes], likelihood, span)
        return shared_likelihood, _most_likely(shared_likelihood)

    shared_likelihood, trend = sites.once(smooth)

    sites.phase("shrinking dispersions")
    deviance, df, _ = residuals(fit([path.at(trend)], sites)[0], sites)

    def shrink() -> tuple[Floats, Floats, float]:
        prior_df = variance_prior(np.maximum(deviance, 0) / np.maximum(df, 1), df, log_cpm[genes]).df
        prior_weight = prior_df / design.residual_df
        trended = np.full(len(log_cpm), trend[np.argmin(log_cpm[genes])])
        trended[genes] = trend
        tagwise = trended.copy()
        if prior_weight <= 1e6:
            tagwise[genes] = _most_likely(likelihood + prior_weight * shared_likelihood)
        return trended, tagwise, float(prior_df)

    return Dispersions(common, *sites.once(shrink), log_cpm, path)


def _trace_path(pilot: Fit, pilot_residuals: Residuals, sites: Sites) -> Path:
    """Refit at every grid point if the precision is exact; otherwise only either side of a rough dispersion.

    Scores at all 21 dispersions are enough equations to solve for one patient's counts.
    """
    if sites.exact:
        first, spacing, anchors = np.full(len(pilot.point.genes), GRID[0]), 1.0, len(GRID)
    else:
        first, spacing, anchors = sites.once(lambda: _rough_log_dispersions(pilot, pilot_residuals)) - 1, 2.0, 2
    fits = fit([pilot.moved(2 ** (first + spacing * k)) for k in range(anchors)], sites, frames=False)
    return Path(pilot, first, spacing, np.stack([anchor.point.coefficients for anchor in fits]))


def _rough_log_dispersions(pilot: Fit, pilot_residuals: Residuals) -> Floats:
    """The mean deviance is about (1 + phi mu) / (1 + pilot phi mu). Solve for phi, and lean towards the median."""
    deviance, df, _ = pilot_residuals
    ratio = deviance / np.maximum(df, 1)
    own = np.maximum(_PILOT_DISPERSION * ratio + (ratio - 1) / pilot.model.means[pilot.point.genes], 0)
    borrowed_df = 2
    return np.log2(np.clip((df * own + borrowed_df * np.median(own)) / (df + borrowed_df), 2e-3, 50))


def _adjusted_profile_likelihood(path: Path, pilot_residuals: Residuals, sites: Sites) -> Floats:
    """[grid, genes]: the log-likelihood less half the log determinant of the information (Cox and Reid).

    Each gene's level is arbitrary, so only differences along the grid leave the site.
    """
    model, pilot_point = path.pilot
    reduced = path._replace(pilot=Fit(model, pilot_point._replace(frame=pilot_residuals.frame)))
    sums = [model.own.likelihood(reduced.at(np.full(len(pilot_point.genes), 2**point)).point) for point in GRID]

    def adjust(differences: Floats, *information: Floats) -> Floats:
        likelihood = np.insert(differences, len(GRID) // 2, 0.0, axis=0)
        informed = pilot_residuals.frame.any(axis=1)
        for row, dispersion, packed in zip(likelihood, 2**GRID, information, strict=True):
            lower = stacked.unpack(packed)
            stacked.cholesky(lower, floor=FISHER_INFORMATION.step(sites.exact, 3))
            # The frame was scaled by the typical weight, which the determinant must get back.
            pivots = np.einsum("iig->ig", lower) * np.sqrt(model.weights(pilot_point.genes, dispersion))
            row -= np.sum(np.log(pivots) * informed, axis=0)
        return np.where(pilot_residuals.df > 0, likelihood - likelihood[len(GRID) // 2], 0.0)

    own = [likelihood for likelihood, _ in sums]
    middle = own.pop(len(GRID) // 2)
    parts = [FISHER_INFORMATION.of(information) for _, information in sums]
    return sites.sum_then(adjust, LOG_LIKELIHOODS.of(np.array(own) - middle), *parts)


def _most_likely(likelihood: Floats) -> Floats:
    return 2 ** maximize_on_grid(GRID, likelihood)
