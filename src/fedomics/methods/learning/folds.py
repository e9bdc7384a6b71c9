"""Which samples each validation forest is trained on, and which it is tested on."""

import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.boundary.releases import FOLD_SIZES, GROUP_SIZES
from fedomics.boundary.sites import Group, Sites
from fedomics.errors import StudyError
from fedomics.methods.quorum import fewest_values
from fedomics.stats.arrays import Bools, Ints
from fedomics.study.learning import RandomForest

RELEASES = (GROUP_SIZES, FOLD_SIZES)

_MOST_SITES_LEFT_OUT = 50
_HELD_OUT = 0.3
_FEWEST_HELD_OUT = 3
_CROWD = 10  # groups: in a class this large, the trees' secret draws hide what one sample adds


class Folds(NamedTuple):
    """The forests are one for each fold, and then the one that is saved."""

    of_sample: Ints  # the fold that holds out each own sample, or -1
    training: Bools  # [forests, own samples]
    sizes: Ints  # [forests, classes] of the training sets, over all sites
    held_out: Ints  # [folds, classes]
    by_site: bool
    unused: int  # samples on which no forest is trained


def make_folds(
    step: RandomForest, ids: pd.Index, truth: Ints, levels: tuple[str, ...], seed: int, sites: Sites
) -> Folds:
    by_site, classes = step.validation != "split", len(levels)
    if by_site and not 2 <= len(sites.names) <= _MOST_SITES_LEFT_OUT:
        raise StudyError(f'leaving a site out takes 2 to {_MOST_SITES_LEFT_OUT} sites. Set validation = "split".')
    folds = len(sites.names) if by_site else 1
    if by_site:
        of_sample = np.full(len(truth), sites.names.index(sites.own_name) if sites.own_name else 0)
    else:
        of_sample = _split(ids, truth, np.random.default_rng([seed, zlib.crc32(str(sites.own_name).encode())]))

    held = of_sample == np.arange(folds)[:, None]
    members = np.eye(classes, dtype=np.int64)[truth]
    own_totals, own_held = members.sum(axis=0), held @ members
    totals, held_out = (t.astype(np.int64) for t in sites.sum(GROUP_SIZES.of(own_totals), FOLD_SIZES.of(own_held)))
    if not held_out.any():
        raise StudyError("there are too few samples to hold any out")
    groups = [f"samples at site {name}, which is left out in turn" for name in sites.names] if by_site else []
    sites.admit([Group(*group) for group in zip(groups, own_held.sum(axis=1), held_out.sum(axis=1), strict=False)])

    # Forests with and without one or two samples of a small class would differ by just their values.
    exposed = (held_out < _FEWEST_HELD_OUT) & (totals < _CROWD * fewest_values(sites))
    usable = ~(held & exposed[:, truth]).any(axis=0)
    training = np.vstack([usable & ~held, usable])
    sizes = totals - (held_out * exposed).sum(axis=0) - np.vstack([held_out * ~exposed, np.zeros(classes, np.int64)])
    return Folds(of_sample, training, sizes, held_out, by_site, int(np.sum(held_out * exposed)))


def _split(ids: pd.Index, truth: Ints, random: np.random.Generator) -> Ints:
    """Holds out 30% of each class here, rounded at random so that small sites add up to that too."""
    folds, by_id = np.full(len(truth), -1), ids.argsort()
    for level in np.unique(truth):
        members = random.permutation(by_id[truth[by_id] == level])
        folds[members[: int(_HELD_OUT * len(members) + random.random())]] = 0
    return folds
