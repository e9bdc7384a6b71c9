"""How much of each feature's variance goes with batch and with the kept terms, before and after a correction."""

from functools import partial

import numpy as np
import pandas as pd

from fedomics.boundary.releases import VARIANCE_PARTS
from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods.linear.batch_model import BatchFit
from fedomics.methods.linear.batches import Batches, Survey
from fedomics.methods.linear.picture import Picture
from fedomics.methods.outcome import Kept, Outcome, reasons_table
from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.threads import in_blocks

_COLUMNS = ["batch_before", "kept_before", "batch_after", "kept_after"]


def report_correction(
    before: Floats, after: Cohort, batches: Batches, fitted: BatchFit, survey: Survey, picture: Picture, sites: Sites
) -> Outcome:
    """A correction's tables: the corrected values and what was left out at each site, and the shares for all."""
    sites.phase("shares of variance")
    outcome = Outcome(cohort=after, figures={"samples": batches.design.samples, "features": len(after.features)})
    coverage, kept = survey.coverage, survey.coverage.reasons == ""
    delicate = survey.delicate[kept]
    find_shares = partial(variance_shares, before, after.values, batches, fitted, delicate)
    shares = picture.beside_last(find_shares, after, fitted, outcome, sites)
    counts = {"sites": coverage.holders[kept], "values": coverage.counts[0, kept]}
    outcome.shared["coverage"] = pd.DataFrame(counts, after.features, dtype=int)
    outcome.kept = Kept(fitted.kept_columns, fitted.kept)
    outcome.shared["variance"] = pd.DataFrame(shares.T, after.features, _COLUMNS)
    if (known := ~np.isnan(shares).any(axis=0)).any():
        outcome.figures |= dict(zip(_COLUMNS, np.median(shares[:, known], axis=1).tolist(), strict=True))
    if delicate.any():
        outcome.notices.append(
            f"features with too few values in some batch for shares of variance: {delicate.sum():,}."
        )
    outcome.own["corrected"] = after.table()
    outcome.own["dropped"] = reasons_table(after.left_out)
    return outcome


def variance_shares(
    before: Floats, after: Floats, batches: Batches, fitted: BatchFit, delicate: Bools, sites: Sites
) -> Floats:
    """The variances over samples of the batch means, the kept effects and the residuals, as shares of their sum.

    Nothing is summed for `delicate` features, whose shares are NaN.
    """
    members, deviation = batches.members, np.sqrt(fitted.variances)
    unit = np.where((deviation > 1e-6) & ~delicate, 1 / np.maximum(deviation, 1e-6), 0.0)

    def sums(block: slice) -> tuple[Floats, Floats]:
        """Sums over this site's samples; and for each batch its count, and its total before and after."""
        missing, scale = np.isnan(before[:, block]), unit[block]
        expected = fitted.kept_columns @ fitted.kept[:, block]
        np.putmask(expected, missing, 0.0)
        overall = [expected.sum(axis=0) * scale, np.einsum("sg,sg->g", expected, expected) * scale**2]
        by_batch = [members @ ~missing * (scale > 0)]
        expected += fitted.centre[block]
        for values in (before, after):
            rest = values[:, block] - expected
            np.putmask(rest, missing, 0.0)
            overall.append(np.einsum("sg,sg->g", rest, rest) * scale**2)
            by_batch.append(members @ rest * scale)
        return np.array(overall), np.array(by_batch)

    def over_batches(by_batch: Floats) -> Floats:
        """The count, then before and after the total, then before and after the squares between batches."""
        return np.vstack([by_batch.sum(axis=1), np.sum(by_batch[1:] ** 2 / np.maximum(by_batch[0], 1), axis=1)])

    def shares(overall: Floats, batch_sums: Floats) -> Floats:
        count, totals, between = np.split(over_batches(batch_sums) if batches.shared else batch_sums, [1, 3])
        count = np.where(count > 0, count, np.nan)
        kept = np.maximum(overall[1] - overall[0] ** 2 / count, 0)
        batch = np.maximum(between - totals**2 / count, 0)
        whole = batch + kept + np.maximum(overall[2:] - between, 0)
        whole[whole == 0] = np.nan
        return np.stack([batch / whole, kept / whole], axis=1).reshape(len(_COLUMNS), -1)

    overall, by_batch = (np.concatenate(parts, axis=-1) for parts in zip(*in_blocks(sums, *before.shape), strict=True))
    own = overall, by_batch if batches.shared else over_batches(by_batch)  # a local batch's total stays at its site
    limit = VARIANCE_PARTS.bound
    return sites.sum_then(shares, *(VARIANCE_PARTS.of(np.clip(part, -limit, limit)) for part in own))
