"""A matrix, and what the steps so far have done to it."""

from dataclasses import dataclass

import pandas as pd

from fedomics.inputs.cohort import Cohort
from fedomics.methods.transforms import Transform
from fedomics.study.steps import Correction, Step


@dataclass(frozen=True)
class History:
    cohort: Cohort
    uncorrected: Cohort  # before any batch correction
    transforms: tuple[Transform, ...] = ()
    corrections: tuple[Correction, ...] = ()

    def after(self, step: Step, cohort: Cohort | None, transform: Transform | None) -> "History":
        if cohort is None or transform is None:
            return self
        if isinstance(step, Correction):
            return History(cohort, self.uncorrected, (*self.transforms, transform), (*self.corrections, step))
        return History(cohort, cohort, (*self.transforms, transform))


Matrices = dict[str, History]  # by name; a study's only matrix is called ""


def samples_of(matrices: Matrices) -> pd.DataFrame:
    return next(iter(matrices.values())).cohort.samples
