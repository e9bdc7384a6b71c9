"""The batches of a correction.

Batches are *local* when they are sites or levels of a within-site factor: each site then knows only its own. They are
*shared* when they are levels of a declared factor: every party then knows them all.
"""

from dataclasses import dataclass

import numpy as np

from fedomics.boundary.releases import BATCH_COUNT
from fedomics.boundary.sites import Sites
from fedomics.errors import StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.methods import design as designs
from fedomics.methods.design import Design, pooled_design
from fedomics.methods.linear.coverage import gaps_in
from fedomics.methods.quorum import own_place
from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.groups import Groups
from fedomics.study.formula import SITE, Formula
from fedomics.study.steps import Correction

RELEASES = (*designs.RELEASES, BATCH_COUNT)


@dataclass(frozen=True)
class Batches:
    variable: str
    labels: list[str]  # of the batches that this party knows
    groups: Groups  # own samples, in those batches
    first: int  # where they start in the order of all batches
    total: int
    shared: bool
    formula: Formula
    design: Design
    kept_columns: Floats  # [own samples, columns] of the terms to keep

    @classmethod
    def of(cls, step: Correction, formula: Formula, cohort: Cohort, sites: Sites) -> "Batches":
        """Refuses batches that are confounded with a kept term."""
        sites.phase("design")
        levels, samples = formula.variables[step.batch], cohort.samples
        if isinstance(levels, tuple):
            design = pooled_design(formula, samples, sites, gaps_in(cohort.values))
            groups = Groups(formula.codes(step.batch, samples), len(levels))
            kept = formula.shared_matrix(samples)[:, _is_kept(formula, step.batch)]
            return cls(step.batch, list(levels), groups, 0, len(levels), True, formula, design, kept)

        own = [str(sites.own_name)] * len(samples) if step.batch == SITE else samples[step.batch].tolist()
        labels = sorted(set(own), key=lambda label: (label == cohort.last_batch, label))
        position = {label: index for index, label in enumerate(labels)}
        groups = Groups(np.array([position[label] for label in own], np.int64), len(labels))

        mine = own_place(sites, step.site_order)
        design = pooled_design(formula, samples, sites, gaps_in(cohort.values), BATCH_COUNT.of(mine * len(labels)))
        _, counts = design.alongside
        if counts.sum() < 2:
            raise StudyError("there is only one batch, so there is nothing to correct")
        first = int(counts[: mine.argmax()].sum())
        return cls(step.batch, labels, groups, first, int(counts.sum()), False, formula, design, design.plain)

    @property
    def have_gaps(self) -> bool:
        gaps, *_ = self.design.alongside
        return bool(gaps)

    @property
    def rows(self) -> list[int]:
        """Where shared batches are among the design's groups."""
        names = [group.label for group in self.design.groups]
        return [names.index(f"{self.variable} = {label}") for label in self.labels]

    @property
    def sizes(self) -> Floats:
        """Over all sites."""
        return (
            np.array([self.design.groups[row].total for row in self.rows], float) if self.shared else self.groups.sizes
        )

    def split(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """For shared batches: the design's coefficients as those of the kept columns, and each batch's effect."""
        coefficients, is_kept = self.design.to_formula @ coefficients, _is_kept(self.formula, self.variable)
        terms = [[not c.term or c.levels == (label,) for c in self.formula.columns] for label in self.labels]
        return coefficients[is_kept], (np.array(terms) & ~is_kept) @ coefficients


def _is_kept(formula: Formula, batch: str) -> Bools:
    return np.array([column.term not in ((), (batch,)) for column in formula.columns], bool)
