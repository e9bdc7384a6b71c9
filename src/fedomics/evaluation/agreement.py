"""How far one list of p-values is from the pooled analysis's."""

import numpy as np

from fedomics.report.summary import FDR_LEVEL
from fedomics.stats.arrays import Floats
from fedomics.stats.multiple_testing import benjamini_hochberg

TOP = 100


def agreement(pooled: Floats, other: Floats) -> dict[str, float]:
    """A feature without a p-value is not called. A figure that has nothing to count is NaN.

    >>> agreement(np.array([1e-9, 1e-5, 0.5, 0.9]), np.array([1e-9, 0.6, 1e-4, 1e-3]))["F1"]
    0.4
    """
    truth, called = (benjamini_hochberg(p_values) < FDR_LEVEL for p_values in (pooled, other))
    hits, both = int(np.sum(truth & called)), ~np.isnan(pooled + other)
    logs = np.log(np.maximum([pooled[both], other[both]], 1e-300))
    varied = both.sum() > 1 and np.ptp(logs, axis=1).all()
    top, other_top = (np.argsort(p, kind="stable")[: min(TOP, np.sum(~np.isnan(p)))] for p in (pooled, other))

    def share(part: int, whole: int) -> float:
        return part / int(whole) if whole else np.nan

    return {
        "calls": int(called.sum()),
        "r_log_p": float(np.corrcoef(logs)[0, 1]) if varied else np.nan,
        "top_100": share(len(np.intersect1d(top, other_top)), len(top)),
        "precision": share(hits, called.sum()),
        "recall": share(hits, truth.sum()),
        "F1": share(2 * hits, truth.sum() + called.sum()),
    }
