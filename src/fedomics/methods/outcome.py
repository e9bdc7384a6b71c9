"""What a step gives back."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.inputs.cohort import Cohort
from fedomics.methods.classifier import Classifier
from fedomics.methods.transforms import Transform
from fedomics.stats.arrays import Floats


class Kept(NamedTuple):
    """What the terms that a correction kept add to each value: `columns @ effects`."""

    columns: Floats  # [own samples, columns]
    effects: Floats  # [columns, features]


@dataclass
class Outcome:
    shared: dict[str, pd.DataFrame] = field(default_factory=dict)  # the same for every party
    own: dict[str, pd.DataFrame] = field(default_factory=dict)  # about this site's samples; never sent
    comparisons: dict[str, str] = field(default_factory=dict)  # what each test's table compares, in words
    figures: dict[str, float] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    cohort: Cohort | None = None  # what later steps see, if this one changes it
    transform: Transform | None = None  # the same change, for new samples
    kept: Kept | None = None
    classifier: Classifier | None = None
    matrix_figures: dict[str, dict[str, float]] = field(default_factory=dict)  # if it took several, one by one

    @classmethod
    def of_matrices(cls, outcomes: dict[str, "Outcome"]) -> "Outcome":
        """Each named matrix gets a folder of its own."""
        if "" in outcomes:
            return outcomes[""]
        whole = cls()
        for matrix, outcome in outcomes.items():
            whole.shared |= {f"{matrix}/{name}": table for name, table in outcome.shared.items()}
            whole.own |= {f"{matrix}/{name}": table for name, table in outcome.own.items()}
            whole.comparisons |= {f"{matrix}/{name}": text for name, text in outcome.comparisons.items()}
            whole.notices += [f"{matrix}: {notice}" for notice in outcome.notices]
            whole.matrix_figures[matrix] = outcome.figures
        return whole

    def list_dropped(self, features: pd.Index, reasons: np.ndarray) -> None:
        gone = reasons != ""
        self.shared["dropped"] = reasons_table(pd.Series(reasons[gone], features[gone]))


def reasons_table(reasons: dict[str, str] | pd.Series) -> pd.DataFrame:
    return pd.Series(reasons, dtype=object).rename_axis("feature").to_frame("reason")
