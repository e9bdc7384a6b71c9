"""A site's part in a study, as its history keeps it."""

import hashlib

import numpy as np
import pandas as pd

from fedomics.boundary.history import Participation, Sample
from fedomics.inputs.cohort import Cohort
from fedomics.methods.influence import Forecast
from fedomics.network.plan import Plan
from fedomics.study.schema import Study

_PROBES = 40


def participation(study: Study, sites: list[str], cohort: Cohort) -> Participation:
    forecast = Forecast(study, cohort)
    # Until the run, the other sites are taken to be like this one.
    columns = forecast.columns(forecast.bases(*(part.values * len(sites) for part in forecast.first_parts())))
    digests = {name: _row_digests(layer) for name, layer in cohort.matrices.items()}
    probes = {
        f"{name}:{layer.features[column]}": layer.values[:, column]
        for name, layer in cohort.matrices.items()
        for column in _order(layer)[:_PROBES]
    }
    samples = [
        Sample(
            id=sample,
            values={name: rows[at] for name, rows in digests.items()},
            probes={key: repr(float(values[at])) for key, values in probes.items()},
            cells={str(name): str(cells.iloc[at]) for name, cells in cohort.samples.items()},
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


def _row_digests(cohort: Cohort) -> list[str]:
    order = _order(cohort)
    matrices = [matrix for matrix in (cohort.values, cohort.offsets) if matrix is not None]
    rows = (np.nan_to_num([matrix[at, order] for matrix in matrices], nan=-1e300) for at in range(len(cohort.values)))
    return [hashlib.sha256((row + 0.0).astype("<f8").data).hexdigest()[:32] for row in rows]
