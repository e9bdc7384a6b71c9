"""The designs of a study's formulas, over the samples of all sites."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.linalg

from fedomics.auditing.transcript import Transcript
from fedomics.stats.arrays import Floats
from fedomics.study.formula import Formula


class PooledDesign(NamedTuple):
    """Of one formula, for the samples of one study."""

    local: Floats
    shared: Floats


def pooled_designs(transcript: Transcript) -> Iterator[PooledDesign]:
    study, sheets = transcript.study, [site.cohort.samples for site in transcript.sites.values()]
    for model in dict.fromkeys(model for _, model in study.designs) or study.formulas:
        formula = study.formulas[model]
        local = scipy.linalg.block_diag(*(_local_columns(formula, sheet) for sheet in sheets))
        yield PooledDesign(local, np.vstack([formula.shared_matrix(sheet) for sheet in sheets]))


def samples_of(transcript: Transcript) -> pd.MultiIndex:
    pairs = [(name, sample) for name, site in transcript.sites.items() for sample in site.cohort.samples.index]
    return pd.MultiIndex.from_tuples(pairs, names=["site", "sample"])


def span(columns: Floats) -> Floats:
    """An orthonormal basis, whatever the columns' units."""
    if not columns.size:
        return columns
    return scipy.linalg.orth(columns / np.maximum(np.abs(columns).max(axis=0), 1e-300), rcond=1e-9)


def _local_columns(formula: Formula, sheet: pd.DataFrame) -> Floats:
    local = formula.local_effects(sheet)
    groups = np.eye(len(local.bounds) - 1)[local.labels] if len(local.bounds) else np.empty((len(sheet), 0))
    return np.hstack([groups, local.columns])
