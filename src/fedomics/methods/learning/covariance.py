"""Components of a table with few features. A search would span nearly all, so their covariance is opened at once.

A sample adds one direction to it, as long as its squared length. Symmetric noise whose own eigenvalues reach that far
hides the direction, and leaves those that many samples share.
"""

from typing import NamedTuple

import numpy as np

from fedomics.boundary.releases import PROJECTED_COVARIANCE
from fedomics.boundary.sites import Sites
from fedomics.methods.learning.search import leading, with_fixed_signs
from fedomics.methods.secret import Secret
from fedomics.stats.arrays import Floats

FEW_FEATURES = 128

_NOISE = 0.8  # of the longest sample, whose squared correlation with any axis is then about 1 - 0.8 ** 2 at most


class Axes(NamedTuple):
    vectors: Floats  # [components, features], each of length 1
    fidelity: Floats  # each one's correlation with what it would be without noise


def find_axes(
    standard: Floats, weights: Floats, longest: float, width: int, secret: Secret, sites: Sites
) -> tuple[Axes, Floats]:
    """The leading axes, and their shares of all variance. `longest` and the squares of `standard` are such shares."""
    weighted, features = standard * weights[:, None], standard.shape[1]
    noise = _NOISE * longest / np.sqrt(features)
    draws = secret.normal((features, features), "covariance")
    own = weighted.T @ weighted + noise * (draws + draws.T) / np.sqrt(2 * len(sites.names))
    # Beside the unweighted moments, the diagonal would give the size of each of an outlier's values.
    removed = np.sqrt(np.sum((1 - weights**2) ** 2 * np.mean(standard**4, axis=1)))
    own += np.diag(removed * secret.normal((features,), "diagonal"))

    def decompose(covariance: Floats) -> tuple[Floats, Floats]:
        sizes, axes = np.linalg.eigh(covariance)
        gaps = np.abs(sizes[:, None] - sizes) + np.diag(np.full(features, np.inf))
        turned = np.sum((noise / np.maximum(gaps, 1e-12)) ** 2, axis=1)
        return with_fixed_signs(axes).T[::-1][:width], np.sqrt(np.maximum(1 - turned, 0))[::-1][:width]

    vectors, fidelity = sites.sum_then(decompose, PROJECTED_COVARIANCE.of(own))
    squares = PROJECTED_COVARIANCE.of(np.sum((weighted @ vectors.T) ** 2, axis=0))
    shares, order = sites.sum_then(lambda shares: (shares, leading(shares)), squares)
    return Axes(vectors[order], fidelity[order]), shares[order]
