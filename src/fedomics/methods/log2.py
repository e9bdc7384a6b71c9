"""`log2`: the logarithm of each value plus a constant. Nothing leaves the site."""

import numpy as np

from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.values import check_log_scale
from fedomics.methods.outcome import Outcome
from fedomics.methods.transforms import Logarithm
from fedomics.study.schema import Study
from fedomics.study.steps import Log2

RELEASES = ()


def run(step: Log2, study: Study, cohort: Cohort, sites: Sites) -> Outcome:
    transform = Logarithm(step.add)
    logged = transform.apply(cohort)
    check_log_scale(logged.values, np.fmax.reduce(logged.values, axis=None, initial=0), study.features)
    return Outcome(cohort=logged, transform=transform)
