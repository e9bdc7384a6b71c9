"""The sums behind limma, voom and the batch corrections."""

from fedomics.boundary.releases.release import Release, declare

BATCH_COUNT = declare(Release("batch-count", "How many batches each site has.", "1 per site", uses_expression=False))
GAPS = declare(Release("gaps", "How many sites have any missing value.", "1", uses_expression=False))
COVERAGE = declare(
    Release(
        "coverage",
        "For each feature, how many sites have values, and how many values each level has.",
        "1 per feature and level",
        bound=2.0**20,
    )
)
BATCH_PRESENCE = declare(
    Release(
        "batch-presence",
        "For each feature, whether each single batch has no values, a few, or at least five (limma's centring).",
        "1 per feature and 26 batches",
        bound=2.0**52,
    )
)
BATCH_FAULTS = declare(
    Release(
        "batch-faults",
        "For each feature, how many batches have few values, a single one, or only equal ones.",
        "2 per feature",
        bound=2.0**20,
    )
)
ROUGH_DESIGN = declare(
    Release(
        "rough-design",
        "For each feature, roughly how much the samples that have a value say about the shared coefficients.",
        "1 per feature and pair of coefficients",
        resolution=2.0**-6,
        bound=2.0**20,
    )
)
VETOES = declare(
    Release(
        "vetoes",
        "For each feature, how many sites keep its sums closed to protect one sample.",
        "1 per feature",
        bound=1.0,
    )
)
DESIGN_BY_FEATURE = declare(
    Release(
        "design-by-feature",
        "For each feature, sums and products of the covariates over the samples that have a value.",
        "1 per feature and coefficient, or pair of them where few values are left",
        resolution=2.0**-64,
        bound=2.0**52,
    )
)
DESIGN_SHARES = declare(
    Release(
        "design-shares",
        "For each feature, the share of the covariates' products that comes from the samples that have a value.",
        "1 per feature and pair of coefficients; just 1 per pair if no value is missing",
        resolution=2.0**-52,
        bound=2.0,
    )
)
NORMAL_EQUATIONS = declare(
    Release(
        "normal-equations",
        "For each feature, its products with the shared covariates and itself, less batch or patient means.",
        "1 per feature and coefficient",
        resolution=2.0**-64,
        bound=2.0**52,
    )
)
LOG_COUNT_EQUATIONS = declare(
    Release(
        "log-count-equations",
        "For each gene, the sum of its log counts and their weighted products with the shared covariates (voom).",
        "1 per feature and pair of coefficients",
        resolution=2.0**-18,
        exact_resolution=2.0**-50,
        bound=2.0**34,
    )
)
FEATURE_SUMS = declare(
    Release(
        "feature-sums", "For each feature, the sum of its values.", "1 per feature", resolution=2.0**-30, bound=2.0**30
    )
)
CENTRES = declare(
    Release(
        "centres",
        "For each feature, a weighted mean of the batch means. Where limma's centring needs it, one batch's mean.",
        "1 per feature",
        resolution=2.0**-64,
        bound=2.0**52,
    )
)
BATCH_SPREADS = declare(
    Release(
        "batch-spreads",
        "For each feature, how its values and residuals spread in each batch, if batches span sites (ComBat).",
        "3 per feature and batch",
        resolution=2.0**-64,
        bound=2.0**52,
    )
)
VARIANCE_PARTS = declare(
    Release(
        "variance-parts",
        "For each feature, roughly how far batch means, kept terms and residuals spread.",
        "4 per feature, and 7 for ComBat",
        resolution=2.0**-5,
    )
)
