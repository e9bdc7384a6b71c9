"""The sums behind the report's pictures of groups."""

from fedomics.boundary.releases import Release, _declare

MIXTURE_COVARIANCE = _declare(
    Release(
        "mixture-covariance",
        "For a PCA picture: covariances of random mixtures of features, under secret noise the size of one sample.",
        resolution=2.0**-24,
        bound=2.0**36,
    )
)
GROUP_POSITIONS = _declare(
    Release(
        "group-positions",
        "For each level that makes a group: its size, and its centre and spread on two principal components.",
        resolution=2.0**-16,
        bound=2.0**44,
    )
)
SITE_POSITIONS = _declare(
    Release(
        "site-positions",
        "Site-level: a site's size, and its centre and spread on two principal components. None from a small site.",
        resolution=2.0**-16,
        bound=2.0**44,
    )
)
