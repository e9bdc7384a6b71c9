"""The adversary's idea of the patients: each watched feature's fitted means, and its noise about them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fedomics.auditing.designs import pooled_designs, samples_of, span
from fedomics.auditing.transcript import Transcript
from fedomics.errors import StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.stats.arrays import Bools, Floats
from fedomics.study.names import feature_prefix, table_prefix
from fedomics.study.steps import Log2

_DISPERSIONS = np.geomspace(0.005, 10, 80)
_FIT_ROUNDS = 25
_WIDE = 1.5


@dataclass(frozen=True)
class Model:
    """Arrays are [samples of all studies, watched features]. Intensities are on their log scale."""

    samples: pd.MultiIndex  # site and id
    features: pd.MultiIndex  # matrix and id
    values: Floats  # NaN is missing
    means: Floats
    spreads: Floats  # standard deviations
    counts: Bools  # which features are
    added: Floats  # to each feature before its log was taken; NaN if it came logged or counted

    def draw(self, random: np.random.Generator) -> Floats:
        drawn = self.means + self.spreads * random.standard_normal(self.means.shape)
        means, variances = self.means[:, self.counts], self.spreads[:, self.counts] ** 2
        excess = np.nan_to_num((variances - means) / means, nan=1.0)
        drawn[:, self.counts] = random.poisson(random.gamma(np.nan_to_num(means) / excess, excess))
        return np.where(np.isnan(self.values), np.nan, drawn)


class Planter:
    """Puts values of the watched features into one site's cohort."""

    def __init__(self, model: Model, site: str, cohort: Cohort) -> None:
        self._model, self._cohort = model, cohort
        self._rows = model.samples.get_indexer([(site, sample) for sample in cohort.samples.index])
        self._layers = {name: replace(layer, values=layer.values.copy()) for name, layer in cohort.matrices.items()}
        self._columns = {name: _places(layer, name, model.features) for name, layer in self._layers.items()}

    def cohort_with(self, values: Floats) -> Cohort:
        own, added = values[self._rows], self._model.added
        own[:, ~np.isnan(added)] = 2 ** own[:, ~np.isnan(added)] - added[~np.isnan(added)]
        for name, layer in self._layers.items():
            held = self._columns[name] >= 0
            columns = self._columns[name][held]
            layer.values[:, columns] = np.where(np.isnan(layer.values[:, columns]), np.nan, own[:, held])
        return replace(self._cohort, layers=self._layers) if self._cohort.layers else self._layers[""]


def fit_model(transcripts: Sequence[Transcript], watched: int, random: np.random.Generator) -> Model:
    """So many features of each matrix are watched. A sample that several studies have is modelled as in the first."""
    first = transcripts[0].study
    analysed = _analysed(transcripts[0])
    for transcript in transcripts[1:]:
        analysed = analysed.intersection(_analysed(transcript), sort=False)
        if any(transcript.study.takes(name) != first.takes(name) for name in analysed.unique(0)):
            raise StudyError("studies can be audited together only if they take the data on the same scale")
    if not len(analysed):
        raise StudyError("no feature is analysed by every one of these studies")
    shuffled = analysed[random.permutation(len(analysed))]
    features = shuffled[shuffled.to_frame(index=False).groupby("matrix").cumcount().to_numpy() < watched]

    matrices = features.get_level_values(0)
    starts = {name: first.steps_on(name)[0] for name in matrices.unique()}
    counts = np.array([starts[name].takes == "counts" for name in matrices])
    added = np.array([getattr(starts[name], "add", np.nan) for name in matrices])
    fits = [_fit(transcript, features, counts, added) for transcript in transcripts]
    samples = samples_of(transcripts[0]).append([*map(samples_of, transcripts[1:])])
    values, means, spreads = (np.concatenate(parts)[~samples.duplicated()] for parts in zip(*fits, strict=True))
    return Model(samples.unique(), features, values, means, spreads, counts, added)


def _analysed(transcript: Transcript) -> pd.MultiIndex:
    """The features that reached the first step with sums about their values."""
    study = transcript.study
    pairs: dict[tuple[str, str], None] = {}
    for name, site in transcript.sites.items():
        left_out = transcript.run.sites[name].findings.left_out
        for matrix, layer in site.cohort.matrices.items():
            prefix = feature_prefix(matrix)
            step = next((step for step in study.steps_on(matrix) if not isinstance(step, Log2)), None)
            tables = transcript.run.hub.steps[step.name].shared if step else {}
            dropped = tables.get(f"{matrix}/dropped", tables.get("dropped", pd.DataFrame()))
            gone = {*left_out, *dropped.index}
            pairs |= {(matrix, f): None for f in layer.features if f not in gone and prefix + f not in gone}
    return pd.MultiIndex.from_tuples(pairs, names=["matrix", "feature"])


