"""Average log CPM. R: aveLogCPM."""

from dataclasses import replace

import numpy as np

from fedomics.boundary.sites import Sites
from fedomics.methods.design import Design
from fedomics.methods.edger.glm import Model, fit_together
from fedomics.methods.edger.normalization import Libraries
from fedomics.stats.arrays import Floats

DEFAULT_DISPERSION = 0.05  # what edgeR assumes until it has an estimate

_PRIOR_COUNT = 2.0


def average_log_cpm(model: Model, libraries: Libraries, dispersion: float, sites: Sites) -> Floats:
    """Fit one mean to each gene's counts, with a prior count added to them and twice to the libraries."""
    plain = replace(model, offsets=np.log(libraries.relative), gene_offsets=None)  # edgeR ignores offsets here
    one_mean = replace(plain, design=Design.intercept_only(model.design)).with_prior_count(_PRIOR_COUNT)
    genes = np.arange(len(model.means))
    (level,) = fit_together([one_mean.start(genes, np.full(len(genes), dispersion))], sites)
    library = libraries.mean_effective_size + 2 * _PRIOR_COUNT
    return sites.once(lambda: (level[0] + np.log(1e6 / library)) / np.log(2))
