"""How much of each feature's variance goes with batch and with the kept terms, before and after a correction."""

import numpy as np

from fedomics.boundary.releases import VARIANCE_PARTS
from fedomics.boundary.sites import Sites
from fedomics.methods.linear.batch_model import Corrected
from fedomics.methods.linear.survey import Survey
from fedomics.stats import stacked
from fedomics.stats.arrays import Floats
from fedomics.stats.patterns import only

RELEASES = (VARIANCE_PARTS,)
COLUMNS = ["batch_before", "kept_before", "batch_after", "kept_after"]


def variance_shares(survey: Survey, corrected: Corrected, sites: Sites) -> Floats:
    """The variances over samples of the batch means, the kept effects and the residuals, as shares of their sum.

    All follow from the fit, without another pass over the values. Sums are in units of the residual deviation.
    Nothing is summed for delicate features, whose shares are NaN.
    """
    fitted, kept = corrected.fitted, survey.screen.kept
    deviation, own_counts = np.sqrt(fitted.linear.variances), only(survey.own_counts, kept)
    unit = ((deviation > 1e-6) & ~only(survey.delicate, kept)) / np.maximum(deviation, 1e-6)

    def moments(batch_means: Floats) -> Floats:
        return np.array(
            [stacked.dot(own_counts, batch_means) * unit, stacked.dot(own_counts, batch_means**2) * unit**2]
        )

    def spread(sums: Floats) -> Floats:
        return np.maximum(sums[1] - sums[0] ** 2 / only(survey.coverage.counts[0], kept), 0)

    def shares(of_kept: Floats, of_batches: Floats, *after: Floats) -> Floats:
        biology, residual = spread(of_kept), fitted.linear.residual_squares * unit**2
        stages = [(spread(of_batches), residual), (spread(after[0]), after[1]) if after else (0.0, residual)]
        rows = []
        for batch, rest in stages:
            whole = batch + biology + rest
            whole[whole == 0] = np.nan
            rows += [batch / whole, biology / whole]
        return np.array(rows)

    own = [fitted.kept_sums * [unit, unit**2], moments(fitted.effects - fitted.centre)]
    if corrected.left_over:
        own += [moments(corrected.left_over[0]), corrected.left_over[1] * unit**2]
    limit = VARIANCE_PARTS.bound
    return sites.sum_then(shares, *(VARIANCE_PARTS.of(np.clip(part, -limit, limit, out=part)) for part in own))
