"""The sums that open every run: which features the sites share, and what the policies need to know."""

from fedomics.boundary.releases.release import Release, declare

FEATURE_COUNT = declare(
    Release(
        "feature-count",
        "How many rows the sites' tables have, and letters their ids.",
        "2 per matrix",
        uses_expression=False,
    )
)
FEATURE_DIGEST = declare(
    Release(
        "feature-digest",
        "The bits of a hash of each site's list of feature ids, which show whether all lists are the same.",
        "128 per matrix",
        bound=1,
        uses_expression=False,
    )
)
FEATURE_SKETCH = declare(
    Release(
        "feature-sketch",
        "For a hash of each feature id: how many sites list it, its length and its average row number.",
        "about 10 to 20 per feature",
        uses_expression=False,
    )
)
FEATURE_IDS = declare(
    Release(
        "feature-ids",
        "The ids of the features that every site lists or, for intensities, that three sites measured.",
        "1 per 4 letters of each id",
        uses_expression=False,
    )
)
FEATURE_OVERLAP = declare(
    Release(
        "feature-overlap",
        "For each site by name: how many features it lists, how many of them are used, and which kind of id it has.",
        "3 per site",
        uses_expression=False,
    )
)
SCALE_BANDS = declare(
    Release("scale-bands", "How many sites have their typical intensity, and its spread, in each band 19% wide.", "128")
)
GROUP_SIZES = declare(
    Release(
        "group-sizes",
        "The number of samples in all, and in each level or combination.",
        "1 per level",
        uses_expression=False,
    )
)
DESIGN_PRODUCTS = declare(
    Release(
        "design-products",
        "Sums of products of the covariates, after site and patient means are removed, and the number of such means.",
        "1 per pair of coefficients",
        resolution=2.0**-120,
        bound=2.0**120,
        uses_expression=False,
    )
)
LIBRARY_PRODUCTS = declare(
    Release(
        "library-products",
        "Sums of products of the covariates and log library sizes, from which a site can tell if a sample stands out.",
        "about 9 per pair of coefficients",
        resolution=2.0**-24,
        bound=2.0**50,
        uses_expression=False,  # library sizes are taken as known
    )
)
LEVERAGE_GAINS = declare(
    Release(
        "leverage-gains",
        "How much less is known about the coefficients without one site's covariates, summed over the sites.",
        "up to about 9 per pair of coefficients",
        resolution=2.0**-24,
        bound=2.0**28,
        uses_expression=False,
    )
)
LEVERAGE_HISTOGRAM = declare(
    Release(
        "leverage-histogram",
        "For each size, how many sites have a group in the design that is effectively no larger.",
        "1 per sample in the study",
        bound=1,
        uses_expression=False,
    )
)
