"""`pca`: principal components of the pooled samples."""

import numpy as np
import pandas as pd

from fedomics.boundary.releases import GROUP_POSITIONS, PROJECTED_COVARIANCE
from fedomics.boundary.sites import Sites
from fedomics.methods.history import Matrices, cohorts_of, samples_of
from fedomics.methods.learning import components as component_releases
from fedomics.methods.learning import loadings as loading_releases
from fedomics.methods.learning.components import Components, find_components
from fedomics.methods.learning.covariance import Axes
from fedomics.methods.learning.loadings import blur_for_publication, open_loadings
from fedomics.methods.learning.profiles import admit_groups
from fedomics.methods.learning.search import orthonormal
from fedomics.methods.outcome import Outcome
from fedomics.methods.positions import count_levels, place_groups
from fedomics.stats.arrays import Floats
from fedomics.stats.products import project
from fedomics.study.formula import variables_in
from fedomics.study.learning import Pca
from fedomics.study.schema import Study

RELEASES = (*component_releases.RELEASES, *loading_releases.RELEASES, GROUP_POSITIONS)


def run(step: Pca, study: Study, matrices: Matrices, sites: Sites) -> Outcome:
    """R: prcomp(scale. = TRUE). Unless precision is exact, outliers weigh less and some loadings carry noise.

    Releases each feature's mean and deviation, a few blurred steps towards the loadings, the loadings themselves, and
    where each level lies on the first two components. Scores stay at the sites.
    """
    samples = samples_of(matrices)
    count = admit_groups(study.formulas[step.model], samples, sites)
    found = find_components(step, cohorts_of(matrices), count, study.seed, sites, exact_steps=16)
    profiles = found.profiles

    sites.phase("loadings")
    loadings, fidelity, scores = _loadings_and_scores(found, *_explained(found, study, matrices), sites)
    variances, shares = _variances(found, scores, sites)

    order = np.argsort(-variances, kind="stable")
    names = pd.Index([f"PC{number + 1}" for number in range(len(order))])
    table = {"variance": variances[order], "explained": shares[order], "cumulative": np.cumsum(shares[order])}
    outcome = found.describe(step)
    outcome.shared |= {
        "loadings": pd.DataFrame(loadings[order].T, profiles.features, names),
        "variance": pd.DataFrame(table | {"fidelity": fidelity[order]}, names.rename("component")),
        "scaling": pd.DataFrame({"centre": profiles.means, "scale": found.units}, profiles.features),
    }
    outcome.own["scores"] = pd.DataFrame(scores[:, order], samples.index.rename("sample"), names)
    outcome.figures["explained"] = float(table["cumulative"][-1])
    if len(order) > 1 and (levels := count_levels(study, samples, sites)):
        plane = {"scores": scores[:, order[:2]]}
        outcome.shared["groups"] = place_groups(plane, levels, samples, sites, by_site=False)
    if len(noisy := names[fidelity[order] < 1]):
        outcome.notices.append(
            f"the loadings of {', '.join(noisy)} carry noise, because they would resemble single samples. "
            "See `fidelity` in variance.tsv. Scores are hardly affected."
        )
    return outcome


def _loadings_and_scores(found: Components, design: Floats, effects: Floats, sites: Sites) -> tuple[Floats, ...]:
    """The loadings to publish, their fidelity, and own samples' scores."""
    opened, fidelity = open_loadings(found, design, effects, sites)
    loadings = sites.once(lambda: orthonormal(opened))
    scores = project(found.standard, loadings)
    if not found.axes:  # with many features, noise points where no sample lies, and so shortens the scores
        return loadings, fidelity, scores / fidelity
    blurred, fidelity = blur_for_publication(found, Axes(loadings, fidelity), design, effects, sites)
    loadings = sites.once(lambda: orthonormal(blurred))
    return loadings, fidelity, scores * sites.once(lambda: np.sign(np.sum(loadings * blurred, axis=1)))


def _variances(found: Components, scores: Floats, sites: Sites) -> tuple[Floats, Floats]:
    """Each component's variance, and its share of all."""
    samples = found.profiles.samples
    total = sites.once(lambda: float(np.sum((found.profiles.deviations / found.units) ** 2)))
    squares = np.column_stack([scores**2, np.einsum("sg,sg->s", found.standard, found.standard)]) / total
    return sites.sum_then(
        lambda sums, weight: (sums[:-1] * total / weight, sums[:-1] / sums[-1]),
        PROJECTED_COVARIANCE.of(found.weights**2 @ squares / (samples - 1)),
        PROJECTED_COVARIANCE.of(np.sum(found.weights**2) / samples),
    )


def _explained(found: Components, study: Study, matrices: Matrices) -> tuple[Floats, Floats]:
    """A design and its effects: what the corrections kept, and this site's mean in each cell of the other factors."""
    samples, profiles = samples_of(matrices), found.profiles
    columns, rows, kept = [np.empty((len(samples), 0))], [np.empty((0, len(found.units)))], set()
    for index, (name, history) in enumerate(matrices.items()):
        if history.kept:
            own = profiles.matrix == index
            places = history.cohort.features.get_indexer(profiles.plain_ids(name, own))
            columns.append(history.kept.columns)
            rows.append(np.zeros((len(history.kept.effects), len(own))))
            rows[-1][:, own] = history.kept.effects[:, places] / found.units[own]
            kept |= variables_in(history.corrections[-1].keep, study.variables)
    design, effects = np.hstack(columns), np.vstack(rows)

    factors = [name for name in samples if isinstance(study.variables.get(name), tuple) and name not in kept]
    cells = samples.groupby(factors).ngroup().to_numpy(int) if factors else np.zeros(len(samples), int)
    members = np.eye(cells.max(initial=0) + 1)[cells]
    members = members[:, members.sum(axis=0) > 1]  # alone in a cell, all of a profile is its own
    averaging = (members / members.sum(axis=0)).T
    return np.hstack([design, members]), np.vstack([effects, averaging @ found.standard - averaging @ design @ effects])
