"""The model that both corrections fit: an effect per batch, beside the terms to keep."""

from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import CENTRES, DESIGN_BY_FEATURE, NORMAL_EQUATIONS, Part
from fedomics.boundary.sites import Sites
from fedomics.methods.linear import batches as batch_releases
from fedomics.methods.linear import model as model_releases
from fedomics.methods.linear.batches import Batches, Survey
from fedomics.methods.linear.coverage import count_values
from fedomics.methods.linear.model import NO_INFORMATION, LinearFit, fit
from fedomics.stats import stacked
from fedomics.stats.arrays import Bools, Floats

RELEASES = (*batch_releases.RELEASES, DESIGN_BY_FEATURE, NORMAL_EQUATIONS, *model_releases.RELEASES, CENTRES)


class BatchFit(NamedTuple):
    """values = effects[batch] + kept_columns @ kept + residuals. Features are on the last axis."""

    kept_columns: Floats  # [own samples, columns]
    kept: Floats  # [columns]
    effects: Floats  # [known batches]
    centre: Floats  # the weighted mean of all batches' effects
    residual_squares: Floats
    variances: Floats
    rank: Floats
    vetoed: Bools

    def typical_values(self) -> Floats:
        """What a corrected sample with this site's average kept effects would have."""
        return self.centre + self.kept_columns.sum(axis=0) / max(len(self.kept_columns), 1) @ self.kept

    def only(self, features: Bools) -> "BatchFit":
        return BatchFit(self.kept_columns, *(array.compress(features, axis=-1) for array in self[1:]))


def fit_batches(survey: Survey, batches: Batches, weights: Floats, sites: Sites) -> BatchFit:
    """`weights` is [known batches, covered features]. The means of local batches are summed with these weights only."""
    return _fit(survey, batches, weights, sites)[0]


def fit_batches_and_find_confounded(
    survey: Survey, batches: Batches, weights: Floats, present: Floats, sites: Sites
) -> tuple[BatchFit, Bools]:
    """Also finds the features for which the kept columns have a higher rank alone than beside the batches.

    `present` counts the batches that have values for each feature.
    """
    values, covered = survey.model.values, survey.coverage.reasons == ""
    columns = np.column_stack([np.ones(len(values)), batches.kept_columns])
    pairs = np.tril_indices(columns.shape[1])
    own_products = count_values(values, (columns[:, pairs[0]] * columns[:, pairs[1]]).T)[:, covered]
    fitted, linear = _fit(survey, batches, weights, sites, DESIGN_BY_FEATURE.of(own_products))

    def confounded() -> Bools:
        products = stacked.symmetric(linear.alongside[0])
        rank_alone = stacked.pseudo_inverse(products, NO_INFORMATION * np.einsum("iig->ig", products))[1].sum(axis=0)
        return np.asarray(fitted.rank - present * batches.shared < rank_alone - 1)

    return fitted, sites.once(confounded)


def _fit(survey: Survey, batches: Batches, weights: Floats, sites: Sites, *others: Part) -> tuple[BatchFit, LinearFit]:
    design, model, veto = batches.design, survey.model.only(survey.coverage.reasons == ""), survey.coverage.veto
    if batches.shared:
        linear = fit(model, design, NORMAL_EQUATIONS, sites, *others, veto=veto)
        coefficients, is_kept = design.to_formula @ linear.coefficients, batches.is_kept
        rows = [[not c.term or c.levels == (label,) for c in batches.formula.columns] for label in batches.labels]
        kept, effects = coefficients[is_kept], (np.array(rows) & ~is_kept) @ coefficients
        centre = stacked.dot(weights, effects)
    else:
        means = np.einsum("kg,kcg->cg", weights, model.sums.group_means)
        linear = fit(
            model,
            design,
            NORMAL_EQUATIONS,
            sites,
            *others,
            DESIGN_BY_FEATURE.of(means[:-1]),
            CENTRES.of(means[-1]),
            veto=veto,
        )
        kept, effects = linear.coefficients, model.local_coefficients(linear.coefficients)[0]
        centre = linear.alongside[-1] - stacked.dot(linear.alongside[-2], kept)
    spreads = linear.residual_squares, linear.variances
    return BatchFit(batches.kept_columns, kept, effects, centre, *spreads, linear.rank, linear.vetoed), linear
