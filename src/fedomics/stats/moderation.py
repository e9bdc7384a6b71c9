"""Moderated t and F tests. R: eBayes and topTable."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from fedomics.stats.arrays import Floats
from fedomics.stats.empirical_bayes import Prior

_SHARE_CHANGED = 0.01
_FOLD_CHANGE_LIMITS = np.array([0.1, 4.0])  # on the standard deviation of true log fold changes


class Moderated(NamedTuple):
    variances: Floats
    df: Floats
    prior: Prior

    @classmethod
    def of(cls, variances: Floats, df: Floats, prior: Prior) -> "Moderated":
        with np.errstate(invalid="ignore"):
            own_share = df / (df + prior.df)
        posterior = own_share * variances + (1 - own_share) * prior.variance
        return cls(np.where(posterior > 0, posterior, np.nan), df, prior)

    def t_test(self, estimates: Floats, unscaled: Floats) -> tuple[Floats, Floats, Floats]:
        """t, its p-value, and the log odds of a true change. `unscaled` is each estimate's variance over sigma^2."""
        t = estimates / np.sqrt(unscaled * self.variances)
        df = np.minimum(self.df + self.prior.df, self.df.sum())
        p_values = 2 * stdtr(df, -np.abs(t))
        if np.isnan(t).all():
            return t, p_values, t
        inflation = 1 + self._variance_of_changes(p_values, unscaled, df) / unscaled
        if self.prior.df > 1e6:
            evidence = t**2 * (1 - 1 / inflation) / 2
        else:
            evidence = (1 + df) / 2 * np.log((t**2 + df) / (t**2 / inflation + df))
        return t, p_values, np.log(_SHARE_CHANGED / (1 - _SHARE_CHANGED)) - np.log(inflation) / 2 + evidence

    def f_test(self, estimates: Floats, unscaled: Floats, correlation: Floats) -> tuple[Floats, Floats]:
        """Like limma, this combines t statistics by the design's correlations, not by each feature's own."""
        t = estimates / np.sqrt(unscaled * self.variances)
        f = np.einsum("ig,ij,jg->g", t, np.linalg.inv(correlation), t) / len(t)
        finite = np.isfinite(self.prior.df)
        return f, fdtrc(len(t), self.df + self.prior.df, f) if finite else chdtrc(len(t), len(t) * f)

    def _variance_of_changes(self, p_values: Floats, unscaled: Floats, df: Floats) -> float:
        """Match the most significant features to their expected quantiles in a mixture of two t distributions."""
        tested = ~np.isnan(p_values)
        count, most_df = int(tested.sum()), df[tested].max()
        top = np.argsort(p_values)[: int(np.ceil(_SHARE_CHANGED / 2 * count))]
        share = max(len(top) / count, _SHARE_CHANGED)
        observed = np.maximum(p_values[top], 1e-100)
        expected = ((np.arange(len(top)) + 0.5) / count - (1 - share) * observed) / share
        with np.errstate(invalid="ignore"):
            ratios = stdtrit(most_df, observed / 2) / stdtrit(most_df, np.maximum(expected, observed) / 2)
        variances = np.where(expected > observed, unscaled[top] * (ratios**2 - 1), 0.0)
        return float(np.clip(variances, *(_FOLD_CHANGE_LIMITS**2 / np.median(self.prior.variance))).mean())
