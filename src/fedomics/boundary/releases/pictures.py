"""The sums behind the report's pictures of groups."""

from fedomics.boundary.releases.release import Release, Weights, declare

MIXTURE_COVARIANCE = declare(
    Release(
        "mixture-covariance",
        "For a PCA picture: covariances of random mixtures of features, under secret noise the size of one sample.",
        "thousands, before and after",
        resolution=2.0**-24,
        bound=2.0**36,
        weights=Weights.MIXED,
    )
)
GROUP_POSITIONS = declare(
    Release(
        "group-positions",
        "How levels occur together; and for each that makes a group, its size, centre and spread on two components.",
        "1 per pair of levels, and 6 per level and picture",
        resolution=2.0**-16,
        bound=2.0**44,
        weights=Weights.MIXED,
    )
)
SITE_POSITIONS = declare(
    Release(
        "site-positions",
        "Site-level: a site's size, and its centre and spread on two principal components. None from a small site.",
        "6 per site and picture",
        resolution=2.0**-16,
        bound=2.0**44,
        weights=Weights.MIXED,
    )
)
