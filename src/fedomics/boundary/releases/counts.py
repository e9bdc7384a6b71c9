"""The sums behind filtering and normalising counts, and behind edgeR."""

from dataclasses import replace

from fedomics.boundary.releases.release import MOST_SAMPLES, Release, declare

LIBRARY_HISTOGRAM = declare(
    Release(
        "library-histogram",
        "How many samples have a library size in each of some narrowing ranges, and so the median library size.",
        "up to 16,384, in up to 5 rounds",
        bound=2.0**52,
    )
)
LIBRARY_SUMS = declare(
    Release(
        "library-sums",
        "Sums of the normalised library sizes, their logs and their inverses, and of the log normalisation factors.",
        "4",
        resolution=2.0**-60,
        bound=2.0**60,
    )
)
EXPRESSED_SAMPLES = declare(
    Release(
        "expressed-samples",
        "For each gene, how many samples reach the filter's cut-off.",
        "1 per feature",
        bound=MOST_SAMPLES,
    )
)
NONZERO_SAMPLES = declare(
    Release(
        "nonzero-samples",
        "For each gene, whether none, one or several samples have any count.",
        "1 per feature",
        bound=2,
    )
)
SITES_WITH_ZEROS = declare(
    Release("sites-with-zeros", "For each gene, how many sites have a zero count (RLE only).", "1 per feature", bound=1)
)
GENE_TOTALS = declare(
    Release(
        "gene-totals",
        "For each gene that enough samples express, its total count.",
        "1 per feature",
        resolution=2.0**-16,
    )
)
MEAN_PROFILE = declare(
    Release(
        "mean-profile",
        "For each gene, its mean share of a library (TMM) or its mean log count (RLE), in standard errors.",
        "1 per feature",
        resolution=2.0**-7,
        exact_resolution=2.0**-56,
        bound=2.0**36,
    )
)
SCORES = declare(
    Release(
        "scores",
        "For each gene, the slope of the log-likelihood in the shared coefficients, in standard deviations.",
        "1 per feature and coefficient, at each step of a fit",
        resolution=2.0**-7,
        exact_resolution=2.0**-24,
        bound=2.0**28,
        informative=2.0**14,
    )
)
ROUGH_SCORES = declare(
    replace(
        SCORES,
        name="rough-scores",
        reveals="For each gene, its scores, roughly, at four dispersions (edger-lrt).",
        resolution=2.0**-5,
    )
)
OBSERVED_INFORMATION = declare(
    Release(
        "observed-information",
        "For each gene, the curvature of the log-likelihood in the shared coefficients, relative to its last value.",
        "1 per feature and pair of coefficients, at each step of a fit",
        resolution=2.0**-7,
        exact_resolution=2.0**-18,
        bound=2.0**28,
        informative=2.0**14,
    )
)
ROUGH_LIKELIHOODS = declare(
    Release(
        "rough-likelihoods",
        "For each gene, roughly how the log-likelihood changes between five dispersions.",
        "4 per feature",
        resolution=2.0**-1,
    )
)
LOG_LIKELIHOODS = declare(
    Release(
        "log-likelihoods",
        "For each gene, how the log-likelihood changes between 21 dispersions: roughly, except near its own.",
        "20 per feature",
        resolution=2.0**-8,
        exact_resolution=2.0**-36,
    )
)
FISHER_INFORMATION = declare(
    Release(
        "fisher-information",
        "For each gene at several dispersions, the expected curvature, which depends on fitted values alone.",
        "1 per feature and pair of coefficients, at each dispersion",
        resolution=2.0**-13,
        exact_resolution=2.0**-32,
        bound=2.0**28,
        informative=2.0**13,
    )
)
GRID_INFORMATION = declare(
    replace(
        FISHER_INFORMATION,
        name="grid-information",
        reveals="For each gene, the expected curvature at 21 dispersions: roughly, except near its own (edger-lrt).",
        resolution=2.0**-8,
    )
)
DEVIANCES = declare(
    Release(
        "deviances",
        "For each gene, the deviance of a fit, or the difference between those of two fits.",
        "1 per feature and test",
        resolution=2.0**-13,
        exact_resolution=2.0**-36,
    )
)
ROUGH_DEVIANCES = declare(
    replace(
        DEVIANCES,
        name="rough-deviances",
        reveals="For each gene, roughly its deviance (edger-lrt).",
        resolution=2.0**-4,
    )
)
RESIDUAL_DF = declare(
    Release(
        "residual-df",
        "For each gene, the degrees of freedom left once groups with no counts are set aside.",
        "1 per feature",
        bound=MOST_SAMPLES,
    )
)
COMMON_LIKELIHOOD = declare(
    Release(
        "common-likelihood",
        "How the log-likelihood of the most abundant genes, all added up, changes with their dispersion.",
        "about 10",
        resolution=2.0**-20,
        exact_resolution=2.0**-36,
        bound=2.0**50,
    )
)
ROUGH_ADJUSTED_DEVIANCES = declare(
    Release(
        "rough-adjusted-deviances",
        "For each gene, roughly its deviance and degrees of freedom, adjusted for small counts (edger-ql).",
        "up to 4 per feature",
        resolution=2.0**-7,
        exact_resolution=2.0**-36,
    )
)
ADJUSTED_DEVIANCES = declare(
    Release(
        "adjusted-deviances",
        "For each gene, its deviance and degrees of freedom, adjusted for small counts (edger-ql).",
        "2 per feature",
        resolution=2.0**-13,
        exact_resolution=2.0**-36,
    )
)
OFFSET_KINDS = declare(
    Release("offset-kinds", "How many sites have gene lengths, and how many have offsets.", "2", uses_expression=False)
)
OFFSET_MEANS = declare(
    Release(
        "offset-means",
        "For each gene, the mean of its log lengths or offsets over all samples, and of their exponentials.",
        "2 per feature",
        resolution=2.0**-14,
        exact_resolution=2.0**-40,
        bound=2.0**46,
    )
)
