"""`kmeans`: clusters of the pooled samples, found in their leading principal components."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fedomics.boundary.releases import CENTROIDS, CLUSTERS_BY_LABEL, CLUSTERS_BY_SITE, GROUP_SIZES
from fedomics.boundary.sites import Sites
from fedomics.errors import StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.methods.history import Matrices, samples_of
from fedomics.methods.learning import clean, lloyd, loadings
from fedomics.methods.learning import components as component_releases
from fedomics.methods.learning.components import Components, find_components
from fedomics.methods.outcome import Outcome
from fedomics.methods.quorum import fewest_values, own_place
from fedomics.methods.together import together
from fedomics.stats.agreement import adjusted_rand_index, cells_to_hide, pairs_within, rand_index_from_pairs
from fedomics.stats.arrays import Floats, Ints
from fedomics.study.formula import Formula
from fedomics.study.learning import KMeans
from fedomics.study.schema import Study

RELEASES = (
    *(*component_releases.RELEASES, *loadings.RELEASES, *lloyd.RELEASES, *clean.RELEASES),
    *(CENTROIDS, CLUSTERS_BY_LABEL, CLUSTERS_BY_SITE),
)

_SCORES = ["inertia", "silhouette", "calinski_harabasz"]


class _Clustered(NamedTuple):
    found: Components
    trials: list[lloyd.Clustering]  # one for each k
    chosen: lloyd.Clustering


def run(step: KMeans, study: Study, matrices: Matrices, sites: Sites) -> Outcome:
    """scikit-learn: KMeans, after PCA. Starts are random, outliers weigh less, and clusters under a group rank last.

    Releases those of `pca`, which with the same keys open nothing new; each trial cluster's size and blurred sum of
    scores; the blurred centroids; and the clusters' counts by label and by site.
    """
    least, formula = fewest_values(sites), study.formulas[step.model]

    def cluster(layers: dict[str, Cohort], samples: int, is_clean: bool, sites: Sites) -> _Clustered:
        found = loadings.sharpened(find_components(step, layers, samples, study.seed, sites), sites)
        if (most := max(samples // least, 2)) < step.k[-1]:
            raise StudyError(f"{samples} samples make at most {most} clusters of {least}. Lower k.")
        sites.phase("clustering")
        trials = lloyd.cluster(found, step.k, step.starts, study.seed, sites)
        return _Clustered(found, trials, max(trials, key=lambda trial: (trial.smallest >= least, trial.silhouette)))

    results = clean.as_asked_and_clean(cluster, formula, step.label, study, matrices, sites)
    found, trials, chosen = results[""]
    assigned = {suffix: result.chosen.assign(result.found.scores) for suffix, result in results.items()}
    names = pd.RangeIndex(1, len(chosen.centres) + 1, name="cluster")

    sites.phase("centroids")
    tasks: list[Callable[[Sites], Any]] = [partial(_centroids, found, assigned[""], len(names))]
    if step.label:
        tasks.append(partial(_compare, step.label, formula, samples_of(matrices), assigned, names, step.k[-1]))
    (sizes, centroids), *comparisons = together(sites, tasks)
    outcome = found.describe(step)
    outcome.figures |= {"k": len(names), "silhouette": chosen.silhouette}
    choice = sites.once(lambda: _choice(found.profiles.samples, trials))
    outcome.shared |= {
        "centroids": pd.DataFrame(centroids.T, found.profiles.features, [f"cluster{name}" for name in names]),
        "sizes": pd.DataFrame({"samples": sizes}, names).astype("Int64"),
        "choice": pd.DataFrame(choice, pd.Index(step.k, name="k"), _SCORES),
    }
    columns = {f"cluster{suffix}": clusters for suffix, clusters in assigned.items()}
    if len(trials) > 1:
        columns |= {f"k{len(trial.centres)}": trial.assign(found.scores) for trial in trials}
    outcome.own["clusters"] = pd.DataFrame(columns, samples_of(matrices).index.rename("sample")) + 1
    if np.isnan(centroids).any():
        outcome.notices.append(f"a cluster has under {least} samples, so its centroid and size are hidden. Lower k.")
    for comparison in comparisons:
        outcome.shared |= comparison.shared
        outcome.figures |= comparison.figures
    outcome.notices += clean.leak_notices(step.label, study, matrices)
    return outcome


def _choice(samples: int, trials: list[lloyd.Clustering]) -> Floats:
    ks, inertia, total, silhouettes = np.array([(len(t.centres), t.inertia, t.total, t.silhouette) for t in trials]).T
    between = np.maximum(total - inertia, 0) / (ks - 1)
    return np.column_stack([inertia, silhouettes, between * (samples - ks) / np.maximum(inertia, 1e-9)])


def _centroids(found: Components, assigned: Ints, k: int, sites: Sites) -> tuple[Floats, Floats]:
    """The sizes, and the mean profiles on the scale that came in.

    A cluster often equals a level but for one sample, and a correction has opened that level's mean. So each sum
    carries noise as large as this site's largest profile.
    """
    members, standard, profiles = np.eye(k)[assigned].T, found.standard, found.profiles
    own = members @ standard
    if not sites.exact:
        largest = np.einsum("sg,sg->s", standard, standard).max(initial=0) / standard.shape[1]
        for row, chosen in zip(own, members, strict=True):
            row += np.sqrt(2 * largest) * found.secret.normal(row.shape, "centroid", np.flatnonzero(chosen).tolist())

    def means(sizes: Floats, sums: Floats) -> tuple[Floats, Floats]:
        sums = sums - sums.mean(axis=0)  # without noise, they add up to zero
        known = np.where(sizes < fewest_values(sites), np.nan, sizes)
        hidden = cells_to_hide(sizes[None], fewest_values(sites))[0]
        return np.where(hidden, np.nan, sizes), sums / known[:, None] * found.units + profiles.means

    return sites.sum_then(means, GROUP_SIZES.of(members.sum(axis=1)), CENTROIDS.of(own))


def _compare(
    label: str,
    formula: Formula,
    samples: pd.DataFrame,
    assigned: dict[str, Ints],
    clusters: pd.Index,
    most: int,
    sites: Sites,
) -> Outcome:
    """The adjusted Rand indices, and the tables of clusters against the label and against site."""
    least, levels, k = fewest_values(sites), list(formula.variables[label]), len(clusters)
    by_level = np.eye(len(levels))[formula.codes(label, samples)]
    tables = [np.eye(most)[own].T @ by_level for own in assigned.values()]

    here = tables[0][:k].sum(axis=1)
    hidden = cells_to_hide(here[None], least)[0]  # not even the hub learns these
    mine = own_place(sites).astype(float)
    by_site = np.stack([np.outer(here * ~hidden, mine), np.outer(hidden, mine)])
    pairs = [pairs_within(here), pairs_within(here.sum(keepdims=True))]

    def judge(by_site: Floats, pairs: Floats, *tables: Floats) -> tuple[Floats, Floats, list[float]]:
        table = tables[0][:k]
        return (
            np.where(cells_to_hide(table, least), np.nan, table),
            np.where(cells_to_hide(by_site[0], least, by_site[1] > 0), np.nan, by_site[0]),
            [rand_index_from_pairs(pairs[0], pairs[1], table.sum(axis=1)), *map(adjusted_rand_index, tables)],
        )

    parts = CLUSTERS_BY_SITE.of(by_site), CLUSTERS_BY_SITE.of(pairs), *map(CLUSTERS_BY_LABEL.of, tables)
    with_label, with_site, indices = sites.sum_then(judge, *parts)
    outcome = Outcome()
    outcome.shared["by-label"] = pd.DataFrame(with_label, clusters, levels).astype("Int64")
    outcome.shared["by-site"] = pd.DataFrame(with_site, clusters, list(sites.names)).astype("Int64")
    outcome.figures |= {f"ari{suffix}": index for suffix, index in zip(["_site", *assigned], indices, strict=True)}
    return outcome
