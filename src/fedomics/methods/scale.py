"""Whether the sites' intensities are on one scale, which no site can tell alone.

Each site says in which coarse band its typical value lies, and the spread between its features. Another base of
logarithm multiplies both alike. Sites differ in either for honest reasons too, so nothing else stops a run.
"""

import numpy as np

from fedomics.boundary.releases import SCALE_BANDS
from fedomics.boundary.sites import Sites
from fedomics.errors import InputError
from fedomics.stats.arrays import Floats

RELEASES = (SCALE_BANDS,)

_PER_DOUBLING, _BANDS, _BAND_OF_ONE = 4, 64, 32
_OTHER_BASE = range(6, 9)  # log2 is 3.3 times log10, which is 6.9 bands
_LOGGED_TWICE = 8  # bands
_LARGEST_LOG = 64
_FEWEST_VALUES = 20


def check_scale(values: Floats, logged: bool, vouched: bool, sites: Sites) -> list[str]:
    """Returns notices. `vouched` lifts the refusals."""
    glimpse = values[:: len(values) // 10 + 1, :: values.shape[1] // 2000 + 1]
    logs = glimpse[~np.isnan(glimpse)] if logged else np.log2(glimpse[glimpse > 0])
    own = np.zeros((2, _BANDS))
    if len(logs) >= _FEWEST_VALUES:
        low, middle, high = np.quantile(logs, [0.1, 0.5, 0.9])
        bands = np.log2(np.abs([middle, high - low]) + 1e-9) * _PER_DOUBLING + _BAND_OF_ONE
        own[[0, 1], bands.clip(0, _BANDS - 1).astype(int)] = 1
    (counts,) = sites.sum(SCALE_BANDS.of(own))
    if not counts.any():
        return []

    usual = np.argmax(2 * counts.cumsum(axis=1) > counts.sum(axis=1, keepdims=True), axis=1)  # the median site's
    level, spread = own.argmax(axis=1) - usual
    if own.any() and not vouched:
        if logged and abs(level) in _OTHER_BASE and abs(spread) >= _OTHER_BASE[0] - 1 and level * spread > 0:
            size, cause = ("smaller", "this site uses") if level < 0 else ("larger", "they use")
            raise InputError(
                f"the values here, and their spread, are about 3 times {size} than at the other sites, so {cause} "
                "log10. Give log2 at every site or, if the scales are right, set logged = true under [features] in the "
                "study."
            )
        if not logged and spread <= -_LOGGED_TWICE and np.nanmax(glimpse) < _LARGEST_LOG:
            raise InputError("the values here look logged already, unlike the other sites'. Give them unlogged.")
    spreads = np.flatnonzero(counts[1])
    if (apart := spreads[-1] - spreads[0] - 1) > _PER_DOUBLING:
        factor = 2 ** (apart / _PER_DOUBLING)
        return [f"the spread of values differs over {factor:.1f}-fold between sites. Check that they use one scale."]
    return []
