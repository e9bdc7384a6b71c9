"""Each sample's scores on the leading principal components, found without opening any sharp profile.

The hub keeps a growing set of directions, and takes the best combinations of them. Every new
direction is opened under noise of three times its variance. Noise mostly points where no sample lies, so the next
product with the samples sheds it.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fedomics.boundary.releases import BLURRED_COMPONENTS, DISTANCE_HISTOGRAM, PROJECTED_COVARIANCE
from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods.learning import profiles as profile_releases
from fedomics.methods.learning.covariance import FEW_FEATURES, Axes, find_axes
from fedomics.methods.learning.profiles import MISSING, Profiles, survey
from fedomics.methods.learning.search import Combinations, Search, WideSearch
from fedomics.methods.outcome import Outcome
from fedomics.methods.quorum import fewest_values
from fedomics.methods.secret import Secret
from fedomics.stats.arrays import Floats
from fedomics.stats.products import mix, project
from fedomics.stats.threads import in_blocks
from fedomics.study.learning import OnComponents

RELEASES = (*profile_releases.RELEASES, DISTANCE_HISTOGRAM, PROJECTED_COVARIANCE, BLURRED_COMPONENTS)
BLUR = 3.0  # variance of the noise over that of the signal

_SPARE = 4  # components beyond those wanted, which speed convergence
_STEPS, _STEPS_AFTER_REWEIGHTING, _MOST_STEPS = 5, 3, 7
_WIDE = 50  # features per sample
_SAMPLES_PER_COMPONENT = 3
_DISTANCE_BINS = 2.0 ** np.arange(-40, 1, 0.5)  # squared, as shares of all variance


@dataclass(frozen=True)
class Components:
    profiles: Profiles
    units: Floats  # of each feature
    standard: Floats  # [own samples, features]: centred, and in those units
    weights: Floats  # of own samples; under 1 for outliers
    wanted: int
    scores: Floats  # [own samples, components], with some beyond those wanted
    variances: Floats  # sums of the squared, weighted scores over all sites
    lengths: Floats  # roughly, the squared lengths of `combine`'s totals
    secret: Secret
    restarted: bool = False  # with new weights
    axes: Axes | None = None  # where the whole covariance was opened

    def combine(self) -> Floats:
        """[components, features]: this site's term of each loading, whose total has a variance near 1."""
        return _combine(self.standard, self.weights, self.scores, self.variances, self.lengths)

    def describe(self, step: OnComponents) -> Outcome:
        profiles, found = self.profiles, self.wanted
        incomplete = int(np.sum(profiles.reasons == MISSING))
        outcome = profiles.describe()
        outcome.figures |= {"features_with_missing_values": incomplete, "components": found}
        if incomplete:
            outcome.notices.append(f"features left out for missing values: {incomplete:,}.")
        if self.restarted:
            outcome.notices.append("some samples were weighted down, because a component rested on too few.")
        if found < step.components and "components" in step.model_fields_set:
            outcome.notices.append(f"there are enough samples and features for only {found} components.")
        return outcome


