"""What a correction reports. It adds one round to those of the correction itself."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fedomics.boundary.sites import Sites
from fedomics.methods.linear import picture as picture_releases
from fedomics.methods.linear import variance
from fedomics.methods.linear.batch_model import Corrected
from fedomics.methods.linear.picture import Picture
from fedomics.methods.linear.survey import Survey
from fedomics.methods.outcome import Kept, Outcome, reasons_table
from fedomics.methods.together import together
from fedomics.methods.transforms import BatchAdjustment
from fedomics.stats.patterns import only
from fedomics.study.schema import Study

RELEASES = (*picture_releases.RELEASES, *variance.RELEASES)


def with_report(survey: Survey, correct: Callable[[Sites], Corrected], study: Study, sites: Sites) -> Outcome:
    """The corrected values and what was left out at each site; and for all, shares of variance and a picture."""
    picture, batches, screen = Picture(study, survey, len(sites.names)), survey.batches, survey.screen
    tasks: list[Callable[[Sites], Any]] = [correct, *picture.first_tasks()]
    corrected: Corrected = together(sites, tasks)[0]
    after, fitted = corrected.cohort, corrected.fitted

    sites.phase("shares of variance")
    outcome = Outcome(cohort=after, figures={"samples": batches.design.samples, "features": len(after.features)})
    tasks = [partial(variance.variance_shares, survey, corrected), *picture.last_tasks(corrected, outcome, sites)]
    shares = together(sites, tasks)[0]

    counts = np.empty((2, len(after.features)), int)
    counts[:] = only(survey.coverage.holders, screen.kept), only(survey.coverage.counts[0], screen.kept)
    outcome.shared["coverage"] = pd.DataFrame(counts.T, after.features, ["sites", "values"], copy=False)
    outcome.shared["variance"] = pd.DataFrame(shares.T, after.features, variance.COLUMNS, copy=False)
    outcome.figures |= dict(zip(variance.COLUMNS, sites.once(partial(_medians, shares)), strict=False))
    outcome.list_dropped(survey.cohort.features, screen.reasons)
    outcome.own |= {"corrected": after.table(), "dropped": reasons_table(after.left_out)}
    if delicate := np.sum(survey.delicate & screen.kept):
        outcome.notices.append(f"features with too few values in some batch for shares of variance: {delicate:,}.")
    outcome.notices += corrected.notices

    typical = fitted.typical_values(batches.kept_columns)
    outcome.kept = Kept(batches.kept_columns, fitted.kept)
    outcome.transform = BatchAdjustment(
        after.features, batches.variable, batches.labels, corrected.shift, corrected.scale, typical
    )
    return outcome


def _medians(shares: np.ndarray) -> list[float]:
    known = ~np.isnan(shares).any(axis=0)
    return np.median(shares[:, known], axis=1).tolist() if known.any() else []
