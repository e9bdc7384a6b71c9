"""A site's part in a study, as its history keeps it."""

import hashlib

import numpy as np
import pandas as pd

from fedomics.boundary.history import Participation, Sample
from fedomics.inputs.cohort import Cohort
from fedomics.methods.influence import Forecast
from fedomics.network.plan import Plan


def participation(plan: Plan, cohort: Cohort) -> Participation:
    study, forecast = plan.study, Forecast(plan.study, cohort)
    # Until the run, the other sites are taken to be like this one.
    columns = forecast.columns(forecast.bases(*(part.values * len(plan.sites) for part in forecast.first_parts())))
    digests = {name: _row_digests(layer) for name, layer in (cohort.layers or {"": cohort}).items()}
    samples = [
        Sample(
            id=sample,
            values={name: rows[at] for name, rows in digests.items()},
            cells={str(name): str(cells.iloc[at]) for name, cells in cohort.samples.items()},
            columns=columns.values[at].tolist(),
        )
        for at, sample in enumerate(cohort.samples.index)
    ]
    unnamed = {"name": True, "masking": True, "features": {"annotation"}, "steps": {"__all__": {"name"}}}
    recipe = hashlib.sha256(study.model_dump_json(exclude=unnamed).encode()).hexdigest()  # type: ignore[arg-type]
    return Participation(name=study.name, recipe=recipe, sites=plan.sites, samples=samples, blur=columns.blur.tolist())


def data_digest(part: Participation, cohort: Cohort) -> str:
    """Of all that this site's sums depend on, in whatever order its files list it."""
    samples = sorted(sample.model_dump_json(include={"id", "values", "cells"}) for sample in part.samples)
    return hashlib.sha256(repr([samples, cohort.last_batch]).encode()).hexdigest()


def values_digest(part: Participation, plan: Plan) -> str:
    """For the other members. Only somebody who has every value of every sample could tell anything from it."""
    rows = sorted(digest for sample in part.samples for digest in sample.values.values())
    return hashlib.sha256(repr([plan.digest, rows]).encode()).hexdigest()[:16]


def _row_digests(cohort: Cohort) -> list[str]:
    order = np.argsort(pd.util.hash_array(cohort.features.to_numpy(object)))
    matrices = [matrix for matrix in (cohort.values, cohort.offsets) if matrix is not None]
    rows = (np.nan_to_num([matrix[at, order] for matrix in matrices], nan=-1e300) for at in range(len(cohort.values)))
    return [hashlib.sha256((row + 0.0).astype("<f8").data).hexdigest()[:32] for row in rows]