def _fit(transcript: Transcript, features: pd.MultiIndex, counts: Bools, added: Floats) -> tuple[Floats, ...]:
    values = np.vstack([_watched_values(site.cohort, features) for site in transcript.sites.values()])
    values[:, ~np.isnan(added)] = np.log2(values[:, ~np.isnan(added)] + added[~np.isnan(added)])
    columns = np.hstack([np.ones((len(values), 1)), *(part for d in pooled_designs(transcript) for part in d)])
    columns = span(columns)
    sizes = {matrix: _library_sizes(transcript, matrix) for matrix in features[counts].unique(0)}

    means, spreads = np.full((2, *values.shape), np.nan)
    for at, (matrix, _) in enumerate(features):
        seen = ~np.isnan(values[:, at])
        if counts[at]:
            means[seen, at], spreads[seen, at] = _fit_counts(values[seen, at], columns[seen], sizes[matrix][seen])
        else:
            means[seen, at], spreads[seen, at] = _fit_logs(values[seen, at], columns[seen])
    for matrix in features[~counts].unique(0):
        own = features.get_level_values(0) == matrix
        spreads[:, own] *= _wideness((values - means)[:, own] / spreads[:, own])[:, None]
    return values, means, spreads


def _wideness(residuals: Floats) -> Floats:
    """A sample that is far noisier than the rest dominates every sum that it is in."""
    spread = np.sqrt(np.nansum(residuals**2, axis=1) / np.maximum(np.sum(~np.isnan(residuals), axis=1), 1))
    usual = max(float(np.median(spread)), 1e-3)
    return np.where(spread > _WIDE * usual, spread, usual) if (spread > _WIDE * usual).any() else np.ones(len(spread))


def _fit_logs(values: Floats, columns: Floats) -> tuple[Floats, float]:
    coefficients, _, rank, _ = np.linalg.lstsq(columns, values, rcond=1e-9)
    means = columns @ coefficients
    return means, max(float(np.linalg.norm(values - means)) / max(len(values) - int(rank), 1) ** 0.5, 1e-3)


def _fit_counts(counts: Floats, columns: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """A negative binomial GLM by reweighted least squares, with the dispersion that makes Pearson's statistic fit."""
    df = max(len(counts) - columns.shape[1], 1)
    offsets, dispersion = np.log(sizes / sizes.mean()), 0.2
    logs = offsets + np.log(counts.mean() + 0.01)
    for _ in range(_FIT_ROUNDS):
        means = np.exp(logs)
        weighted = columns.T * (means / (1 + dispersion * means))
        step = columns @ np.linalg.solve(
            weighted @ columns + 1e-4 * np.eye(len(weighted)), weighted @ (counts / means - 1)
        )
        logs += step / max(float(np.max(np.abs(step))) / 1.5, 1.0)
        means = np.exp(logs)
        pearson = np.sum((counts - means) ** 2 / (means * (1 + _DISPERSIONS[:, None] * means)), axis=1)
        dispersion = _DISPERSIONS[np.abs(pearson - df).argmin()]
    return means, np.sqrt(means * (1 + dispersion * means))


def _library_sizes(transcript: Transcript, matrix: str) -> Floats:
    step, name = transcript.study.steps_on(matrix)[0], f"{table_prefix(matrix)}libraries"
    tables = [transcript.run.sites[site].findings.steps[step.name].own[name] for site in transcript.sites]
    return np.concatenate([table["lib_size"] * table["norm_factor"] for table in tables])


def _watched_values(cohort: Cohort, features: pd.MultiIndex) -> Floats:
    values = np.full((len(cohort.samples), len(features)), np.nan)
    for name, layer in cohort.matrices.items():
        columns = _places(layer, name, features)
        values[:, columns >= 0] = layer.values[:, columns[columns >= 0]]
    return values


def _places(layer: Cohort, matrix: str, features: pd.MultiIndex) -> np.ndarray:
    return np.where(
        features.get_level_values(0) == matrix, layer.features.get_indexer(features.get_level_values(1)), -1
    )
