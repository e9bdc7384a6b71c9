"""A site's own samples, as seen from its own data alone. None of it leaves the site."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.inputs.cohort import Cohort
from fedomics.stats.arrays import Floats
from fedomics.study.schema import Study

_MOST_FEATURES = 2000
_FEWEST_SAMPLES = 5  # for judging one of them
_DEVIATIONS = 4  # robust ones
_LEAST_DISTANCE_RATIO, _LEAST_SIZE_RATIO, _LEAST_MISSING_EXCESS = 1.5, 3.0, 0.1


class Samples(NamedTuple):
    table: pd.DataFrame  # by sample: PC1, PC2, distance, "library size" or "missing", and why it is an outlier, or ""
    explained: Floats


class Portrait:
    def __init__(self, study: Study, cohorts: dict[str, Cohort]) -> None:
        self._study, self._cohorts = study, cohorts
        self.sheet = next(iter(cohorts.values())).samples

    @cached_property
    def matrices(self) -> dict[str, Samples]:
        """Found only if a report is written."""
        study, sheet = self._study, self.sheet
        factors = [name for name in sheet if isinstance(study.variables.get(name), tuple)]
        cells = sheet.groupby(factors[0]).ngroup().to_numpy() if factors else np.zeros(len(sheet), int)
        return {name: _samples(cohort, study.takes(name), cells) for name, cohort in self._cohorts.items()}


def portray(study: Study, cohorts: dict[str, Cohort]) -> Portrait:
    return Portrait(study, cohorts)


def _samples(cohort: Cohort, takes: str, cells: np.ndarray) -> Samples:
    values = cohort.values[:, :: len(cohort.features) // _MOST_FEATURES + 1]
    if takes == "counts":
        sizes = np.maximum(cohort.values.sum(axis=1), 1)
        values = values[:, values.mean(axis=0) >= min(10, values.mean())]
        values = np.log2(values * (np.median(sizes) / sizes)[:, None] + 2)
        measure = {"library size": sizes}
        flags = {"small library": _stands_out(-np.log(sizes), np.log(_LEAST_SIZE_RATIO))}
    else:
        values = values[:, ~np.isnan(values).all(axis=0)]
        missing = np.isnan(values).sum(axis=1) / max(values.shape[1], 1)
        values = np.log2(np.maximum(values, 0) + 1) if takes == "unlogged" else values
        measure, flags = {"missing": missing}, {"many missing values": _stands_out(missing, _LEAST_MISSING_EXCESS)}

    centred = np.nan_to_num(values - np.nanmean(values, axis=0))
    middles = np.zeros(centred.shape)
    for members in (cells == cell for cell in np.unique(cells)):
        if members.sum() >= 3:
            middles[members] = np.median(centred[members][:200], axis=0)
    present = ~np.isnan(values)
    distances = np.sqrt(np.sum((centred - middles) ** 2 * present, axis=1) / np.maximum(present.sum(axis=1), 1))
    flags["far from the others"] = _stands_out(np.log(distances + 1e-12), np.log(_LEAST_DISTANCE_RATIO))

    scores = _two_components(centred)
    reasons = [", ".join(reason for reason, flag in flags.items() if flag[row]) for row in range(len(values))]
    columns = {"PC1": scores[:, 0], "PC2": scores[:, 1], "distance": distances, **measure, "outlier": reasons}
    explained = np.sum(scores**2, axis=0) / max(np.sum(centred**2), 1e-300)
    return Samples(pd.DataFrame(columns, cohort.samples.index.rename("sample")), explained)


def _stands_out(values: Floats, least: float) -> np.ndarray:
    excess = values - np.median(values)
    limit = max(_DEVIATIONS * 1.4826 * np.median(np.abs(excess)), least)
    return (excess > limit) & (len(values) >= _FEWEST_SAMPLES)


def _two_components(centred: Floats) -> Floats:
    """By subspace iteration, so that thousands of samples cost little."""
    basis = np.random.default_rng(0).standard_normal((len(centred), 12))
    for _ in range(5):
        basis = np.linalg.qr(centred @ (centred.T @ basis))[0]
    reduced = basis.T @ centred
    squares, axes = np.linalg.eigh(reduced @ reduced.T)
    scores = (basis @ axes * np.sqrt(np.maximum(squares, 0)))[:, :-3:-1]
    return np.pad(scores, ((0, 0), (0, 2 - scores.shape[1])))
