"""The sums that `pca`, `kmeans` and `random-forest` release. Those marked "Site-level" describe a single site."""

from fedomics.boundary.releases.release import Release, Weights, declare

FEATURE_MOMENTS = declare(
    Release(
        "feature-moments",
        "For each feature that enough samples have, the sum of its values and of their squares.",
        "2 per feature",
        resolution=2.0**-44,
        bound=2.0**60,
    )
)
DISTANCE_HISTOGRAM = declare(
    Release("distance-histogram", "How many samples lie at each rough distance from the mean profile.", "82")
)
PROJECTED_COVARIANCE = declare(
    Release(
        "projected-covariance",
        "Covariances along a few directions, as shares of all variance, and how evenly the samples add to them.",
        "1 per pair of directions, in up to 8 steps",
        resolution=2.0**-48,
        bound=2.0**10,
        weights=Weights.MIXED,
    )
)
BLURRED_COMPONENTS = declare(
    Release(
        "blurred-components",
        "Steps towards the loadings: weighted sums of all profiles, under secret noise of three times their variance.",
        "1 per feature and component, in up to 7 steps",
        resolution=2.0**-6,
        exact_resolution=2.0**-40,
        bound=2.0**15,
        weights=Weights.SECRET,
    )
)
LIKENESS_COUNTS = declare(
    Release(
        "likeness-counts",
        "How many samples resemble each component or pair of them, and how many sites ask for each amount of noise.",
        "about 40 per component, up to 11 times",
    )
)
LOADINGS = declare(
    Release(
        "loadings",
        "The loadings: weighted sums of all profiles, under as much noise as keeps them unlike any one sample.",
        "1 per feature and component, up to 6 times",
        resolution=2.0**-12,
        exact_resolution=2.0**-40,
        bound=2.0**15,
        weights=Weights.SECRET,
    )
)
CLUSTER_SUMS = declare(
    Release(
        "cluster-sums",
        "For each trial cluster, its size, and the sum of its scores under secret noise as large as any one sample's.",
        "1 per start, cluster and component, at each step",
        resolution=2.0**-16,
        exact_resolution=2.0**-32,
        bound=2.0**26,
        weights=Weights.MIXED,
    )
)
CLUSTER_FIT = declare(
    Release(
        "cluster-fit",
        "For each trial clustering, the sums of squared distances to the centres and of silhouettes.",
        "4 per start",
        resolution=2.0**-7,
        exact_resolution=2.0**-28,
        bound=2.0**30,
        weights=Weights.MIXED,
    )
)
CENTROIDS = declare(
    Release(
        "centroids",
        "For each final cluster, the sum of its profiles, under secret noise as large as any one sample's profile.",
        "1 per feature and cluster",
        resolution=2.0**-8,
        exact_resolution=2.0**-30,
        bound=2.0**28,
        weights=Weights.SECRET,
    )
)
CLUSTERS_BY_LABEL = declare(
    Release("clusters-by-label", "How many samples of each level are in each cluster.", "1 per cluster and level")
)
CLUSTERS_BY_SITE = declare(
    Release(
        "clusters-by-site",
        "Site-level: how many of a site's samples are in each cluster, without the small counts.",
        "1 per cluster and site",
    )
)
FOLD_SIZES = declare(
    Release(
        "fold-sizes",
        "How many samples of each class each fold holds out and each tree draws. Site-level, if a site is left out.",
        "1 per class and fold or tree",
        uses_expression=False,
    )
)
NODE_COUNTS = declare(
    Release(
        "node-counts",
        "For each node of a tree and some features, how many samples of each class are in four bins or missing.",
        "1 per node, class and feature tried",
        bound=2.0**52,
        weights=Weights.MIXED,
    )
)
NODE_COUNTS_WITHOUT_SITE = declare(
    Release(
        "node-counts-without-site",
        "Site-level: node counts over all sites but one. With the others, they outline that site's values by class.",
        "1 per node, class and feature tried",
        bound=2.0**52,
        weights=Weights.MIXED,
    )
)
PREDICTION_COUNTS = declare(
    Release(
        "prediction-counts",
        "How many held-out samples of each class were given each class, and each rough probability.",
        "about 256 per pair of classes",
        weights=Weights.MIXED,
    )
)
SITE_METRICS = declare(
    Release(
        "site-metrics",
        "Site-level: the MCC, F1, balanced accuracy and AUC at a site, of the forest that was grown without it.",
        "4 per site and forest",
        resolution=2.0**-12,
        weights=Weights.MIXED,
    )
)
