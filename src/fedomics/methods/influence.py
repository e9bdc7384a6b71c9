"""A forecast of each sample's exposure, from designs and library sizes alone.

Two steps whose designs differ in one sample give that sample away, as does a number that sets it apart, or a group
whose other members belong to a site that can subtract them. All three are a leverage near 1. Sums of counts also weigh
each sample by its library size, which adds columns to the design, blurred by the rounding.
"""

from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import DESIGN_PRODUCTS, LEVERAGE_GAINS, LIBRARY_PRODUCTS, Part
from fedomics.boundary.sites import Influence, Sites
from fedomics.inputs.cohort import Cohort
from fedomics.stats.arrays import Floats
from fedomics.stats.scaling import scale_factors
from fedomics.study.schema import Study
from fedomics.study.steps import NORM_FACTOR, OFFSET, Edger, OnCounts

RELEASES = (DESIGN_PRODUCTS, LIBRARY_PRODUCTS, LEVERAGE_GAINS)

_GENES_FOR_SIZES = 1000


class _Sharpness(NamedTuple):
    """How clearly a method's totals show each kind of column. Fitted to audits; benchmarks/forecast.py checks it."""

    design_by_size: tuple[float, float]  # times the log size, and times its square
    size: tuple[float, float]
    raw_size: float
    curvature: float  # weights also depend on the fitted effects, which tells most about samples with leverage


_GLM = _Sharpness((4.5, 1.7), (15.0, 3.0), 13.0, 2.2)
_LOG_COUNTS = _Sharpness((5.0, 1.0), (1.1, 0.9), 4.6, 0.3)


class Bases(NamedTuple):
    """What follows from the first totals."""

    whole: Floats  # makes all designs together orthonormal
    each: list[Floats]
    size_sums: Floats | None


class Columns(NamedTuple):
    """What the totals weigh this party's samples by."""

    values: Floats  # [own samples, columns]
    blur: Floats  # 1 for a column that is seen through noise of unit variance, 0 for one that is seen exactly


class Forecast:
    def __init__(self, study: Study, cohort: Cohort) -> None:
        self._ids, self._local, self._within = list(cohort.samples.index), {}, {}
        self._room = np.full(len(self._ids), 1e-6)
        for model in dict.fromkeys(model for _, model in study.designs):
            formula = study.formulas[model]
            self._local[model], raw = formula.local_effects(cohort.samples), formula.shared_matrix(cohort.samples)
            within = self._local[model].residuals(raw)
            self._within[model] = np.where(np.abs(within) > 1e-12 * np.abs(raw), within, 0.0)
            self._room = np.maximum(self._room, 1 - self._local[model].leverages())
        self._design = np.hstack([np.empty((len(self._ids), 0)), *self._within.values()])
        layers = cohort.matrices
        self._counted = [
            (step, _log_sizes(step, layers[name]))
            for step in study.steps
            if isinstance(step, OnCounts)
            for name in study.matrices_of(step)
        ]

    def first_parts(self) -> list[Part]:
        parts = [DESIGN_PRODUCTS.of(self._design.T @ self._design)]
        if self._counted:
            parts.append(LIBRARY_PRODUCTS.of([[len(logs), *logs.sum(axis=0)] for _, logs in self._counted]))
        return parts

    def bases(self, products: Floats, size_sums: Floats | None = None) -> Bases:
        ends = np.cumsum([within.shape[1] for within in self._within.values()], dtype=int)
        blocks = [slice(end - within.shape[1], end) for end, within in zip(ends, self._within.values(), strict=True)]
        return Bases(_orthonormal(products), [_orthonormal(products[block, block]) for block in blocks], size_sums)

    def columns(self, bases: Bases) -> Columns:
        whole, each, size_sums = bases
        blocks, by_model = [self._design @ whole], dict(zip(self._within, each, strict=True))
        for number, (step, logs) in enumerate(self._counted):
            assert size_sums is not None
            samples, sharpness = size_sums[number, 0], _sharpness(step)
            size, raw_size = np.hsplit(logs - size_sums[number, 1:] / samples, 2)
            design = self._within[step.model] @ by_model[step.model]
            weighted = [design * size**power * w for power, w in enumerate(sharpness.design_by_size, start=1)]
            plain = [size**power * w for power, w in enumerate(sharpness.size, start=1)]
            plain.append(raw_size * sharpness.raw_size)
            blocks.append(self._local[step.model].residuals(np.hstack([*weighted, np.hstack(plain) / samples**0.5])))
        values = np.hstack(blocks)
        return Columns(values, (np.arange(values.shape[1]) >= whole.shape[1]).astype(float))

    def whitened(self, columns: Columns, sites: Sites) -> Floats:
        """Rows whose squared lengths are the leverages, given the blur. Takes a round, on counts."""
        values, blur = columns
        if not self._counted:
            return values
        products = LIBRARY_PRODUCTS.of(values.T @ values)
        return values @ sites.sum_then(lambda total: _orthonormal(total + np.diag(blur)), products)

    def influence(self, columns: Columns, rows: Floats, sites: Sites) -> Influence:
        """Takes a round: how much other sites' leverages grow once each site has subtracted its own part."""
        left, directions = np.linalg.eigh(np.eye(rows.shape[1]) - rows.T @ rows)
        own_gains = directions * np.where(left > 1e-8, 1 / np.maximum(left, 1e-8) - 1, 0.0) @ directions.T
        (gains,) = sites.sum(LEVERAGE_GAINS.of(own_gains))
        leverage, gain = np.sum(rows**2, axis=1), np.sum(rows @ (gains - own_gains) * rows, axis=1)
        in_design = np.sum(columns.values[:, columns.blur == 0] ** 2, axis=1)
        curvature = max((_sharpness(step).curvature for step, _ in self._counted), default=0)
        hidden = (1 - leverage / self._room) * np.exp(-curvature * in_design / self._room)
        return Influence(self._ids, 1 - hidden, (leverage + gain) / self._room)


def _sharpness(step: OnCounts) -> _Sharpness:
    return _GLM if isinstance(step, Edger) else _LOG_COUNTS


def _orthonormal(products: Floats) -> Floats:
    """Also drops columns that repeat others."""
    scale = np.sqrt(np.diag(products)) + 1e-300
    strengths, directions = np.linalg.eigh(products / scale / scale[:, None])
    used = strengths > 1e-11
    return directions[:, used] / np.sqrt(strengths[used]) / scale[:, None]


def _log_sizes(step: OnCounts, cohort: Cohort) -> Floats:
    """[own samples, 2]: the log library sizes, normalised as well as one site can, and as they are."""
    if not len(cohort.values):
        return np.empty((0, 2))
    sizes = np.maximum(cohort.values.sum(axis=1), 1)
    if step.normalization == "given":
        factors = np.log(cohort.samples[NORM_FACTOR].to_numpy(float))
    else:
        profile = (sizes.mean() / sizes / len(sizes)) @ cohort.values
        genes = np.flatnonzero(profile >= min(5, profile.max()))
        genes = genes[:: len(genes) // _GENES_FOR_SIZES + 1]
        found = scale_factors(step.normalization, cohort.values.take(genes, axis=1), sizes, profile[genes] + 1e-9)
        factors = np.log(np.maximum(found, 1e-3 * found.max() + 1e-300))
        factors -= factors.mean()
    given = isinstance(step, Edger) and step.offsets == "samples"
    return np.column_stack(
        [cohort.samples[OFFSET].to_numpy(float) if given else np.log(sizes) + factors, np.log(sizes)]
    )
