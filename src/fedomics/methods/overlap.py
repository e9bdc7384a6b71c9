"""How far the sites' feature ids agree and, if too little, the likely cause."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.boundary.releases import FEATURE_OVERLAP, Part
from fedomics.boundary.sites import Sites
from fedomics.errors import InputError, StudyError, some
from fedomics.inputs.feature_ids import ID_SYSTEMS, id_system
from fedomics.methods.quorum import own_place
from fedomics.stats.arrays import Floats

_WORTH_A_NOTICE = 0.9
_MOST_SITES_SHOWN = 10


def own_overlap(features: pd.Index, used: int, sites: Sites) -> Part:
    mine = own_place(sites)
    return FEATURE_OVERLAP.of(np.outer(mine, [len(features), used, ID_SYSTEMS.index(id_system(features))]))


class SiteOverlap(NamedTuple):
    name: str
    listed: int
    used: int
    system: str

    def is_poor(self, expected: int | None) -> bool:
        """`expected` is how many every site should have, if features must be at every site."""
        return self.used < self.listed and self.used <= (self.listed / 20 if expected is None else expected / 2)


def check(total: Floats, unused: pd.Index, expected: int | None, where: str, sites: Sites) -> list[str]:
    """Stop if a site shares too few features, and otherwise return notices. `unused` are this site's other ids."""
    rows = zip(sites.names, total.astype(int).tolist(), strict=True)
    table = [SiteOverlap(name, listed, used, ID_SYSTEMS[system]) for name, (listed, used, system) in rows]
    poor = {site.name: site for site in table if site.is_poor(expected)}
    if poor and sites.own_name is None:
        raise StudyError(f"too few features are shared: {_report(table, where)} {_likely_cause(table)}")
    if own := poor.get(sites.own_name or ""):
        raise InputError(
            f"only {own.used} of the {own.listed} feature ids here are at {where}. The others include "
            f"{some(unused, 3)}. {_likely_cause(table)}"
        )
    if all(site.used >= _WORTH_A_NOTICE * site.listed for site in table):
        return []
    return [_report(table, where) + f" {_likely_cause(table)}" * (len({site.system for site in table}) > 1)]


def _report(table: Sequence[SiteOverlap], where: str) -> str:
    worst = sorted(table, key=lambda site: site.used / max(site.listed, 1))[:_MOST_SITES_SHOWN]
    shares = "; ".join(f"{site.name} {site.used:,} of {site.listed:,}" for site in sorted(worst))
    return f"of each site's features, these are at {where}: {shares}{'; and others' * (len(worst) < len(table))}."


def _likely_cause(table: Sequence[SiteOverlap]) -> str:
    users: dict[str, list[str]] = {}
    for site in table:
        users.setdefault(site.system, []).append(site.name)
    if len(users) > 1:
        uses = "; ".join(f"{system} at {some(names)}" for system, names in users.items())
        if len({system.replace(" with versions", "") for system in users}) == 1:
            return f"The ids are {uses}. Set strip_versions = true under [features] in the study."
        return f"The ids are {uses}. Use one kind at all sites; `feature_id` in site.toml takes another column."
    if "with versions" in table[0].system:
        return "The ids' versions probably differ. Set strip_versions = true under [features] in the study."
    if short := [site.name for site in table if 2 * site.listed <= max(other.listed for other in table)]:
        return f"The tables of {some(short)} are short, so they were probably filtered. Give them unfiltered."
    return "The sites probably used different annotations or databases. Agree on one."
