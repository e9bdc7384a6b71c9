"""A site's own samples, as seen from its own data alone. None of it leaves the site."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.methods.glimpse import Glimpse
from fedomics.stats.arrays import Floats
from fedomics.study.schema import Study

_FEWEST_SAMPLES = 5  # for judging one of them
_DEVIATIONS = 4  # robust ones
_LEAST_DISTANCE_RATIO, _LEAST_SIZE_RATIO, _LEAST_MISSING_EXCESS = 1.5, 3.0, 0.1


class Samples(NamedTuple):
    table: pd.DataFrame  # by sample: PC1, PC2, distance, "library size" or "missing", and why it is an outlier, or ""
    explained: Floats
    outliers: dict[str, str]  # and why


class Portrait:
    def __init__(self, study: Study, glimpses: dict[str, Glimpse]) -> None:
        self._study, self._glimpses = study, glimpses
        self.sheet = next(iter(glimpses.values())).samples

    @cached_property
    def matrices(self) -> dict[str, Samples]:
        """Found only if a report is written."""
        study, sheet = self._study, self.sheet
        factors = [name for name in sheet if isinstance(study.variables.get(name), tuple)]
        cells = pd.factorize(sheet[factors[0]], use_na_sentinel=False)[0] if factors else np.zeros(len(sheet), int)
        return {name: _samples(glimpse, study.takes(name), cells) for name, glimpse in self._glimpses.items()}

    @cached_property
    def outliers(self) -> list[str]:
        """In any matrix."""
        return list(dict.fromkeys(name for samples in self.matrices.values() for name in samples.outliers))


def _samples(glimpse: Glimpse, takes: str, cells: np.ndarray) -> Samples:
    values = glimpse.values
    if glimpse.library_sizes is not None:
        sizes = np.maximum(glimpse.library_sizes, 1)
        values = values[:, values.mean(axis=0) >= min(10, values.mean())]
        values = np.log2(values * (np.median(sizes) / sizes)[:, None] + 2)
        measure = {"library size": sizes}
        flags = {"small library": _stands_out(-np.log(sizes), np.log(_LEAST_SIZE_RATIO))}
    else:
        values = values[:, ~np.isnan(values).all(axis=0)]
        missing = np.isnan(values).sum(axis=1) / max(values.shape[1], 1)
        values = np.log2(np.maximum(values, 0) + 1) if takes == "unlogged" else values
        measure, flags = {"missing": missing}, {"many missing values": _stands_out(missing, _LEAST_MISSING_EXCESS)}

    present = ~np.isnan(values)
    centred = np.where(present, values - values.mean(axis=0, where=present), 0.0)
    middles = np.zeros((cells.max() + 1, centred.shape[1]))
    for cell in np.flatnonzero(np.bincount(cells) >= 3):
        middles[cell] = _medians(centred[np.flatnonzero(cells == cell)[:200]])
    apart = (centred - middles[cells]) * present
    distances = np.sqrt(np.einsum("sf,sf->s", apart, apart) / np.maximum(present.sum(axis=1), 1))
    flags["far from the others"] = _stands_out(np.log(distances + 1e-12), np.log(_LEAST_DISTANCE_RATIO))

    scores = _two_components(centred)
    reasons = [", ".join(reason for reason, flag in flags.items() if flag[row]) for row in range(len(values))]
    columns = {"PC1": scores[:, 0], "PC2": scores[:, 1], "distance": distances, **measure, "outlier": reasons}
    explained = np.sum(scores**2, axis=0) / max(np.vdot(centred, centred), 1e-300)
    table = pd.DataFrame(columns, glimpse.samples.index.rename("sample"))
    return Samples(
        table, explained, {name: why for name, why in zip(table.index.tolist(), reasons, strict=True) if why}
    )


def _medians(rows: Floats) -> Floats:
    """Of each column. Sorting is several times faster than `np.median` here."""
    ordered = np.sort(rows, axis=0)
    return (ordered[len(rows) // 2] + ordered[(len(rows) - 1) // 2]) / 2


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
