"""`random-forest`: one classifier over all sites, and how well it does on samples that it has not seen."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.boundary.releases import PREDICTION_COUNTS, SITE_METRICS
from fedomics.boundary.sites import Sites
from fedomics.errors import StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.methods.classifier import Classifier, ModelInput, prediction_table
from fedomics.methods.history import Matrices, samples_of
from fedomics.methods.learning import clean, growing
from fedomics.methods.learning import folds as fold_releases
from fedomics.methods.learning import profiles as profile_releases
from fedomics.methods.learning.folds import Folds, make_folds
from fedomics.methods.learning.profiles import Profiles, survey
from fedomics.methods.outcome import Outcome
from fedomics.methods.quorum import fewest_values
from fedomics.stats.agreement import METRICS, count_predictions, metrics
from fedomics.stats.arrays import Floats, Ints
from fedomics.stats.forest import LEAF, Forest
from fedomics.study.learning import RandomForest
from fedomics.study.schema import Study

RELEASES = (
    *(*profile_releases.RELEASES, *fold_releases.RELEASES, *growing.RELEASES, *clean.RELEASES),
    *(PREDICTION_COUNTS, SITE_METRICS),
)


class _Validated(NamedTuple):
    profiles: Profiles
    last: Forest
    probabilities: Floats  # of own held-out samples
    confusion: Floats
    overall: Floats  # [pooled and, if sites are left out, the mean over sites; metrics]
    by_site: Floats


def run(step: RandomForest, study: Study, matrices: Matrices, sites: Sites) -> Outcome:
    """scikit-learn: RandomForestClassifier. Splits are on coarse bins, and no node is smaller than a group.

    Releases each feature's mean and deviation; for each node, its classes' counts in four bins of some features; and
    the counts of held-out predictions.
    """
    formula, samples = study.formulas[step.model], samples_of(matrices)
    levels, truth = tuple(formula.variables[step.target]), formula.codes(step.target, samples)
    sites.phase("folds")
    folds = make_folds(step, samples.index, truth, levels, study.seed, sites)

    def validate(layers: dict[str, Cohort], count: int, is_clean: bool, sites: Sites) -> _Validated:
        profiles = survey(layers, count, 0.0, sites)
        wanted = slice(len(folds.held_out) + (not is_clean))  # no clean forest is saved
        training, sizes, seed = folds.training[wanted], folds.sizes[wanted], (study.seed, int(is_clean))
        without_site = len(folds.held_out) if folds.by_site else 0
        forests = growing.grow_forests(step, profiles, truth, training, sizes, without_site, seed, sites)
        return _score(profiles, forests, step.trees, truth, folds, sites)

    results = clean.as_asked_and_clean(validate, formula, step.target, study, matrices, sites)
    asked, held = results[""], folds.of_sample >= 0
    profiles, forest = asked.profiles, asked.last
    if (forest.feature == LEAF).all():
        raise StudyError(
            f"no tree can be grown: two levels of {step.target} need {fewest_values(sites)} training samples each."
            + (' Sites with one or two samples of a level add none of them; validation = "split" may.' * folds.by_site)
        )

    outcome = profiles.describe()
    shares = sites.once(lambda: forest.importances(len(profiles.features)))
    importances = pd.DataFrame({"importance": shares}, profiles.features)
    outcome.shared["importance"] = importances.sort_values("importance", ascending=False, kind="stable")
    _add_metrics(outcome, results, levels, list(sites.names) * folds.by_site)
    tables = [prediction_table(samples.index[held], levels, r.probabilities, suffix) for suffix, r in results.items()]
    outcome.own["predictions"] = pd.concat(tables, axis=1).assign(true=np.array(levels)[truth[held]])
    outcome.classifier = _classifier(step.target, levels, forest, profiles, matrices)
    outcome.notices += clean.leak_notices(step.target, study, matrices) + _notices(folds, levels, fewest_values(sites))
    return outcome


def _score(profiles: Profiles, forests: Forest, trees: int, truth: Ints, folds: Folds, sites: Sites) -> _Validated:
    sites.phase("validation")
    held = folds.of_sample >= 0
    fold = int(folds.of_sample.max(initial=0))  # a site holds out samples for one fold only
    values = profiles.values if held.all() else profiles.values[held]
    probabilities = forests.only(fold * trees, trees).probabilities(values)
    counts = count_predictions(truth[held], probabilities)
    parts = [*map(PREDICTION_COUNTS.of, counts)]
    if folds.by_site:
        own = np.zeros((2, len(sites.names), len(METRICS)))
        own[:, fold] = np.nan_to_num(figures := metrics(*counts)), ~np.isnan(figures)
        parts.append(SITE_METRICS.of(own))

    def summarize(confusion: Floats, histograms: Floats, *per_site: Floats) -> tuple[Floats, Floats, Floats]:
        if not per_site:
            return confusion, metrics(confusion, histograms)[None], np.empty((0, len(METRICS)))
        by_site = np.where(per_site[0][1] > 0, per_site[0][0].round(3), np.nan)
        return confusion, np.array([metrics(confusion, histograms), pd.DataFrame(by_site).mean()]), by_site

    last = forests.only(forests.trees - trees, trees)
    return _Validated(profiles, last, probabilities, *sites.sum_then(summarize, *parts))


def _add_metrics(
    outcome: Outcome, results: dict[str, _Validated], levels: tuple[str, ...], left_out: list[str]
) -> None:
    """`left_out` names the sites, if each was left out in turn."""
    columns = [metric + suffix for suffix in results for metric in METRICS]
    rows = pd.Index(["pooled", "mean of sites"][: len(results[""].overall)], name="held_out")
    outcome.shared["metrics"] = table = pd.DataFrame(np.hstack([r.overall for r in results.values()]), rows, columns)
    outcome.figures |= table.iloc[-1].fillna(table.iloc[0]).dropna().to_dict()
    if left_out:
        by_site = np.hstack([result.by_site for result in results.values()])
        outcome.shared["site-metrics"] = pd.DataFrame(by_site, pd.Index(left_out, name="site"), columns)
    for suffix, result in results.items():
        confusion = pd.DataFrame(result.confusion.astype(int), pd.Index(levels, name="true"), list(levels))
        outcome.shared["confusion" + suffix.replace("_", "-")] = confusion


def _classifier(
    target: str, levels: tuple[str, ...], forest: Forest, profiles: Profiles, matrices: Matrices
) -> Classifier:
    used, inputs = np.unique(forest.feature[forest.feature != LEAF]), []
    for index, (name, history) in enumerate(matrices.items()):
        own = used[profiles.matrix[used] == index]
        ids = profiles.plain_ids(name, own)
        shared = history.transforms[: len(history.transforms) - len(history.corrections)]
        inputs.append(
            ModelInput(name, list(shared), [step.batch for step in history.corrections], ids, profiles.means[own])
        )
    renumbered = np.where(forest.feature == LEAF, LEAF, np.searchsorted(used, forest.feature))
    return Classifier(target, list(levels), inputs, forest._replace(feature=renumbered))


def _notices(folds: Folds, levels: tuple[str, ...], least: int) -> list[str]:
    notices = []
    if len(rare := np.flatnonzero((folds.sizes < least).any(axis=0))):
        names = ", ".join(levels[level] for level in rare)
        notices.append(
            f"some forests have under {least} training samples of {names}, and cannot learn to predict that."
        )
    if folds.unused:
        notices.append(
            f"samples that are predicted but never trained on, because a fold holds out only one or two of a small "
            f"level and would give them away: {folds.unused:,}."
        )
    return notices
