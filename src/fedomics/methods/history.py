"""A matrix, and what the steps so far have done to it."""

from dataclasses import dataclass

import pandas as pd

from fedomics.inputs.cohort import Cohort
from fedomics.methods.outcome import Kept, Outcome
from fedomics.methods.transforms import Transform
from fedomics.study.steps import Correction, Step


@dataclass(frozen=True)
class History:
    cohort: Cohort
    uncorrected: Cohort  # before any batch correction. Only the steps that learn read it.
    transforms: tuple[Transform, ...] = ()
    corrections: tuple[Correction, ...] = ()
    kept: Kept | None = None  # by the last correction

    def after(self, step: Step, outcome: Outcome) -> "History":
        if outcome.cohort is None or outcome.transform is None:
            return self
        transforms = (*self.transforms, outcome.transform)
        if isinstance(step, Correction):
            return History(outcome.cohort, self.uncorrected, transforms, (*self.corrections, step), outcome.kept)
        return History(outcome.cohort, outcome.cohort, transforms)


Matrices = dict[str, History]  # by name; a study's only matrix is called ""


def cohorts_of(matrices: Matrices) -> dict[str, Cohort]:
    return {name: history.cohort for name, history in matrices.items()}


def samples_of(matrices: Matrices) -> pd.DataFrame:
    return next(iter(matrices.values())).cohort.samples
