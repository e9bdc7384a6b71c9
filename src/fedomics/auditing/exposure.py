"""Each sample's exposure, over all watched features."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fedomics.auditing.attack import Evidence, attack
from fedomics.auditing.designs import pooled_designs, samples_of, span
from fedomics.auditing.equations import Equations
from fedomics.auditing.model import Model
from fedomics.auditing.transcript import Transcript
from fedomics.stats.arrays import Floats
from fedomics.stats.threads import in_parallel

OUTSIDER, RESULTS = "outsider", "results alone"
GIVEN_AWAY = 0.95  # the exposure from which one value counts as known


def measure(
    transcripts: Sequence[Transcript], model: Model, draws: list[Floats], equations: Sequence[Equations]
) -> pd.DataFrame:
    """A row per adversary and sample, with the largest figure of any matrix. A site attacks the others' samples."""
    names = [*model.samples.unique("site")]
    site_of = pd.Index(names).get_indexer(model.samples.get_level_values("site"))
    insiders = range(len(names) if len(names) > 1 else 0)
    designs = [
        [_placed(part, model.samples.get_indexer(samples_of(transcript)), len(site_of)) for part in design]
        for transcript in transcripts
        for design in pooled_designs(transcript)
    ]
    means, spreads = np.nan_to_num(model.means), np.nan_to_num(model.spreads, nan=1.0)
    stacked = np.stack(draws)

    def one(at: int) -> tuple[Floats, Floats, Floats]:
        """[adversaries, designs, samples] beside local effects; [adversaries, samples] in all; and the guesses."""
        seen = ~np.isnan(model.values[:, at])
        deviations = np.nan_to_num((stacked[:, :, at] - means[:, at]) / spreads[:, at])
        weights = (seen * (means[:, at] / spreads[:, at] if model.counts[at] else spreads[:, at]))[:, None]
        bases = [[span(weights * part) for part in (local, np.hstack([local, shared]))] for local, shared in designs]
        recoveries = attack(_evidence(equations, at, names, len(draws)), deviations, site_of, insiders)
        shares = [[recovery.share(local) for local, _ in bases] for recovery in recoveries]
        whole = [recovery.share(np.empty((len(seen), 0))) for recovery in recoveries]
        guesses = [means[:, at] + spreads[:, at] * recovery.guess for recovery in recoveries]

        # The results hold each shared coefficient, which says as much about a sample as its leverage.
        leverages = np.array([[np.sum(basis**2, axis=1) for basis in pair] for pair in bases])
        room, told = 1 - leverages[:, 0], leverages[:, 1] - leverages[:, 0]
        by_results = np.where(seen & (room > 1e-6), told / np.maximum(room, 1e-6), np.nan)
        whole_by_results = np.where(seen, told.max(axis=0), np.nan)
        return np.array([by_results, *shares]), np.array([whole_by_results, *whole]), np.array([means[:, at], *guesses])

    shares, whole, guesses = (
        np.stack(parts, axis=-1) for parts in zip(*in_parallel(one, range(len(model.features))), strict=True)
    )
    tables, matrices = {}, model.features.get_level_values("matrix")
    for at, adversary in enumerate([RESULTS, OUTSIDER, *(names[insider] for insider in insiders)]):
        each = [_figures(model, shares[at], guesses[at], matrices == name) for name in matrices.unique()]
        table = pd.DataFrame(np.fmax.reduce(each).T, model.samples, ["exposure", "recovered", "exact_counts"])
        table["values_given_away"] = np.sum(whole[at] > GIVEN_AWAY, axis=1)
        tables[adversary if at < 2 else f"site {adversary}"] = table[site_of != at - 2]
    return pd.concat(tables, names=["adversary"])


def _figures(model: Model, shares: Floats, guesses: Floats, own: np.ndarray) -> Floats:
    """Over one matrix: the exposure, what the guesses add to the fitted model, and how many counts they get right."""
    # Absolute errors, and capped, because a few wild values would swamp a sum of squares.
    missed, unexplained = (
        _mean(np.minimum(np.abs(model.values - guess) / model.spreads, 5.0)[:, own]) for guess in (guesses, model.means)
    )
    right = np.rint(np.maximum(guesses, 0)) == np.rint(model.values)
    exact = _mean(np.where(model.counts & ~np.isnan(model.values), right, np.nan)[:, own])
    exposure = np.fmax.reduce(_mean(shares[..., own]), axis=0)
    return np.clip([exposure, 1 - (missed / np.maximum(unexplained, 1e-6)) ** 2, exact], 0, 1)


def _evidence(equations: Sequence[Equations], feature: int, names: list[str], draws: int) -> Evidence:
    """A site that was not in a study has no part in its numbers."""
    pieces = []
    for one in equations:
        at = np.flatnonzero(one.feature == feature)
        real = [one.real[name][at] if name in one.real else np.zeros(len(at)) for name in names]
        simulated = [one.simulated[name][:, at] if name in one.real else np.zeros((draws, len(at))) for name in names]
        pieces.append((one.total[at], np.array(real), np.array(simulated)))
    return Evidence(*(np.concatenate(parts, axis=-1) for parts in zip(*pieces, strict=True)))


def _placed(columns: Floats, rows: np.ndarray, samples: int) -> Floats:
    placed = np.zeros((samples, columns.shape[1]))
    placed[rows] = columns
    return placed


def _mean(values: Floats) -> Floats:
    """Over the features that have a value."""
    known = np.sum(~np.isnan(values), axis=-1)
    return np.where(known > 0, np.nansum(values, axis=-1) / np.maximum(known, 1), np.nan)
