"""Where each level and each site lies in a plot of two components, as a centre and a spread."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.boundary.releases import GROUP_POSITIONS, SITE_POSITIONS
from fedomics.boundary.sites import Sites
from fedomics.methods.quorum import fewest_values, own_place
from fedomics.stats.arrays import Bools, Floats
from fedomics.study.formula import SITE
from fedomics.study.schema import Study

RELEASES = (GROUP_POSITIONS, SITE_POSITIONS)

_COLUMNS = ["PC1", "PC2", "variance1", "covariance", "variance2"]
_ROUNDING = 0.01  # more than that of the summed products


class Level(NamedTuple):
    factor: str
    name: str
    members: Bools  # of own samples
    is_exposing: bool  # in this site's view


def is_shown(samples: pd.DataFrame, sites: Sites) -> bool:
    """A site that is smaller than a group adds nothing: it would be what is left of the total after the others."""
    return len(samples) >= fewest_values(sites)


def count_levels(study: Study, samples: pd.DataFrame, sites: Sites, *, by_site: bool = False) -> list[Level]:
    """The levels of each factor that some step models, unless one of them is smaller than a group.

    `by_site` says that the sites will be placed too.
    """
    modelled = {name for formula in study.formulas.values() for term in formula.shared_terms for name in term}
    factors = {name: kind for name, kind in study.kept_variables.items() if isinstance(kind, tuple)}
    labels = [(name, level) for name, kind in factors.items() if name in modelled for level in kind]
    if not labels:
        return []
    cells = {name: samples[name].to_numpy(object) for name in modelled if name in factors}
    members = np.array([(cells[name] == level) & is_shown(samples, sites) for name, level in labels], bool)
    share = 1 / len(samples) if by_site and is_shown(samples, sites) else 0.0
    rows = members - share * members.sum(axis=1, keepdims=True)
    totals, products = sites.sum(GROUP_POSITIONS.of(members.sum(axis=1)), GROUP_POSITIONS.of(rows @ rows.T))
    small = {name for (name, _), total in zip(labels, totals, strict=True) if 0 < total < fewest_values(sites)}

    levels: list[Level] = []
    taken: list[int] = []
    is_exposing = False
    # Sites do not know each other's vetoes, so each factor is judged with all before it, shown or not.
    for factor in dict.fromkeys(name for name, _ in labels if name not in small):
        added = [row for row, (name, _) in enumerate(labels) if name == factor and totals[row]]
        taken += added
        is_exposing = is_exposing or _isolates(rows[taken], products[np.ix_(taken, taken)], share, sites)
        levels += [Level(*labels[row], members[row], is_exposing) for row in added]
    return levels


def _isolates(rows: Floats, products: Floats, share: float, sites: Sites) -> bool:
    """Whether adding and subtracting the groups' sums could leave those of a few samples.

    `rows` is [levels, own samples], and `products` is over all sites. If sites are placed, both are about each site's
    mean, of which a sample is that `share`.
    """
    if not rows.size:
        return False
    # If some combination rests on k samples, one of them has a leverage of 1/k or more.
    sizes, axes = _directions(products)
    leverages = share + (rows.T @ axes) ** 2 @ (1 / sizes)
    # This site can also subtract its own part. If levels, or two sets of them, then differ by k samples, their
    # contrast has squares of k or less. Such sets show in the signs of an eigenvector.
    others = products - rows @ rows.T
    contrasts = np.hstack([np.eye(len(rows)), (_directions(others)[1] > _ROUNDING) - 0.5])
    squares = np.sum(contrasts * (others @ contrasts), axis=0)
    return bool(
        leverages.max() * (fewest_values(sites) - 1) > 1 - _ROUNDING
        or np.any((squares > _ROUNDING) & (squares < sites.min_group - 1 + _ROUNDING))
    )


def _directions(products: Floats) -> tuple[Floats, Floats]:
    sizes, axes = np.linalg.eigh(products)
    return sizes[sizes > _ROUNDING], axes[:, sizes > _ROUNDING]


def place_groups(
    scores: dict[str, Floats], levels: list[Level], samples: pd.DataFrame, sites: Sites, *, by_site: bool
) -> pd.DataFrame:
    """`scores` is [own samples, 2] for each stage. Returns a row for each stage and group that may be shown."""
    x, y = np.array(list(scores.values())).transpose(2, 0, 1)
    moments = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)  # [stages, samples, 6]
    members = np.array([level.members for level in levels]).reshape(len(levels), len(samples))
    veto = np.array([level.is_exposing for level in levels], bool)
    mine = own_place(sites) & is_shown(samples, sites)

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
