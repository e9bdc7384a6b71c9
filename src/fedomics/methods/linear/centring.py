"""Where limma's removeBatchEffect centres a feature that some batches lack.

limma codes batches to sum to zero, so it centres on their mean. With a batch absent, one column is redundant and it
drops the last such. Unless the absent batches all lie just before the final one, that is the column of the last other
batch present, whose effect so becomes zero.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import BATCH_PRESENCE
from fedomics.boundary.sites import Sites
from fedomics.methods.linear.batches import Batches
from fedomics.methods.quorum import fewest_values
from fedomics.stats.arrays import Floats, Ints

RELEASES = (BATCH_PRESENCE,)
ON_THE_MEAN = -1

_ABSENT, _FEW, _ENOUGH = range(3)
_BATCHES_PER_VALUE = 26  # two bits each


class Centring(NamedTuple):
    """[patterns]"""

    present: Ints  # how many batches have values
    on: Ints  # one batch, or ON_THE_MEAN of those present

    @classmethod
    def of_shared(cls, counts: Floats, sites: Sites) -> "Centring":
        return cls(*_choose(_states(counts, sites), len(counts), counts.shape[1]))

    @classmethod
    def of_local(cls, batches: Batches, own_counts: Floats, sites: Sites) -> "Centring":
        """Only the hub learns the state of each single batch."""
        packed = np.zeros((-(-batches.total // _BATCHES_PER_VALUE), own_counts.shape[1]), np.int64)
        for batch, states in enumerate(_states(own_counts, sites), start=batches.first):
            packed[batch // _BATCHES_PER_VALUE] += states << (2 * (batch % _BATCHES_PER_VALUE))

        def choose(total: Floats) -> tuple[Ints, Ints]:
            words, places = total.astype(np.int64), (divmod(b, _BATCHES_PER_VALUE) for b in range(batches.total))
            return _choose((words[row] >> 2 * place & 3 for row, place in places), batches.total, total.shape[1])

        return cls(*sites.sum_then(choose, BATCH_PRESENCE.of(packed)))

    def weights(self, counts: Floats, first: int) -> Floats:
        """Of the mean on which each feature is centred, for the batches from `first` on that have these counts."""
        batches = first + np.arange(len(counts))[:, None]
        return np.where(self.on == ON_THE_MEAN, (counts > 0) / np.maximum(self.present, 1), batches == self.on)


def _states(counts: Floats, sites: Sites) -> Ints:
    return np.where(counts >= fewest_values(sites), _ENOUGH, np.where(counts > 0, _FEW, _ABSENT))


def _choose(states: Iterable[Ints], batches: int, patterns: int) -> tuple[Ints, Ints]:
    """Takes one batch at a time, so that the hub needs no table of them all."""
    before_final, last, last_state = np.zeros((3, patterns), np.int64)
    for batch, state in enumerate(states):
        present = state != _ABSENT
        if batch < batches - 1:
            before_final += present
            last, last_state = np.where(present, batch, last), np.where(present, state, last_state)
    no_gap = present & (before_final == last + 1)
    return before_final + present, np.where(~no_gap & (last_state == _ENOUGH), last, ON_THE_MEAN)
