"""Each site's own analysis, and the p-values that combining them gives."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from fedomics.api import simulate
from fedomics.errors import InputError, StudyError
from fedomics.evaluation import studies
from fedomics.inputs.given import Site
from fedomics.stats import meta
from fedomics.stats.arrays import Floats
from fedomics.study.schema import Study
from fedomics.study.steps import Testing

FISHER, STOUFFER, RANDOM_EFFECTS, RANK_PRODUCT = METHODS = ("Fisher", "Stouffer", "random effects", "rank product")
R_NAMES = {"P.Value": "PValue", "adj.P.Val": "FDR", "AveExpr": "logCPM"}

_NEAR_ZERO = 0.1  # standard errors
_NEIGHBOURS = 201


class SiteFit(NamedTuple):
    table: pd.DataFrame | None  # PValue and, for one coefficient, logFC and its standard error
    samples: int
    compromise: str  # what it had to do to get one, or why it has none


def fit_alone(study: Study, step: Testing, test: str, site: Site) -> SiteFit:
    assert site.samples is not None
    compromise = "lacked the groups that the test compares, and took no part"
    for keys, sacrifice in studies.lone_site(study, step, test, site.samples):
        try:
            attempt = Study.checked(keys, "study", StudyError)
        except StudyError:
            break
        try:
            tables = simulate(attempt.model_dump(), {"alone": site}, public_data=True)[step.name]
        except (StudyError, InputError):
            compromise = "could fit no model, and took no part"
            continue
        table = tables[studies.TEST].rename(columns=R_NAMES)
        if "logFC" in table:
            table["error"] = _standard_errors(tables.get(studies.WITHOUT_THRESHOLD, table))
        return SiteFit(table, len(site.samples), sacrifice)
    return SiteFit(None, len(site.samples), compromise)


def _standard_errors(table: pd.DataFrame) -> pd.Series:
    """edgeR reports none, so take the fold change over the root of its statistic.

    Where both are near zero the ratio means nothing, and genes of like abundance stand in.
    """
    if "t" in table:
        return (table["logFC"] / table["t"]).abs()
    roots = np.sqrt(table["LR" if "LR" in table else "F"])
    errors = (table["logFC"].abs() / roots.where(roots > _NEAR_ZERO)).loc[table["logCPM"].sort_values().index]
    typical = errors.rolling(_NEIGHBOURS, center=True, min_periods=1).median()
    return errors.fillna(typical.where(table["logFC"] != 0))  # a gene without counts says nothing


def combine(method: str, fits: list[SiteFit], features: pd.Index, signed: bool, threshold: float) -> Floats | None:
    """P-values, or None where the method needs a single fold change and the test has none."""
    tables = [fit.table.reindex(features) for fit in fits if fit.table is not None]

    def stacked(column: str) -> Floats:
        return np.array([table[column].to_numpy(float) for table in tables])

    if method == FISHER:
        return meta.fisher(stacked("PValue"))
    if method == STOUFFER:
        weights = np.sqrt([fit.samples for fit in fits if fit.table is not None])
        return meta.stouffer(stacked("PValue"), weights, stacked("logFC") if signed else None)
    if method == RANK_PRODUCT:
        if not signed:
            return meta.rank_product(stacked("PValue"))
        return np.minimum(2 * np.minimum(meta.rank_product(stacked("logFC")), meta.rank_product(-stacked("logFC"))), 1)
    if not signed:
        return None
    effects, errors = meta.random_effects(stacked("logFC"), stacked("error"))
    return ndtr((threshold - np.abs(effects)) / errors) + ndtr((-threshold - np.abs(effects)) / errors)
