"""The batches of a correction.

Batches are *local* when they are sites or levels of a within-site factor: each site then knows only its own. They are
*shared* when they are levels of a declared factor: every party then knows them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import (
    BATCH_COUNT,
    BATCH_FAULTS,
    Part,
)
from fedomics.boundary.sites import Sites
from fedomics.errors import StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.methods import design as designs
from fedomics.methods.design import Design, pooled_design
from fedomics.methods.linear import coverage as coverage_releases
from fedomics.methods.linear.coverage import Coverage, check_coverage, count_values, fewest_values, group_members
from fedomics.stats.arrays import Bools, Floats, Ints
from fedomics.stats.linear import LinearModel
from fedomics.stats.local_effects import LocalEffects
from fedomics.study.formula import SITE, Formula
from fedomics.study.steps import Correction

RELEASES = (*designs.RELEASES, *coverage_releases.RELEASES, BATCH_COUNT, BATCH_FAULTS)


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
    columns: Floats  # [own samples, the formula's shared columns]

    @classmethod
    def of(cls, step: Correction, formula: Formula, cohort: Cohort, sites: Sites) -> "Batches":
        """Refuses batches that are confounded with a kept term."""
        levels, samples = formula.variables[step.batch], cohort.samples
        columns = formula.shared_matrix(samples)
        if isinstance(levels, tuple):
            design = pooled_design(formula, samples, sites)
            sizes = np.array([design.groups[row].total for row in _rows_of(step.batch, levels, design)], float)
            codes = formula.codes(step.batch, samples)
            return cls(step.batch, list(levels), codes, sizes, 0, len(levels), True, formula, design, columns)

        names = step.site_order or list(sites.names)
        own = [str(sites.own_name)] * len(samples) if step.batch == SITE else samples[step.batch].tolist()
        labels = sorted(set(own), key=lambda label: (label == cohort.last_batch, label))
        position = {label: index for index, label in enumerate(labels)}
        codes = np.array([position[label] for label in own], np.int64)
        sizes = np.bincount(codes, minlength=len(labels)).astype(float)

        mine = np.array([name == sites.own_name for name in names])
        design = pooled_design(formula, samples, sites, BATCH_COUNT.of(mine * len(labels)))
        counts = design.alongside[0].astype(int)
        if counts.sum() < 2:
            raise StudyError("there is only one batch, so there is nothing to correct")
        first = int(counts[: mine.argmax()].sum())
        if labels:  # number the local groups as the batches are
            design = replace(design, local=LocalEffects.of(codes, design.local.columns))
        return cls(step.batch, labels, codes, sizes, first, int(counts.sum()), False, formula, design, columns)

    @property
    def members(self) -> Floats:
        """[batches, own samples]"""
        return np.eye(len(self.labels))[self.of_sample].T

    @property
    def is_kept(self) -> Bools:
        """Of the formula's shared columns."""
        return np.array([column.term not in ((), (self.variable,)) for column in self.formula.columns], bool)

    @property
    def kept_columns(self) -> Floats:
        return self.columns[:, self.is_kept] if self.shared else self.design.plain

    def own_counts(self, cohort: Cohort) -> Floats:
        return count_values(cohort.values, self.members)

    def survey(self, cohort: Cohort, own_counts: Floats, sites: Sites, *alongside: Part) -> "Survey":
        """The round that asks where the values are, before any is used."""
        model = LinearModel(cohort.values, self.design.local, self.design.plain)
        local_counts = own_counts[: 0 if self.shared else None]  # a shared batch has five values or none
        small = np.sum([(local_counts > 0) & (local_counts < fewest_values(sites)), local_counts == 1], axis=1)
        members = group_members(self.formula, cohort.samples)
        coverage = check_coverage(model, members, self.design, sites, *alongside, BATCH_FAULTS.of(small))
        few, lone = coverage.alongside[-1]
        counts = coverage.counts[_rows_of(self.variable, self.labels, self.design)] if self.shared else own_counts
        return Survey(model, coverage, counts, (lone > 0) | ((few > 0) & (few < 3)))


class Survey(NamedTuple):
    model: LinearModel
    coverage: Coverage
    counts: Floats  # [known batches, features], over all sites
    delicate: Bools  # two differently weighted means of the batch means could be solved for very few samples


def _rows_of(variable: str, levels: Sequence[str], design: Design) -> list[int]:
    labels = [group.label for group in design.groups]
    return [labels.index(f"{variable} = {level}") for level in levels]
