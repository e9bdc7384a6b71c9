"""What a site can tell about the study's steps from its own samples, before anything is sent."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from fedomics.boundary.sites import Sites
from fedomics.errors import InputError, some
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.review import Review
from fedomics.methods import log2
from fedomics.study.formula import SITE
from fedomics.study.schema import Study
from fedomics.study.steps import Correction, Edger, Log2, Step


def check_alone(study: Study, cohort: Cohort) -> None:
    """Raises one `InputError` with every problem."""
    Review(list(dict.fromkeys(own_problems(study, cohort)))).stop_at_problems()


def own_problems(study: Study, cohort: Cohort) -> Iterator[str]:
    for name, layer in cohort.matrices.items():
        try:
            _check_values(study.steps_on(name), study, layer)
        except InputError as error:
            yield about_matrix(name, error)
    for step in study.steps:
        if isinstance(step, Correction) and len(cohort.samples):
            yield from _batch_problems(step, study, cohort)


def about_matrix(matrix: str, text: object) -> str:
    return f"matrix {matrix!r}: {text}" if matrix else str(text)


def _check_values(steps: list[Step], study: Study, cohort: Cohort) -> None:
    if not cohort.values.size:
        return
    # Only zeros and values near them can fail it.
    if isinstance(steps[0], Log2) and np.fmin.reduce(cohort.values, axis=None) + min(steps[0].add, 0) <= 0:
        log2.run(steps[0], study, cohort, cast(Sites, None))  # it sums nothing
    for step in steps:
        if isinstance(step, Edger) and step.offsets not in ("auto", "none"):
            from fedomics.methods.edger.offsets import check_own  # loads the kernels

            check_own(step, cohort)


def _batch_problems(step: Correction, study: Study, cohort: Cohort) -> Iterator[str]:
    if step.batch == SITE and len(cohort.samples) == 1:
        yield "this site is a batch and has one sample, so its effect cannot be estimated. Leave the site out."
    if study.variables.get(step.batch) == "within-site" and step.batch in cohort.samples:
        sizes = cohort.samples[step.batch].value_counts(sort=False)
        if len(lone := sizes.index[sizes < 2]):
            yield f"the batch {some(lone)} has one sample, so its effect cannot be estimated. Exclude it."
        if len(sizes) and cohort.last_batch not in (None, *sizes.index):
            yield f"site.toml: last_batch = {cohort.last_batch!r} is not one of the batches {some(sizes.index)}"
