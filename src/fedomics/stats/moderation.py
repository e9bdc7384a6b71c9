"""Moderated t and F tests. R: eBayes, treat and topTable."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from fedomics.stats.arrays import Floats
from fedomics.stats.distributions import f_tail
from fedomics.stats.empirical_bayes import Prior

_FAR_OUT = 1e-100  # a p-value
_SHARE_CHANGED = 0.01
_FOLD_CHANGE_LIMITS = np.array([0.1, 4.0])  # on the standard deviation of true log fold changes


class Moderated(NamedTuple):
    variances: Floats
    df: Floats
    prior: Prior
    pooled_df: float  # of all features together: no prior can be worth more

    @classmethod
    def of(cls, variances: Floats, df: Floats, prior: Prior) -> "Moderated":
        with np.errstate(invalid="ignore"):
            own_share = df / (df + prior.each_df)
        posterior = own_share * variances + (1 - own_share) * prior.variance
        return cls(np.where(posterior > 0, posterior, np.nan), df, prior, float(df.sum()))

    @property
    def total_df(self) -> Floats:
        return np.minimum(self.df + self.prior.each_df, self.pooled_df)

    def t_test(self, estimates: Floats, unscaled: Floats) -> tuple[Floats, Floats, Floats]:
        """t, its p-value, and the log odds of a true change. `unscaled` is each estimate's variance over sigma^2."""
        t = estimates / np.sqrt(unscaled * self.variances)
        df = self.total_df
        p_values = 2 * stdtr(df, -np.abs(t))
        if np.isnan(t).all():
            return t, p_values, t
        inflation = 1 + self._variance_of_changes(t, p_values, unscaled, df) / unscaled
        evidence = np.where(
            self.prior.each_df > 1e6,
            t**2 * (1 - 1 / inflation) / 2,
            (1 + df) / 2 * np.log((t**2 + df) / (t**2 / inflation + df)),
        )
        return t, p_values, np.log(_SHARE_CHANGED / (1 - _SHARE_CHANGED)) - np.log(inflation) / 2 + evidence

    def threshold_test(self, estimates: Floats, unscaled: Floats, threshold: float) -> tuple[Floats, Floats]:
        """t beyond the threshold, and its p-value if the true change lies on it. R: treat."""
        errors = np.sqrt(unscaled * self.variances)
        near, far = (np.abs(estimates) - threshold) / errors, (np.abs(estimates) + threshold) / errors
        return np.sign(estimates) * np.maximum(near, 0) + 0.0, stdtr(self.total_df, -near) + stdtr(self.total_df, -far)

    def f_test(self, estimates: Floats, unscaled: Floats, correlation: Floats) -> tuple[Floats, Floats]:
        """Like limma, this combines t statistics by the design's correlations, not by each feature's own."""
        t = estimates / np.sqrt(unscaled * self.variances)
        f = np.einsum("ig,ij,jg->g", t, np.linalg.inv(correlation), t) / len(t)
        return f, f_tail(f, len(t), self.df + self.prior.each_df)

    def nested_test(self, gain: Floats, df: Floats) -> tuple[Floats, Floats]:
        """F from what `df` more coefficients gain in squares or deviance. NaN where they are none."""
        df = np.where(df > 0, df, np.nan)
        f = np.maximum(gain, 0) / df / self.variances
        return f, f_tail(f, df, self.total_df)

    def _variance_of_changes(self, t: Floats, p_values: Floats, unscaled: Floats, df: Floats) -> float:
        """Match the most significant features to their expected quantiles in a mixture of two t distributions."""
        tested = ~np.isnan(p_values)
        count, most_df = int(tested.sum()), df[tested].max()
        # Each t is carried over to the most degrees of freedom. Far out, a tail is (1 + t^2 / df)^(-df / 2).
        far_out = np.sqrt(most_df * np.expm1(df / most_df * np.log1p(t**2 / df)))
        top = np.argsort(np.where(p_values < _FAR_OUT, -far_out, p_values))[: int(np.ceil(_SHARE_CHANGED / 2 * count))]
        share = max(len(top) / count, _SHARE_CHANGED)
        observed = np.maximum(p_values[top], _FAR_OUT)
        expected = ((np.arange(len(top)) + 0.5) / count - (1 - share) * observed) / share
        with np.errstate(invalid="ignore"):
            carried = np.where(observed > _FAR_OUT, stdtrit(most_df, observed / 2), far_out[top])
            ratios = carried / stdtrit(most_df, np.maximum(expected, observed) / 2)
        variances = np.where(expected > observed, unscaled[top] * (ratios**2 - 1), 0.0)
        return float(np.clip(variances, *(_FOLD_CHANGE_LIMITS**2 / np.median(self.prior.variance))).mean())
