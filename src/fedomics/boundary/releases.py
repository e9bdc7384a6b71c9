"""Every kind of sum that can leave a site. The gate sends nothing that is not declared here."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Release:
    name: str
    reveals: str  # what the total over all sites says, in plain words
    size: str = ""  # how many numbers, in plain words. Coefficients are the shared ones.
    resolution: float = 1.0  # a site rounds its part to multiples of this; a power of two
    exact_resolution: float | None = None  # in its place, when every site consents to exact precision
    bound: float = 2.0**40  # no part may exceed this in size
    uses_expression: bool = True

    def of(self, values: ArrayLike, veto: np.ndarray | None = None) -> "Part":
        return Part(self, np.asarray(values, dtype=np.float64), veto)

    def step(self, exact: bool, sites: int) -> float:
        """The rounding step. It shrinks as sites are added, so that the total is about as blurred as with three."""
        resolution = (exact and self.exact_resolution) or self.resolution
        return resolution / 2 ** max(round(math.log2(sites / 3) / 2), 0)

    def words(self, exact: bool, sites: int) -> int:
        """How many 64-bit words hold the signed total without overflow."""
        return int(math.log2(self.bound * sites / self.step(exact, sites)) + 1) // 64 + 1


class Part(NamedTuple):
    """One site's term of a sum."""

    release: Release
    values: np.ndarray
    veto: np.ndarray | None = None  # where the site sends random bits, so that nobody can open the total


DECLARED: dict[str, Release] = {}


def declare(release: Release) -> Release:
    DECLARED[release.name] = release
    return release


FEATURE_COUNT = declare(
    Release("feature-count", "How many rows the sites' tables have.", "1 per matrix", uses_expression=False)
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
        uses_expression=False,
    )
)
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
    Release("expressed-samples", "For each gene, how many samples reach the filter's cut-off.", "1 per feature")
)
NONZERO_SAMPLES = declare(
    Release("nonzero-samples", "For each gene, whether none, one or several samples have any count.", "1 per feature")
)
SITES_WITH_ZEROS = declare(
    Release("sites-with-zeros", "For each gene, how many sites have a zero count (RLE only).", "1 per feature")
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
BATCH_COUNT = declare(Release("batch-count", "How many batches each site has.", "1 per site", uses_expression=False))
COVERAGE = declare(
    Release(
        "coverage",
        "For each feature, how many sites have values, and how many values each level has.",
        "1 per feature and level",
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
    )
)
ROUGH_DESIGN = declare(
    Release(
        "rough-design",
        "For each feature, roughly how much the samples that have a value say about the shared coefficients.",
        "1 per feature and pair of coefficients",
        resolution=2.0**-6,
    )
)
VETOES = declare(
    Release("vetoes", "For each feature, how many sites keep its sums closed to protect one sample.", "1 per feature")
)
DESIGN_BY_FEATURE = declare(
    Release(
        "design-by-feature",
        "For each feature, sums and products of the covariates over the samples that have a value.",
        "1 per feature and pair of coefficients",
        resolution=2.0**-64,
        bound=2.0**52,
    )
)
NORMAL_EQUATIONS = declare(
    Release(
        "normal-equations",
        "For each feature, its products with the shared covariates and itself, less batch or patient means.",
        "1 per feature and pair of coefficients",
        resolution=2.0**-64,
        bound=2.0**52,
    )
)
LOG_COUNT_EQUATIONS = declare(
    Release(
        "log-count-equations",
        "For each gene, the sum of its log counts and their weighted products with the shared covariates (voom).",
        "1 per feature and pair of coefficients, twice",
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
        "9 per feature, and more if batches span sites",
        resolution=2.0**-5,
    )
)
