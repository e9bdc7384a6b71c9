"""A grown forest, with what another site needs to bring its values to the forest's scale. The same at every party."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.methods.transforms import Transform
from fedomics.stats.arrays import Floats
from fedomics.stats.forest import Forest


class ModelInput(NamedTuple):
    """One matrix."""

    name: str
    transforms: list[Transform]  # to its log scale
    batches: list[str]  # the variables that the study corrected for
    features: pd.Index  # those that some tree splits on
    centres: Floats  # their means in the study


class Classifier(NamedTuple):
    target: str
    classes: list[str]
    inputs: list[ModelInput]
    forest: Forest  # numbers the inputs' features in one run


def prediction_table(ids: pd.Index, classes: Sequence[str], probabilities: Floats, suffix: str = "") -> pd.DataFrame:
    table = pd.DataFrame(probabilities, ids.rename("sample"), [f"probability{suffix}.{name}" for name in classes])
    table.insert(0, f"predicted{suffix}", np.array(classes)[probabilities.argmax(axis=1)])
    return table
