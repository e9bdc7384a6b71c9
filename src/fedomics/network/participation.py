"""A site's part in a study, as its history keeps it."""

import hashlib

import numpy as np
import pandas as pd

from fedomics.boundary.history import Participation, Sample
from fedomics.inputs.cohort import Cohort
from fedomics.methods.influence import Forecast
from fedomics.network.plan import Plan
from fedomics.stats.threads import in_parallel
from fedomics.study.schema import Study

_PROBES = 40
_MISSING = -1e300


def participation(study: Study, sites: list[str], cohort: Cohort, forecast: Forecast | None = None) -> Participation:
    forecast = forecast or Forecast(study, cohort)
    # Until the run, the other sites are taken to be like this one.
    columns = forecast.columns(forecast.bases(*(part.values * len(sites) for part in forecast.first_parts())))
    orders = {name: _order(layer) for name, layer in cohort.matrices.items()}
    digests = {name: _row_digests(layer, orders[name]) for name, layer in cohort.matrices.items()}
    probes = {
        f"{name}:{layer.features[column]}": [*map(repr, layer.values[:, column].astype(float).tolist())]
        for name, layer in cohort.matrices.items()
        for column in orders[name][:_PROBES]
    }
    cells = {str(name): [*map(str, column.array)] for name, column in cohort.samples.items()}
    samples = [
        Sample(
            id=sample,
            values={name: texts[at] for name, texts in digests.items()},
            probes={key: texts[at] for key, texts in probes.items()},
            cells={name: texts[at] for name, texts in cells.items()},
            columns=columns.values[at].tolist(),
        )
        for at, sample in enumerate(cohort.samples.index)
    ]
    unnamed = {"name": True, "masking": True, "features": {"annotation"}, "steps": {"__all__": {"name"}}}
    keys = study.model_dump(mode="json", exclude=unnamed)  # type: ignore[arg-type]
    keys["steps"] = [step | {"tests": [*step.get("tests", {}).values()]} for step in keys["steps"]]
    recipe = hashlib.sha256(repr(keys).encode()).hexdigest()
    return Participation(name=study.name, recipe=recipe, sites=sites, samples=samples, blur=columns.blur.tolist())


def data_digest(part: Participation, cohort: Cohort) -> str:
    """Of all that this site's sums depend on, in whatever order its files list it."""
    samples = sorted(sample.model_dump_json(include={"id", "values", "cells"}) for sample in part.samples)
    return hashlib.sha256(repr([samples, cohort.last_batch]).encode()).hexdigest()


def values_digest(part: Participation, plan: Plan) -> str:
    """For the other members. Only somebody who has every value of every sample could tell anything from it."""
    rows = sorted(digest for sample in part.samples for digest in sample.values.values())
    return hashlib.sha256(repr([plan.digest, rows]).encode()).hexdigest()[:16]


def _order(cohort: Cohort) -> np.ndarray:
    """Of the features: the same whatever the order of the file, and unrelated to what they are."""
    return np.argsort(pd.util.hash_array(cohort.features.to_numpy(object)))


def _row_digests(cohort: Cohort, order: np.ndarray) -> list[str]:
    def digest(sample: int) -> str:
        hashed = hashlib.sha256()
        for matrix in (matrix for matrix in (cohort.values, cohort.offsets) if matrix is not None):
            row = np.fmax(matrix[sample].take(order), _MISSING, dtype="<f8")
            hashed.update(np.add(row, 0.0, out=row).data)  # a negative zero becomes zero
        return hashed.hexdigest()[:32]

    return in_parallel(digest, range(len(cohort.values)))
