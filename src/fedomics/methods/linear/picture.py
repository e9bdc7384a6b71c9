"""An approximate PCA before and after a correction, for the report. It shares the correction's last two rounds.

Features are added up with random signs into a few mixtures, which keeps the distances between samples. The hub finds
the components of the mixtures. No sum is over single features, so none can resemble a profile.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from fedomics.boundary.releases import DESIGN_PRODUCTS, MIXTURE_COVARIANCE
from fedomics.boundary.sites import Sites
from fedomics.methods import positions
from fedomics.methods.linear.batch_model import Corrected
from fedomics.methods.linear.survey import Survey
from fedomics.methods.outcome import Outcome
from fedomics.methods.positions import count_levels, is_shown, place_groups
from fedomics.methods.quorum import fewest_values
from fedomics.methods.secret import Secret
from fedomics.stats import stacked
from fedomics.stats.arrays import Floats, Ints
from fedomics.study.schema import Study

RELEASES = (MIXTURE_COVARIANCE, DESIGN_PRODUCTS, *positions.RELEASES)

_STAGES = ("before", "after")
_FEWEST_MIXTURES, _MOST_MIXTURES = 8, 128
_FEWEST_IN_MIXTURE = 4  # so all of a sample's mixtures hold at most a quarter of its profile
_MOST_FEATURES = 4000
_ENOUGH_COMPLETE = 200
_SLACK = 1.25  # how far a squared distance may pass that of a whole group


class Picture:
    """Its tasks are for `together`. With too few features, or no site that is large enough, there are none."""

    def __init__(self, study: Study, survey: Survey, sites: int) -> None:
        self._study, self._survey, self._batches = study, survey, survey.batches
        self._columns = _columns(survey, sites)
        self._is_open = False

    def first_tasks(self) -> list[Callable[[Sites], None]]:
        """For the round of the fit."""
        return [self._count_levels, self._sum_covariances] if self._columns.size else []

    def last_tasks(self, corrected: Corrected, outcome: Outcome, sites: Sites) -> list[Callable[[Sites], None]]:
        """They place the groups, and add the picture's tables and figures to the `outcome`."""
        if not self._is_open:
            return []
        kept, after, fitted = self._survey.screen.kept, corrected.cohort, corrected.fitted
        columns = np.where(kept[self._columns], np.cumsum(kept)[self._columns] - 1, 0)
        signs = self._signs * kept[self._columns]
        planes = sites.once(
            lambda: self._planes(_mix(fitted.kept, columns, signs), _mix(fitted.centre[None], columns, signs)[0])
        )

        mixed = self._before, _mix(after.values, columns, signs)
        centred = [values - mean for values, (mean, _) in zip(mixed, planes, strict=True)]
        scores = [values @ axes for values, (_, axes) in zip(centred, planes, strict=True)]
        squares = np.array(
            [[*np.sum(xy**2, axis=0), np.sum(rest**2)] for xy, rest in zip(scores, centred, strict=True)]
        )
        in_logs = {stage: xy * np.sqrt(columns.size) for stage, xy in zip(_STAGES, scores, strict=True)}
        names = [f"PC{number}_{stage}" for stage in _STAGES for number in (1, 2)]
        outcome.own["pca"] = pd.DataFrame(np.hstack([*in_logs.values()]), after.samples.index.rename("sample"), names)
        outcome.figures |= {"pca_features": columns.size, "pca_mixtures": columns.shape[1]}

        def place(sites: Sites) -> None:
            outcome.shared["pca-groups"] = place_groups(in_logs, self._levels, after.samples, sites, by_site=True)

        def explain(sites: Sites) -> None:
            explained = _explained(squares * is_shown(after.samples, sites), sites)
            outcome.figures |= dict(zip(map(str.lower, names), explained, strict=True))

        return [place, explain]

    def _count_levels(self, sites: Sites) -> None:
        self._levels = count_levels(self._study, self._survey.cohort.samples, sites, by_site=True)

    def _sum_covariances(self, sites: Sites) -> None:
        """Of the values as they came, and about their batch's mean."""
        batches, cohort, seed, width = self._batches, self._survey.cohort, self._study.seed, self._columns.shape[1]
        self._signs = np.random.default_rng(seed).choice([-1.0, 1.0], self._columns.shape) / np.sqrt(self._columns.size)
        self._before = mixed = _mix(cohort.values, self._columns, self._signs)

        def batch_means(values: Floats) -> Floats:
            return batches.groups.means(values)[batches.groups.labels]

        pairs = np.tril_indices(width + 1)
        own = np.zeros((len(_STAGES), len(pairs[0])))
        if is_shown(cohort.samples, sites):
            # Batches that span sites leave the sites' differences in the data.
            within = mixed - batch_means(mixed) + mixed.mean(axis=0) * batches.shared
            for row, values in zip(own, (mixed, within), strict=True):
                row[:] = _blurred_products(values, fewest_values(sites), len(sites.names), seed)[pairs]
        kept = batches.kept_columns
        between = np.column_stack([np.ones(len(kept)), kept if batches.shared else batch_means(kept)])

        def keep(totals: Floats, kept_products: Floats) -> bool:
            self._products, self._kept_products = stacked.symmetric(totals.T).transpose(2, 0, 1), kept_products
            return bool(totals[0, 0])

        parts = MIXTURE_COVARIANCE.of(_bounded(own)), DESIGN_PRODUCTS.of(between.T @ between)
        self._is_open = sites.sum_then(keep, *parts)

    def _planes(self, effects: Floats, centre: Floats) -> list[tuple[Floats, Floats]]:
        """At the hub: each stage's mean and axes. A correction leaves what the kept terms put between the batches."""
        (mean, before), (_, within), (kept_mean, between) = map(_about_mean, (*self._products, self._kept_products))
        after = within if self._batches.shared else within + effects.T @ between @ effects
        return [(mean, _leading_axes(before)), (centre + kept_mean @ effects, _leading_axes(after))]


