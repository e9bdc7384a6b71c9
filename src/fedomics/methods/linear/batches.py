"""What both corrections share: the batches, the model of batch and kept effects, and the report on them.

Batches are *local* when they are sites or levels of a within-site factor: each site then knows only its own. They are
*shared* when they are levels of a declared factor: every party then knows them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import (
    BATCH_COUNT,
    CENTRES,
    COVERAGE,
    DESIGN_BY_FEATURE,
    NORMAL_EQUATIONS,
    RESIDUAL_DF,
    Part,
)
from fedomics.boundary.sites import Sites
from fedomics.errors import InputError, StudyError, some
from fedomics.inputs.cohort import Cohort
from fedomics.methods import design as designs
from fedomics.methods.design import Design, pooled_design
from fedomics.methods.linear.coverage import Coverage, check_coverage, count_values
from fedomics.methods.linear.model import NO_INFORMATION, LinearFit, fit
from fedomics.stats import stacked
from fedomics.stats.arrays import Bools, Floats, Ints
from fedomics.stats.linear import LinearModel
from fedomics.stats.local_effects import LocalEffects
from fedomics.study.formula import SITE, Formula
from fedomics.study.steps import Correction

RELEASES = (*designs.RELEASES, BATCH_COUNT, COVERAGE, DESIGN_BY_FEATURE, NORMAL_EQUATIONS, RESIDUAL_DF, CENTRES)


@dataclass(frozen=True)
class Batches:
    variable: str
    labels: list[str]  # of the batches that this party knows
    of_sample: Ints
    sizes: Floats  # over all sites
    first: int  # where they start in the order of all batches
    total: int
    shared: bool
    formula: Formula
    design: Design

    @classmethod
    def of(cls, step: Correction, formula: Formula, cohort: Cohort, sites: Sites) -> "Batches":
        """Refuses a batch of one sample, and batches that are confounded with a kept term."""
        levels, samples = formula.variables[step.batch], cohort.samples
        if isinstance(levels, tuple):
            design = pooled_design(formula, samples, sites)
            sizes = np.array([design.groups[row].total for row in _rows_of(step.batch, levels, design)], float)
            if sizes.min() < 2:
                raise StudyError(f"{step.batch} = {levels[sizes.argmin()]} has one sample, and a batch needs two")
            codes = formula.codes(step.batch, samples)
            return cls(step.batch, list(levels), codes, sizes, 0, len(levels), True, formula, design)

        names = step.site_order or list(sites.names)
        if sorted(names) != list(sites.names):
            raise StudyError(f"site_order must list each site once: {', '.join(sites.names)}")
        own = [str(sites.own_name)] * len(samples) if step.batch == SITE else samples[step.batch].tolist()
        labels = sorted(set(own), key=lambda label: (label == cohort.last_batch, label))
        if cohort.last_batch not in (None, *labels) and step.batch != SITE:
            raise InputError(f"site.toml: last_batch = {cohort.last_batch!r} is not one of the batches {some(labels)}")
        position = {label: index for index, label in enumerate(labels)}
        codes = np.array([position[label] for label in own], np.int64)
        sizes = np.bincount(codes, minlength=len(labels)).astype(float)
        if lone := [label for label, size in zip(labels, sizes, strict=True) if size < 2]:
            raise InputError(f"the batch {some(lone)} has one sample, so its effect cannot be estimated. Exclude it.")

        mine = np.array([name == sites.own_name for name in names])
        design = pooled_design(formula, samples, sites, BATCH_COUNT.of(mine * len(labels)))
        counts = design.alongside[0].astype(int)
        if counts.sum() < 2:
            raise StudyError("there is only one batch, so there is nothing to correct")
        first = int(counts[: mine.argmax()].sum())
        return cls(step.batch, labels, codes, sizes, first, int(counts.sum()), False, formula, design)

    @property
    def members(self) -> Floats:
        """[batches, own samples]"""
        return np.eye(len(self.labels))[self.of_sample].T

    def coverage(self, cohort: Cohort, own_counts: Floats, sites: Sites, *alongside: Part) -> tuple[Coverage, Floats]:
        """Also returns how many values each known batch has, over all sites."""
        coverage = check_coverage(cohort, self.formula, self.design, sites, *alongside)
        return coverage, coverage.counts[
            _rows_of(self.variable, self.labels, self.design)
        ] if self.shared else own_counts

    def own_counts(self, cohort: Cohort) -> Floats:
        return count_values(cohort.values, self.members)


class BatchFit(NamedTuple):
    """values = effects[batch] + kept_columns @ kept + residuals"""

    effects: Floats  # [known batches, features]
    kept_columns: Floats  # [own samples, columns]
    kept: Floats  # [columns, features]
    centre: Floats  # the weighted mean of all batches' effects
    confounded: Bools  # where missing values leave batches and kept terms inseparable
    linear: LinearFit

    def only(self, features: Bools) -> "BatchFit":
        effects, kept, centre, confounded = (
            a.compress(features, -1) for a in (self.effects, self.kept, self.centre, self.confounded)
        )
        linear = LinearFit(*(array.compress(features, axis=-1) for array in self.linear[:-1]), ())  # type: ignore[union-attr,call-arg]
        return BatchFit(effects, self.kept_columns, kept, centre, confounded, linear)


def fit_batches(values: Floats, batches: Batches, weights: Floats, present: Floats, sites: Sites) -> BatchFit:
    """Fit batches and kept terms together. Local batches' means are summed only with these `weights`.

    `present` counts the batches that have values for each feature.
    """
    design, columns = batches.design, batches.formula.columns
    is_kept = np.array([column.term not in ((), (batches.variable,)) for column in columns], bool)
    local = (
        design.local if batches.shared or not len(values) else LocalEffects.of(batches.of_sample, design.local.columns)
    )
    model = LinearModel(values, local, design.plain)

    # The kept columns' own rank, whatever the batches, shows whether a lower rank is confounding.
    raw = design.plain @ np.linalg.inv(design.to_formula)
    kept_columns = np.column_stack([np.ones(len(values)), raw[:, is_kept] if batches.shared else design.plain])
    pairs = np.tril_indices(kept_columns.shape[1])
    spread = DESIGN_BY_FEATURE.of(count_values(values, (kept_columns[:, pairs[0]] * kept_columns[:, pairs[1]]).T))

    if batches.shared:
        fitted = fit(model, design, NORMAL_EQUATIONS, sites, spread)
        coefficients = design.to_formula @ fitted.coefficients
        rows = [
            [c.term == () or (c.term == (batches.variable,) and c.levels == (b,)) for c in columns]
            for b in batches.labels
        ]
        effects, kept = np.array(rows, float) @ coefficients, coefficients[is_kept]
        centre, batch_rank = stacked.dot(weights, effects), present
    else:
        means = np.einsum("kg,kcg->cg", weights, model.sums.group_means)
        fitted = fit(
            model, design, NORMAL_EQUATIONS, sites, spread, DESIGN_BY_FEATURE.of(means[:-1]), CENTRES.of(means[-1])
        )
        kept, effects = fitted.coefficients, model.local_coefficients(fitted.coefficients)[0]
        centre, batch_rank = fitted.alongside[2] - stacked.dot(fitted.alongside[1], kept), np.zeros(len(present))

    def confounded() -> Bools:
        products = np.empty((kept_columns.shape[1],) * 2 + (len(present),))
        products[pairs] = products[pairs[::-1]] = fitted.alongside[0]
        kept_rank = stacked.pseudo_inverse(products, NO_INFORMATION * np.einsum("iig->ig", products))[1].sum(axis=0)
        return np.asarray(fitted.rank - batch_rank < kept_rank - 1)

    return BatchFit(effects, kept_columns[:, 1:], kept, centre, sites.once(confounded), fitted)


def _rows_of(variable: str, levels: Sequence[str], design: Design) -> list[int]:
    labels = [group.label for group in design.groups]
    return [labels.index(f"{variable} = {level}") for level in levels]
