"""The best linear use of one feature's totals: how much of each sample it recovers, in theory and in fact."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg

from fedomics.stats.arrays import Floats

_ROUNDING_VARIANCE = 1 / 12
_DIGITS = 1e-10  # of a number's spread: finer detail is the arithmetic's own
_FAINT = 0.03  # a direction that varies less than this, beside the rounding, says nothing


class Evidence(NamedTuple):
    """One feature's opened numbers, in rounding steps. Sites are on the first axis."""

    total: Floats  # [numbers]
    real: Floats  # [sites, numbers]
    simulated: Floats  # [sites, draws, numbers]


class Recovery(NamedTuple):
    """Of the samples' deviations from their means, in standard deviations."""

    prior: Floats  # [rows, samples]: its squares add up to their variances ...
    error: Floats  # ... and these to what is left once the totals are known
    guess: Floats  # [samples], from the real totals

    def share(self, local: Floats) -> Floats:
        """Each sample's share of variance that is recovered, beside the span of `local`. NaN if it has none."""
        prior, error = (np.sum((rows - rows @ local @ local.T) ** 2, axis=0) for rows in (self.prior, self.error))
        return np.where(prior > 1e-6, 1 - error / np.maximum(prior, 1e-6), np.nan)


def attack(evidence: Evidence, deviations: Floats, site_of: np.ndarray, insiders: Sequence[int]) -> list[Recovery]:
    """For an outsider, then for each insider. `deviations` is [draws, samples]; `site_of` numbers the samples' sites.

    Sites vary independently, so their draws are separate rows of one ridge regression. Its penalty is the rounding.
    """
    total, real, simulated = _distinct(evidence)
    sites, draws, _ = simulated.shape
    centres = simulated.mean(axis=1)
    rows = (simulated - centres[:, None]) / np.sqrt(draws - 1)
    spread = np.sqrt(np.sum(rows**2, axis=(0, 1)))
    rounders = np.sum((simulated != np.rint(simulated)).any(axis=1), axis=0)
    noise = np.sqrt(rounders * _ROUNDING_VARIANCE + (_DIGITS * spread) ** 2 + 1e-300)
    rows = rows / noise
    _, strengths, directions = np.linalg.svd(rows.reshape(sites * draws, -1), full_matrices=False)
    directions = directions[strengths > _FAINT].T
    rows = rows @ directions

    targets = (deviations - deviations.mean(axis=0)) / np.sqrt(draws - 1)
    targets = targets * (site_of == np.arange(sites)[:, None, None])
    recoveries = []
    for insider in (None, *insiders):
        unknown = np.arange(sites) != insider
        seen = (total - real[~unknown].sum(axis=0) - centres[unknown].sum(axis=0)) / noise @ directions
        sharper = np.sqrt(sites / unknown.sum())  # an insider knows its own rounding
        x, y = (np.concatenate(array[unknown]) for array in (rows * sharper, targets))
        weights, error = _ridge(x, y)
        recoveries.append(Recovery(y, error, deviations.mean(axis=0) + sharper * seen @ weights))
    return recoveries


def _ridge(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The weights, and rows whose squares estimate the errors of the best weights.

    The draws' own residuals are too small, and those of leaving one out too large, by the same factor.
    """
    orthogonal, triangle = np.linalg.qr(np.vstack([x, np.eye(x.shape[1])]))
    weights = scipy.linalg.solve_triangular(triangle, orthogonal[: len(x)].T @ y)
    leverages = np.sum(orthogonal[: len(x)] ** 2, axis=1, keepdims=True)
    return weights, np.vstack([(y - x @ weights) / np.sqrt(np.maximum(1 - leverages, 1e-9)), weights])


def _distinct(evidence: Evidence) -> Evidence:
    """A number that is opened twice is rounded the same way twice, so it counts once."""
    mix = np.random.default_rng(0).normal(size=evidence.simulated.shape[:2])
    first = np.unique(np.einsum("sd,sdn->n", mix, evidence.simulated), return_index=True)[1]
    return Evidence(*(array[..., first] for array in evidence))
