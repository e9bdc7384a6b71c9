"""What a site allows, given the studies that it has already sent sums for.

Totals of two studies can be subtracted. If their samples differ by a few, the difference is those patients. If they
are the same samples, the equations add up.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from fedomics.boundary.accumulation import Weighting, exposures_before_and_with, exposures_of, newly_isolated
from fedomics.errors import PolicyError, some
from fedomics.stats.arrays import Ints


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


class _Register:
    """The samples of all studies. A sample is known by its id or, under a new id, by its values."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}  # by the id under which each was first met
        self._by_values: dict[str, str] = {}

    def identify(self, study: Participation) -> dict[str, Sample]:
        taken, samples = {sample.id for sample in study.samples}, {}
        repeats = Counter(digest for sample in study.samples for digest in sample.values.values())
        for sample in study.samples:
            digests = [digest for digest in sample.values.values() if repeats[digest] == 1]
            namesakes = (self._by_values.get(digest, sample.id) for digest in digests)
            known = next((name for name in namesakes if name not in taken), sample.id)
            for digest in digests:
                self._by_values.setdefault(digest, known)
            self.numbers.setdefault(known, len(self.numbers))
            samples[known] = sample
        return samples

    def number(self, names: Iterable[str]) -> Ints:
        return np.array([self.numbers[name] for name in names], np.int64)

    def weights(self, study: Participation, samples: dict[str, Sample]) -> Weighting:
        columns = np.array([sample.columns for sample in samples.values()]).reshape(len(samples), len(study.blur))
        exposures = np.array([sample.exposure or 0.0 for sample in samples.values()])
        return Weighting(self.number(samples), columns, np.array(study.blur), exposures)


def judge(new: Participation, history: Iterable[Participation], min_group: int) -> Addition | None:
    """Raises for a study that is refused. Returns None for one that needs no more than the usual approval.

    Of each earlier study only a few numbers per sample are kept, so `history` may read them one at a time.
    """
    register = _Register()
    own = register.identify(new)
    members, altered = [register.number(own)], [register.number([])]  # of each study, the new one first
    earlier, related, is_repeat = [], [], False
    remeasured: set[frozenset[str]] = set()
    for old in history:
        theirs = register.identify(old)
        changes = _Changes.between(own, theirs)
        members.append(register.number(theirs))
        altered.append(register.number({*chain(*changes.remeasured, *changes.relabelled)}))
        if not changes.shared:
            continue
        changes.refuse_few(old.name, min_group)
        if difference := changes.describe(new, old):
            earlier.append(f"{old.name}: {difference}")
            related.append(register.weights(old, theirs))
            remeasured |= {frozenset([*names, *own.keys() - theirs.keys()]) for names in changes.remeasured}
        else:
            is_repeat |= old.released
    if is_repeat or not related:
        return None
    names = [*register.numbers]
    _check_combinations(members, names, min_group)
    if any(map(len, altered)):  # then the change in a sample is one more unknown, in the studies before that change
        both = [np.append(samples, len(names) + changed) for samples, changed in zip(members, altered, strict=True)]
        _check_combinations(both, names * 2, min_group)

    before, together = exposures_before_and_with(related, register.weights(new, own), len(names), len(new.sites))
    for subset in remeasured:  # the difference of two runs is a study of these samples alone
        difference_alone = register.weights(new, {name: own[name] for name in subset})
        together = np.maximum(together, exposures_of(difference_alone, len(names), len(new.sites)))
    return Addition(earlier, names[together.argmax()], float(before.max()), float(together.max()))


class _Changes(NamedTuple):
    """The samples in which two studies differ.

    They are listed apart for each matrix and variable, because each has totals of its own. Nor do samples that join or
    leave hide a changed one: they may all be in other groups.
    """

    shared: int
    apart: list[str]  # in one study only
    remeasured: list[list[str]]
    relabelled: list[list[str]]
    has_other_values: bool  # if only because the tables have other rows

    @classmethod
    def between(cls, own: dict[str, Sample], theirs: dict[str, Sample]) -> "_Changes":
        apart, shared = sorted(own.keys() ^ theirs.keys()), [name for name in own if name in theirs]
        digests, probes, cells = (defaultdict[str, list[str]](list) for _ in range(3))
        for name in shared:
            one, other = own[name], theirs[name]
            for matrix in _conflicts(one.values, other.values):
                digests[matrix].append(name)
            for matrix in {probe.partition(":")[0] for probe in _conflicts(one.probes, other.probes)}:
                probes[matrix].append(name)
            for variable in _conflicts(one.cells, other.cells):
                cells[variable].append(name)
        # Other samples often bring other rows, which change every digest. Then only the probes can tell.
        telling = [names for names in digests.values() if len(names) < len(shared) or not apart]
        return cls(len(shared), apart, [*telling, *probes.values()], [*cells.values()], bool(digests))

    def refuse_few(self, earlier: str, min_group: int) -> None:
        kinds = {
            "its samples differ from those of": [self.apart],
            "its values differ from those of": self.remeasured,
            "its sample sheet differs from that of": self.relabelled,
        }
        for what, samples in ((what, samples) for what, lists in kinds.items() for samples in lists):
            if 0 < len(samples) < min_group:
                raise PolicyError(
                    f"policy min_group = {min_group} refuses this study: {what} the earlier study {earlier!r} only in "
                    f"{some(samples)}, and subtracting the two would give that away. Use the same samples and data, "
                    f"or change at least {min_group}."
                    + " If these are other patients under old ids, give them new ids."
                    * (self.shared in map(len, self.remeasured))
                )

    def describe(self, new: Participation, old: Participation) -> str:
        """Empty for an exact repeat."""
        sites = sorted(set(new.sites) ^ set(old.sites))
        reasons = {
            f"{len(self.apart)} samples differ": self.apart,
            "other values": self.has_other_values,
            "another sample sheet": self.relabelled,
            f"the sites differ by {', '.join(sites)}, whose own sums the difference gives away": sites,
            "other steps, formulas or offsets": new.recipe != old.recipe,
        }
        return "; ".join(reason for reason, holds in reasons.items() if holds)


def _conflicts(one: dict[str, str], other: dict[str, str]) -> list[str]:
    return [] if one == other else [key for key, value in one.items() if other.get(key, value) != value]


def _check_combinations(members: Sequence[Ints], names: Sequence[str], min_group: int) -> None:
    """One study less two others can also be a few patients. The first is the new one."""
    exposed = newly_isolated(members, len(names), min_group)
    if exposed.any():
        raise PolicyError(
            f"policy min_group = {min_group} refuses this study: adding and subtracting it and the earlier ones would "
            f"leave only {some(compress(names, exposed))}. Choose other samples."
        )
