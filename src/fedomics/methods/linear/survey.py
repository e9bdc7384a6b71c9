"""The round of a correction that asks where the values are, before any is used."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fedomics.boundary.releases import BATCH_FAULTS
from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods.linear import coverage as coverage_releases
from fedomics.methods.linear.batches import Batches
from fedomics.methods.linear.coverage import Coverage, check_coverage
from fedomics.methods.quorum import fewest_values
from fedomics.methods.screen import Screen
from fedomics.methods.together import Answer, together
from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.patterns import Observed, by_blocks

RELEASES = (*coverage_releases.RELEASES, BATCH_FAULTS)


class Survey(NamedTuple):
    """Of all features. Arrays have patterns on their last axis."""

    cohort: Cohort
    batches: Batches
    observed: Observed
    screen: Screen
    coverage: Coverage
    own_counts: Floats  # [known batches]
    delicate: Bools  # two differently weighted means of the batch means could be solved for very few samples

    @property
    def counts(self) -> Floats:
        """[known batches], over all sites."""
        return self.coverage.counts[self.batches.rows] if self.batches.shared else self.own_counts


def survey_batches(
    cohort: Cohort, batches: Batches, question: Callable[[Floats, Sites], Answer], sites: Sites
) -> tuple[Survey, Answer]:
    """A method's own `question` shares the round. It is given the counts of this site's local batches."""
    sites.phase("coverage")
    observed, screen = Observed.of(cohort.values, batches.have_gaps), Screen(len(cohort.features))
    (own_counts,) = by_blocks(lambda block: [batches.groups.sum(observed.weights(block))], *observed.seen.shape)
    local = own_counts[: 0 if batches.shared else None]  # a shared batch has five values or none
    small = BATCH_FAULTS.of(np.sum([(local > 0) & (local < fewest_values(sites)), local == 1], axis=1))
    tasks: list[Callable[[Sites], Any]] = [
        partial(check_coverage, observed, batches.design, batches.formula, cohort.samples, screen),
        lambda sites: sites.sum_then(lambda total: (total[1] > 0) | ((total[0] > 0) & (total[0] < 3)), small),
        partial(question, local),
    ]
    coverage, delicate, answer = together(sites, tasks)
    return Survey(cohort, batches, observed, screen, coverage, own_counts, delicate), answer
