"""How much of each feature's variance goes with batch and with the kept terms, before and after a correction."""

import numpy as np
import pandas as pd

from fedomics.boundary.releases import VARIANCE_PARTS
from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods.linear.batch_model import BatchFit
from fedomics.methods.linear.batches import Batches
from fedomics.methods.linear.coverage import fewest_values
from fedomics.methods.outcome import Outcome, reasons_table
from fedomics.stats.arrays import Floats
from fedomics.stats.threads import in_blocks

_COLUMNS = ["batch_before", "kept_before", "batch_after", "kept_after"]


def report_correction(before: Floats, after: Cohort, batches: Batches, fitted: BatchFit, sites: Sites) -> Outcome:
    """A correction's tables: the corrected values and what was left out at each site, and the shares for all."""
    sites.phase("shares of variance")
    shares = variance_shares(before, after.values, batches, fitted, sites)
    outcome = Outcome(cohort=after, figures={"samples": batches.design.samples, "features": len(after.features)})
    outcome.shared["variance"] = pd.DataFrame(shares.T, after.features, _COLUMNS)
    if (known := ~np.isnan(shares).any(axis=0)).any():
        outcome.figures |= dict(zip(_COLUMNS, np.median(shares[:, known], axis=1).tolist(), strict=True))
    outcome.own["corrected"] = after.table()
    outcome.own["dropped"] = reasons_table(after.left_out)
    return outcome


def variance_shares(before: Floats, after: Floats, batches: Batches, fitted: BatchFit, sites: Sites) -> Floats:
    """The variances over samples of the batch means, the kept effects and the residuals, as shares of their sum.

    Where a site has only a few values of a feature in a batch they are left out, as their mean would be too telling.
    """
    members, deviation = batches.members, np.sqrt(fitted.variances)
    unit = np.where(deviation > 1e-6, 1 / np.maximum(deviation, 1e-6), 0.0)

    def sums(block: slice) -> Floats:
        seen = ~np.isnan(before[:, block])
        counts = members @ seen
        counts *= counts >= fewest_values(sites)
        seen &= (counts > 0)[batches.of_sample]
        kept = fitted.kept_columns @ fitted.kept[:, block] * seen
        rows = [
            counts.sum(axis=0),
            kept.sum(axis=0) * unit[block],
            np.einsum("sg,sg->g", kept, kept) * unit[block] ** 2,
        ]
        for values in (before, after):
            rest = np.where(seen, values[:, block] - fitted.centre[block], 0.0) - kept
            totals = members @ rest
            between = np.sum(totals**2 / np.maximum(counts, 1), axis=0)
            within = np.einsum("sg,sg->g", rest, rest) - between
            rows += [totals.sum(axis=0) * unit[block], between * unit[block] ** 2, within * unit[block] ** 2]
        return np.array(rows)

    def shares(total: Floats) -> Floats:
        count = np.where(total[0] > 0, total[0], np.nan)
        kept, rows = np.maximum(total[2] - total[1] ** 2 / count, 0), []
        for linear, between, within in (total[3:6], total[6:9]):
            batch = np.maximum(between - linear**2 / count, 0)
            whole = batch + kept + within
            rows += [part / np.where(whole > 0, whole, np.nan) for part in (batch, kept)]
        return np.array(rows)

    own = np.clip(np.hstack(in_blocks(sums, *before.shape)), -VARIANCE_PARTS.bound, VARIANCE_PARTS.bound)
    return sites.sum_then(shares, VARIANCE_PARTS.of(own))
