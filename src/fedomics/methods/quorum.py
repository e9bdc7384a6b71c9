"""How many sites and samples must stand behind a total, and a site's place among them."""

from collections.abc import Sequence

import numpy as np

from fedomics.boundary.sites import Sites
from fedomics.stats.arrays import Bools

_FEWEST_SITES = 3
_FEWEST_VALUES = 5


def sites_needed(sites: Sites) -> int:
    """How many must have measured a feature. A run of fewer than three needs every site's consent."""
    return min(_FEWEST_SITES, len(sites.names))


def fewest_values(sites: Sites) -> int:
    """The size of a group, where a method protects one."""
    return max(_FEWEST_VALUES, sites.min_group)


def own_place(sites: Sites, order: Sequence[str] = ()) -> Bools:
    """[sites], and none for the hub. A part that is multiplied by it is opened for each site by itself."""
    return np.array([name == sites.own_name for name in order or sites.names])
