"""Where each level and each site lies in a plot of two components, as a centre and a spread."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.boundary.picture_releases import GROUP_POSITIONS, SITE_POSITIONS
from fedomics.boundary.sites import Sites
from fedomics.methods.linear.coverage import fewest_values
from fedomics.stats.arrays import Bools, Floats
from fedomics.study.formula import SITE
from fedomics.study.schema import Study

RELEASES = (GROUP_POSITIONS, SITE_POSITIONS)

_COLUMNS = ["PC1", "PC2", "variance1", "covariance", "variance2"]


class Level(NamedTuple):
    factor: str
    name: str
    members: Bools  # of own samples
    total: int


def is_shown(samples: pd.DataFrame, sites: Sites) -> bool:
    """A site that is smaller than a group adds nothing: it would be what is left of the total after the others."""
    return len(samples) >= fewest_values(sites)


def count_levels(study: Study, samples: pd.DataFrame, sites: Sites) -> list[Level]:
    """The levels of each factor that some step models, unless one of them is smaller than a group."""
    modelled = {name for formula in study.formulas.values() for term in formula.shared_terms for name in term}
    factors = {name: kind for name, kind in study.kept_variables.items() if isinstance(kind, tuple)}
    labels = [(name, level) for name, kind in factors.items() if name in modelled for level in kind]
    if not labels:
        return []
    cells = {name: samples[name].to_numpy(object) for name in modelled if name in factors}
    members = [(cells[name] == level) & is_shown(samples, sites) for name, level in labels]
    totals = sites.sum(GROUP_POSITIONS.of([own.sum() for own in members]))[0].astype(int).tolist()
    levels = [Level(*label, own, total) for label, own, total in zip(labels, members, totals, strict=True) if total]
    small = {level.factor for level in levels if level.total < fewest_values(sites)}
    return [level for level in levels if level.factor not in small]


def place_groups(
    scores: dict[str, Floats], levels: list[Level], samples: pd.DataFrame, sites: Sites, *, by_site: bool
) -> pd.DataFrame:
    """`scores` is [own samples, 2] for each stage. Returns a row for each stage and group that may be shown."""
    x, y = np.array(list(scores.values())).transpose(2, 0, 1)
    moments = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)  # [stages, samples, 6]
    members = np.array([level.members for level in levels]).reshape(len(levels), len(samples))
    # This site could subtract its own part of these levels, and so also find them from the factor's others.
    exposed = {level.factor for level in levels if 0 < level.total - level.members.sum() < sites.min_group}
    veto = np.array([level.factor in exposed for level in levels], bool)
    mine = np.array([name == sites.own_name and is_shown(samples, sites) for name in sites.names])

    def own_sums(groups: Bools) -> Floats:
        return np.clip(groups @ moments, -GROUP_POSITIONS.bound, GROUP_POSITIONS.bound)

    def describe(vetoes: Floats, *sums: Floats) -> tuple[Floats, Floats]:
        totals = np.concatenate([np.where(vetoes[:, None] > 0, 0.0, sums[0]), *sums[1:]], axis=1)
        count = totals[..., :1]
        means, squares = np.split(totals[..., 1:] / np.maximum(count, 1), [2], axis=-1)
        spread = (squares - means[..., [0, 0, 1]] * means[..., [0, 1, 1]]) * count / np.maximum(count - 1, 1)
        return count[0, :, 0], np.concatenate([means, spread], axis=-1)

    parts = [GROUP_POSITIONS.of(veto), GROUP_POSITIONS.of(own_sums(members), veto[:, None])]
    if by_site:
        parts.append(SITE_POSITIONS.of(own_sums(np.outer(mine, np.ones(len(samples), bool)))))
    counts, places = sites.sum_then(describe, *parts)

    labels = [*((level.factor, level.name) for level in levels), *((SITE, name) for name in sites.names if by_site)]
    shown = np.flatnonzero(counts)
    named = {
        "by": np.array([labels[group][0] for group in shown] * len(scores), object),
        "group": np.array([labels[group][1] for group in shown] * len(scores), object),
        "samples": np.tile(counts[shown].astype(int), len(scores)),
    }
    numbers = dict(zip(_COLUMNS, places[:, shown].reshape(-1, len(_COLUMNS)).T, strict=True))
    return pd.DataFrame(named | numbers, pd.Index(np.repeat([*scores], len(shown)), name="stage"))
