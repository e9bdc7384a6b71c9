"""Telling a matrix's samples from the columns that describe its features, where no sheet names them."""

import re

import numpy as np
import pandas as pd

from fedomics.errors import some
from fedomics.inputs.cells import as_text
from fedomics.inputs.cohort import Cohort
from fedomics.stats.arrays import Bools, Floats

_ANNOTATION = re.compile(
    r"chr|chromosome|start|end|strand|(gene_?)?length|width|entrez_?(gene_?)?(id)?|description", re.IGNORECASE
)
# Words that could also be in a sample's name, so they are only ever a reason to ask.
_STATISTIC = re.compile(
    r"(?<![a-z])((base|row)?(mean|median|sum|total)s?|average|avg|aveexpr|variance|st?dev|log2?(fc|cpm|foldchange)"
    r"|[pq].?val(ue)?|padj|fdr|score|peptides|psms?|coverage|length|kda|mol.*weight|mass|m/z|retention|entrez\w*"
    r"|gc.?(content|percent))(?![a-z])",
    re.IGNORECASE,
)
_GLIMPSE, _FEWEST_FEATURES = 1000, 100
_ALIKE, _UNLIKE = 0.7, 0.5  # rank correlations with the median profile


def sample_names(table: pd.DataFrame) -> list[str]:
    return [str(name) for name, cells in table.items() if looks_like_a_sample(str(name), cells)]


def looks_like_a_sample(name: str, cells: pd.Series) -> bool:
    if _ANNOTATION.fullmatch(name):
        return False
    if cells.dtype.kind in "iuf":
        return bool(cells.count())
    numbers = as_text(cells.dropna().head(100)).str.fullmatch(r"[-+0-9.,eE]+")
    return bool(numbers.sum() > len(numbers) / 2)


def is_words(cells: pd.Series) -> bool:
    return not as_text(cells).str.fullmatch(r"[-+0-9.,eE]*\d").any()


def doubts(cohort: Cohort, logged: bool) -> str | None:
    """Why some of the columns that were taken for samples may be none."""
    names = cohort.samples.index
    named = np.array([bool(_STATISTIC.search(name)) for name in names])
    odd = _stand_apart(cohort.values, logged) | (named & (2 * named.sum() < len(names)))
    if not odd.any():
        return None
    return (
        f"{some(names[odd], 10)} may describe the features: by its name or its values, it is unlike the samples. "
        "List it under `exclude` in site.toml or, if it is a sample, add a sample sheet that lists all the samples."
    )


def _stand_apart(values: Floats, logged: bool) -> Bools:
    """The samples of one assay agree on which features are high. Logs also agree on how high."""
    glimpse = pd.DataFrame(values[:, :: values.shape[1] // _GLIMPSE + 1].T)
    if len(glimpse) < _FEWEST_FEATURES or len(values) < 3:
        return np.zeros(len(values), bool)
    profile = glimpse.median(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        likeness = glimpse.rank().corrwith(profile.rank()).fillna(0)
    likeness[~(glimpse.abs() > 0).any()] = np.nan  # an empty sample has a message of its own
    if likeness.median() < _ALIKE:  # ratios, or values that were centred
        return np.zeros(len(values), bool)
    levels, spread = glimpse.median(), profile.quantile(0.95) - profile.quantile(0.05)
    return ((likeness < _UNLIKE) | (logged & ((levels - levels.median()).abs() > spread))).to_numpy()