def find_components(
    step: OnComponents, layers: dict[str, Cohort], samples: int, seed: int, sites: Sites, exact_steps: int = _MOST_STEPS
) -> Components:
    """`samples` counts those of all sites."""
    sites.phase("centring and scaling")
    profiles = survey(layers, samples, 1.0 if step.missing == "omit" else 0.5, sites)
    units, total = sites.once(lambda: _units(profiles, step.scale))
    standard = _standardize(profiles, units)
    most = samples - 1 if sites.exact else max(samples // _SAMPLES_PER_COMPONENT, 1)
    wanted, group = min(step.components, most), fewest_values(sites)
    secret = Secret(standard, wanted, seed)

    sites.phase("components")
    weights, longest = (np.ones(len(standard)), 0.0) if sites.exact else _first_weights(standard, total, group, sites)
    found = partial(Components, profiles, units, standard, secret=secret)
    if len(units) <= FEW_FEATURES:
        sites.ask_consent(f"a search for components among {FEW_FEATURES} features or fewer")
        axes, shares = find_axes(standard / np.sqrt(total), weights, longest, wanted + _SPARE, secret, sites)
        scores, variances = standard @ axes.vectors.T, shares * total
        return found(weights, min(wanted, len(shares)), scores, variances, lengths=variances, axes=axes)

    kind = WideSearch if len(units) >= _WIDE * samples and not sites.exact else Search
    search = kind(samples, len(units), wanted + _SPARE, total, group, 0 if sites.exact else BLUR)
    probed = project(standard, sites.once(lambda: search.start(seed)))
    along, restarted, done, last = probed, False, 0, exact_steps if sites.exact else _STEPS
    while True:
        # The hub finds the best combinations of the directions so far.
        weighted = along * (weights**2 / total)[:, None]
        products = (PROJECTED_COVARIANCE.of(part.T @ weighted) for part in (along, probed))
        best, asked = (Combinations(*answer) for answer in sites.sum_then(search.best, *products))
        scores = along @ best.rotation
        if done == last:
            wanted = min(wanted, len(best.variances))
            return found(weights, wanted, scores, best.variances, best.lengths, restarted=restarted)

        # Multiply them by the covariance, under noise, for new directions.
        done += 1
        own = _combine(standard, weights, along @ asked.rotation, asked.variances, asked.lengths)
        if not sites.exact:
            own = secret.blur(own, BLUR / len(sites.names), "step", done)
        may_reweight = not sites.exact and 1 < done <= _MOST_STEPS - _STEPS_AFTER_REWEIGHTING
        shares = ((scores * weights[:, None]) ** 2 / best.variances)[:, : wanted * may_reweight]
        parts = BLURRED_COMPONENTS.of(own), PROJECTED_COVARIANCE.of(np.sum(shares**2, axis=0))
        directions, narrow = sites.sum_then(search.extend, *parts)
        if narrow.any():  # a component rests on too few samples: weigh those down, and start again
            weights = weights / np.maximum(group * shares[:, narrow].max(axis=1), 1)
            along, restarted, last = along[:, :0], True, max(last, done + _STEPS_AFTER_REWEIGHTING)
        along = np.hstack([along, project(standard, directions)])


def _units(profiles: Profiles, scale: bool) -> tuple[Floats, float]:
    """What each feature is divided by, so that every matrix has the same variance in all; and the sum of squares."""
    units = profiles.deviations if scale else np.ones(len(profiles.deviations))
    variances = np.bincount(profiles.matrix, (profiles.deviations / units) ** 2)
    units = units * np.sqrt(variances / variances[variances > 0].mean())[profiles.matrix]
    return units, float(variances.sum() * (profiles.samples - 1))


def _standardize(profiles: Profiles, units: Floats) -> Floats:
    standard = np.empty(profiles.values.shape)

    def fill(block: slice) -> None:
        part = np.subtract(profiles.values[:, block], profiles.means[block], out=standard[:, block])
        part *= 1 / units[block]
        if not profiles.complete:
            np.putmask(part, np.isnan(part), 0.0)

    in_blocks(fill, len(standard), len(units))
    return standard


def _first_weights(standard: Floats, total: float, group: int, sites: Sites) -> tuple[Floats, float]:
    """The weights, and the most variance that one sample then carries: at most about twice what a group reach."""
    shares = np.einsum("sg,sg->s", standard, standard) / total
    own = np.bincount(np.searchsorted(_DISTANCE_BINS[:-1], shares), minlength=len(_DISTANCE_BINS))

    def limit(counts: Floats) -> float:
        beyond = np.cumsum(counts[::-1])[::-1]
        return float(min(2 * _DISTANCE_BINS[beyond >= min(group, counts.sum())][-1], _DISTANCE_BINS[beyond > 0][-1]))

    longest = sites.sum_then(limit, DISTANCE_HISTOGRAM.of(own))
    return 1 / np.sqrt(np.maximum(shares / longest, 1)), longest


def _combine(standard: Floats, weights: Floats, scores: Floats, variances: Floats, lengths: Floats) -> Floats:
    return mix((scores * weights[:, None] ** 2 * np.sqrt(standard.shape[1] / variances / lengths)).T, standard)
