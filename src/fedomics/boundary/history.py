"""What a site allows, given the studies that it has already sent sums for.

Totals of two studies can be subtracted. If their samples differ by a few, the difference is those patients. If they
are the same samples, the equations add up.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from fedomics.errors import PolicyError, some

_UNIQUE = 1e3  # odds at which a sample has a direction to itself


class Sample(BaseModel):
    id: str
    values: dict[str, str]  # a digest for each matrix
    probes: dict[str, str]  # a few single values, which can be compared when the tables have other rows
    cells: dict[str, str]  # of the sample sheet
    columns: list[float]  # what the totals weigh it by
    exposure: float | None = None  # as forecast in the run


class Participation(BaseModel):
    """A site's part in one study. It stays at the site."""

    format: int = 1
    name: str
    recipe: str  # a digest of all in the study that decides its sums
    sites: list[str]
    samples: list[Sample]
    released: bool = Field(default=True, exclude=True)  # or it is only waiting to start
    blur: list[float]  # of each column: see `methods.influence.Columns`


class Addition(NamedTuple):
    """Why a study needs a fresh approval."""

    earlier: list[str]  # each study that it adds to, and how it differs
    sample: str  # the most exposed
    before: float
    together: float


def judge(new: Participation, history: Sequence[Participation], min_group: int) -> Addition | None:
    """Raises for a study that is refused. Returns None for one that needs no more than the usual approval."""
    ids = _common_ids([new, *history])
    own, *theirs = ({ids[id(sample)]: sample for sample in study.samples} for study in (new, *history))
    related = [(study, samples) for study, samples in zip(history, theirs, strict=True) if own.keys() & samples.keys()]
    compared = [(pair, _compare(new, own, *pair, min_group)) for pair in related]
    if any(study.released and not difference for (study, _), difference in compared):
        return None  # an exact repeat
    if not (related := [pair for pair, difference in compared if difference]):
        return None
    _check_combinations([own, *theirs], min_group)

    # Each earlier run's own forecast is the best figure there is. The others' columns say how much they add to it.
    samples = {key: sample for _, listed in (*related, (new, own)) for key, sample in listed.items()}
    keys, sites = [*samples], len(new.sites)
    forecasts = np.array([[getattr(listed.get(key), "exposure", 0) or 0 for key in keys] for _, listed in related])
    alone = np.array([_odds([pair], keys, sites) for pair in related])
    before, together = (
        1 - np.min((1 - forecasts) * np.minimum((1 + alone) / (1 + _odds(studies, keys, sites)), 1), axis=0)
        for studies in (related, [*related, (new, own)])
    )
    earlier = [f"{study.name}: {difference}" for (study, _), difference in compared if difference]
    return Addition(earlier, samples[keys[together.argmax()]].id, float(before.max()), float(together.max()))


def _common_ids(studies: Sequence[Participation]) -> dict[int, str]:
    """A sample is known by its id or, under a new id, by its values."""
    by_values: dict[str, str] = {}
    ids = {}
    for study in studies:
        taken = {sample.id for sample in study.samples}
        repeats = Counter(digest for sample in study.samples for digest in sample.values.values())
        for sample in study.samples:
            digests = [digest for digest in sample.values.values() if repeats[digest] == 1]
            known = next((by_values[d] for d in digests if d in by_values and by_values[d] not in taken), sample.id)
            ids[id(sample)] = known
            by_values = dict.fromkeys(digests, known) | by_values
    return ids


def _compare(
    new: Participation, own: dict[str, Sample], old: Participation, theirs: dict[str, Sample], min_group: int
) -> str:
    """How the two studies differ, or nothing."""
    apart = [(own.get(key) or theirs[key]).id for key in sorted(own.keys() ^ theirs.keys())]
    both = [(sample, theirs[key]) for key, sample in own.items() if key in theirs]
    remeasured = [a.id for a, b in both if _conflict(a.values, b.values)]
    relabelled = [a.id for a, b in both if _conflict(a.cells, b.cells)]
    few = (
        (apart, "its samples differ from those of"),
        ([] if apart else remeasured, "its values differ from those of"),
        ([] if apart else [a.id for a, b in both if _conflict(a.probes, b.probes)], "its values differ from those of"),
        ([] if apart else relabelled, "its sample sheet differs from that of"),
    )
    for samples, what in few:
        if 0 < len(samples) < min_group:
            raise PolicyError(
                f"policy min_group = {min_group} refuses this study: {what} the earlier study {old.name!r} only in "
                f"{some(samples)}, and subtracting the two would give that away. Use the same samples and data, or "
                f"change at least {min_group}."
                + " If these are other patients under old ids, give them new ids."
                * (len(remeasured) == len(both))
            )
    sites = sorted(set(new.sites) ^ set(old.sites))
    reasons = {
        f"{len(apart)} samples differ": apart,
        "other values": remeasured,
        "another sample sheet": relabelled,
        f"the sites differ by {', '.join(sites)}, whose own sums the difference gives away": sites,
        "other steps, formulas or offsets": new.recipe != old.recipe,
    }
    return "; ".join(reason for reason, holds in reasons.items() if holds)


def _conflict(one: dict[str, str], other: dict[str, str]) -> bool:
    return any(other.get(key, value) != value for key, value in one.items())


def _check_combinations(studies: Sequence[dict[str, Sample]], min_group: int) -> None:
    """One study less two others can also be a few patients. The first is the new one."""
    samples = {key: sample for study in studies for key, sample in study.items()}
    membership = np.array([[key in study for study in studies] for key in samples], float)
    patterns, group_of, sizes = np.unique(membership, axis=0, return_inverse=True, return_counts=True)
    alone_now, alone_before = (np.diag(p @ np.linalg.pinv(p)) > 1 - 1e-6 for p in (patterns, patterns[:, 1:]))
    is_a_study = (patterns * (patterns.sum(axis=0) == 1)).any(axis=1)  # then the other sites' samples hide it
    exposed = (alone_now & ~alone_before & ~is_a_study & (sizes < min_group))[group_of.ravel()]
    if exposed.any():
        names = some(sample.id for sample, is_exposed in zip(samples.values(), exposed, strict=True) if is_exposed)
        raise PolicyError(
            f"policy min_group = {min_group} refuses this study: adding and subtracting it and the earlier ones would "
            f"leave only {names}. Choose other samples."
        )


def _odds(studies: Sequence[tuple[Participation, dict[str, Sample]]], keys: list[str], sites: int) -> np.ndarray:
    """Each sample's leverage over the rest, if every site held samples like this one's others."""
    blocks = [
        [samples[key].columns if key in samples else [0.0] * len(study.blur) for key in keys]
        for study, samples in studies
    ]
    columns, blur = np.hstack(blocks), np.concatenate([study.blur for study, _ in studies])
    inverse = np.linalg.pinv(sites * columns.T @ columns + np.diag(blur), rcond=1e-10, hermitian=True)
    leverage = np.sum(columns @ inverse * columns, axis=1)
    return np.minimum(leverage / np.maximum(1 - sites * leverage, 1e-12), _UNIQUE)