def _columns(survey: Survey, sites: int) -> Ints:
    """[features in a mixture, mixtures], evenly spaced among the complete features, or else those at all sites."""
    covered, coverage, samples = survey.screen.kept, survey.coverage, survey.batches.design.samples
    usable = np.flatnonzero(covered & (coverage.counts[0] == samples))
    if len(usable) < _ENOUGH_COMPLETE:
        usable = np.flatnonzero(covered & (coverage.holders == sites) & (2 * coverage.counts[0] >= samples))
    width = min(len(usable) // _FEWEST_IN_MIXTURE, _MOST_MIXTURES)
    if width < _FEWEST_MIXTURES:
        return usable[:0]
    taken = min(len(usable), _MOST_FEATURES) // width * width
    return usable[np.arange(taken) * len(usable) // taken].reshape(-1, width)


def _mix(values: Floats, columns: Ints, signs: Floats) -> Floats:
    """[rows, mixtures]. A missing value counts as this site's mean."""
    taken = values.take(columns.ravel(), axis=1)
    if (missing := np.isnan(taken)).any():
        np.putmask(taken, missing, 0.0)
        taken += missing * (taken.sum(axis=0) / np.maximum(len(taken) - missing.sum(axis=0), 1))
    return np.einsum("skm,km->sm", taken.reshape(len(values), *columns.shape), signs)


def _blurred_products(mixed: Floats, group: int, sites: int, seed: int) -> Floats:
    """Of a column of ones and the mixtures.

    No sample lies much further from this site's middle than a whole group does. The noise of all sites together then
    has the size at which an eigenvector cannot find a single sample.
    """
    (count, width), middle, secret = mixed.shape, np.median(mixed, axis=0), Secret(mixed, seed)
    squares = np.sum((mixed - middle) ** 2, axis=1)
    most = min(_SLACK * np.sort(squares)[-min(group, count // 2)], squares.max())
    pulled = middle + (mixed - middle) * np.sqrt(most / np.maximum(squares, most + 1e-300))[:, None]
    # The fit opens the plain mean. Beside it, a sharp mean of the pulled samples would be the outlier.
    pulled += np.sqrt(squares.max() / width) / count * secret.normal((width,), "mean")
    rows = np.column_stack([np.ones(count), pulled])
    products = rows.T @ rows
    products[1:, 1:] = secret.blur(products[1:, 1:], most**2 / (width * sites), "products")
    return products


def _about_mean(products: Floats) -> tuple[Floats, Floats]:
    mean = products[0, 1:] / products[0, 0]
    return mean, products[1:, 1:] - np.outer(mean, products[0, 1:])


def _leading_axes(products: Floats) -> Floats:
    axes = np.linalg.eigh(products)[1][:, :-3:-1]
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])  # LAPACK's signs vary


def _explained(squares: Floats, sites: Sites) -> list[float]:
    """`squares` is, for each stage, the sum of squares along each axis and in all."""
    return sites.sum_then(
        lambda sums: (sums[:, :2] / np.maximum(sums[:, 2:], 1e-300)).ravel().tolist(),
        MIXTURE_COVARIANCE.of(_bounded(squares)),
    )


def _bounded(sums: Floats) -> Floats:
    """A picture must never stop a run."""
    return np.clip(np.nan_to_num(sums), -MIXTURE_COVARIANCE.bound, MIXTURE_COVARIANCE.bound)
