"""Loadings and centroids are sums of whole profiles, with weights that the adversary does not know.

All that it can do is take one, or a sum or difference of two, for a patient's profile. So their measure is the squared
correlation with each sample's residual.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd
import scipy.linalg

from fedomics.auditing.designs import pooled_designs, samples_of, span
from fedomics.auditing.replay import Replay
from fedomics.auditing.transcript import Transcript
from fedomics.boundary.releases import Weights
from fedomics.stats.arrays import Floats
from fedomics.study.names import feature_prefix, table_prefix
from fedomics.study.steps import Log2, Step

Features = tuple[str, ...]


def likeness(transcripts: Sequence[Transcript], insiders: Iterable[str | None]) -> Iterator[pd.Series]:
    """For each adversary: each sample's largest, over all opened vectors and pairs of them. Empty if none was opened.

    None is an outsider.
    """

    @cache
    def residuals_of(study: int, step: str, features: Features) -> tuple[Floats, Floats]:
        return _residuals(transcripts[study], step, features)

    published = []
    for study, transcript in enumerate(transcripts):
        for step, outcome in transcript.run.hub.steps.items():
            if (loadings := outcome.shared.get("loadings")) is not None:
                residuals, _ = residuals_of(study, step, tuple(loadings.index))
                published.append(pd.Series(_largest(loadings.to_numpy().T, residuals), samples_of(transcript)))

    for insider in insiders:
        vectors: dict[Features, list[Floats]] = {}
        first_opened: dict[Features, tuple[int, str]] = {}
        for study, transcript in enumerate(transcripts):
            for step, features, opened in _opened_vectors(transcript, insider):
                vectors.setdefault(features, []).append(opened)
                first_opened.setdefault(features, (study, step))
        found = []
        for features, (study, step) in first_opened.items():
            distinct = np.unique(np.vstack(vectors[features]), axis=0)
            residuals, deviations = residuals_of(study, step, features)
            in_own_units = _largest(distinct * deviations, residuals * deviations, pairs=False)
            largest = np.maximum(_largest(distinct, residuals), in_own_units)
            found.append(pd.Series(largest, samples_of(transcripts[study])))
        yield pd.concat(found + published, axis=1).max(axis=1) if found + published else pd.Series(dtype=float)


def _opened_vectors(transcript: Transcript, insider: str | None) -> list[tuple[str, Features, Floats]]:
    places = [at for at, one in enumerate(transcript.opened) if one.release.weights == Weights.SECRET]
    own = None
    if places and insider in transcript.sites:
        assert insider is not None
        own = Replay(transcript, insider).parts(transcript.sites[insider].cohort, places[-1] + 1)
    found = []
    for at in places:
        name, _, total = transcript.opened[at]
        tables = transcript.run.hub.steps[name].shared
        features = tuple(tables["loadings" if "loadings" in tables else "centroids"].index)
        if total.shape[-1] == len(features):  # a correction that is repeated without labels can keep other features
            found.append((name, features, (total - (own[at].values if own else 0)).reshape(-1, len(features))))
    return found


def _residuals(transcript: Transcript, name: str, features: Features) -> tuple[Floats, Floats]:
    """Of the values that the step took, in units of each feature's deviation, beside site and all designs."""
    step = next(step for step in transcript.study.steps if step.name == name)
    tables = [_taken(transcript, step, site).reindex([*features]) for site in transcript.sites]
    values = pd.concat(tables, axis=1).to_numpy().T
    deviations = np.maximum(np.nanstd(values, axis=0), 1e-12)
    standard = np.nan_to_num((values - np.nanmean(values, axis=0)) / deviations)
    sites = scipy.linalg.block_diag(*(np.ones((table.shape[1], 1)) for table in tables))
    columns = np.hstack([sites, *(part for design in pooled_designs(transcript) for part in design)])
    basis = span(columns)
    return standard - basis @ (basis.T @ standard), deviations


def _taken(transcript: Transcript, step: Step, site: str) -> pd.DataFrame:
    study, cohort = transcript.study, transcript.sites[site].cohort
    tables = []
    for matrix in study.matrices_of(step):
        table = cohort.matrices[matrix].table()
        steps = study.steps_on(matrix)
        for earlier in steps[: steps.index(step)]:
            own, folder = transcript.run.sites[site].findings.steps[earlier.name].own, table_prefix(matrix)
            table = np.log2(table + earlier.add) if isinstance(earlier, Log2) else table
            table = own.get(f"{folder}corrected", own.get(f"{folder}logcpm", table))
        tables.append(table.add_prefix(feature_prefix(matrix), axis=0))
    return pd.concat(tables)


def _largest(vectors: Floats, residuals: Floats, pairs: bool = True) -> Floats:
    residuals = residuals - residuals.mean(axis=1, keepdims=True)
    residuals /= np.maximum(np.linalg.norm(residuals, axis=1, keepdims=True), 1e-300)
    vectors = vectors - vectors.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors, lengths = vectors[lengths[:, 0] > 0], lengths[lengths[:, 0] > 0]
    largest = np.max((vectors / lengths @ residuals.T) ** 2, axis=0, initial=0)
    for scaled in (vectors, vectors / lengths) if pairs else ():
        products, overlaps = scaled @ residuals.T, scaled @ scaled.T
        for at, sign in ((at, sign) for at in range(len(scaled)) for sign in (1, -1)):
            squares = np.maximum(
                overlaps[at, at] + np.diag(overlaps) + 2 * sign * overlaps[at], 1e-9 * overlaps[at, at]
            )
            largest = np.maximum(largest, np.max((products[at] + sign * products) ** 2 / squares[:, None], axis=0))
    return largest
