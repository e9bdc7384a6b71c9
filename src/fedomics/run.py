"""The program that every party runs: agree on the features, then take the study's steps in order."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Protocol

from fedomics.boundary.releases import FEATURE_COUNT, LEVERAGE_GAINS, Release
from fedomics.boundary.roster import Terms
from fedomics.boundary.sites import Influence, Sites
from fedomics.errors import FedomicsError, StoppedError, StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.methods import features, influence
from fedomics.methods.history import History, Matrices
from fedomics.methods.outcome import Outcome
from fedomics.methods.together import Answer, together
from fedomics.methods.transforms import Transform
from fedomics.stats.arrays import Floats
from fedomics.study.learning import Learning
from fedomics.study.schema import Study
from fedomics.study.steps import Correction, Edger, Step

# A method's module has `run` and `RELEASES`. It is imported when needed, because that loads or compiles its kernels.
_METHODS = {
    "edger-lrt": "edger.lrt",
    "edger-ql": "edger.ql",
    "logcpm": "edger.logcpm",
    "log2": "log2",
    "limma": "linear.limma",
    "voom": "linear.voom",
    "remove-batch-effect": "linear.remove_batch_effect",
    "combat": "linear.combat",
    "pca": "learning.pca",
    "kmeans": "learning.kmeans",
    "random-forest": "learning.forest",
}


class Party(Sites, Protocol):
    def begin(self, step: str, releases: Collection[Release]) -> None: ...

    def weigh(self, influence: Influence) -> None: ...


@dataclass(frozen=True)
class Findings:
    steps: dict[str, Outcome]
    left_out: dict[str, str]  # this site's features that no step saw, and why
    corrections: dict[tuple[str, str], tuple[Transform, ...]]  # by step and matrix: all that led to its values


def method_of(step: Step) -> ModuleType:
    return import_module(f"fedomics.methods.{_METHODS[step.method]}")


def terms_of(study: Study) -> Terms:
    normalizations = {step.scaling for step in study.steps if isinstance(step, Edger)}
    return Terms(study.digest, study.precision == "exact", study.masking == "compensator", len(normalizations))


def take_part(study: Study, cohort: Cohort, party: Party) -> Findings:
    matrices = {name: History(matched, matched) for name, matched in _agree(study, cohort, party).items()}
    left_out = {
        f"{name}:{feature}" if name else feature: reason
        for name, history in matrices.items()
        for feature, reason in history.cohort.left_out.items()
    }
    findings = Findings({}, left_out, {})
    for step in study.steps:
        party.begin(step.name, method_of(step).RELEASES)
        try:
            findings.steps[step.name] = _take(step, study, matrices, party)
        except StudyError as error:
            raise StudyError(f"step {step.name!r}: {error}") from None
        if isinstance(step, Correction):
            findings.corrections.update(
                {(step.name, name): matrices[name].transforms for name in study.matrices_of(step)}
            )
    return findings


def _agree(study: Study, cohort: Cohort, party: Party) -> dict[str, Cohort]:
    """Each matrix with the same features at every party. The same rounds weigh what the study does to each sample."""
    party.begin("", (*features.RELEASES, *influence.RELEASES))
    party.phase("matching features")
    layers = cohort.layers or {"": cohort}
    models = (model for step in study.steps if step.method != "log2" for model in step.models(study.kept_variables))
    check = influence.InfluenceCheck([study.formulas[model] for model in dict.fromkeys(models)], cohort.samples)
    rows, basis = party.sum_then(
        lambda rows, products: (rows.astype(int).tolist(), check.basis(products)),
        FEATURE_COUNT.of([len(layer.features) for layer in layers.values()]),
        check.products(),
    )

    def match(name: str, sites: Sites) -> tuple[Cohort, Floats]:
        place = list(layers).index(name)
        gains = LEVERAGE_GAINS.of([]) if place else check.gains(basis)
        return features.match_features(layers[name], study.takes(name) == "counts", rows[place], sites, gains)

    matched = _each_matrix(match, list(layers), party)
    party.weigh(check.result(next(iter(matched.values()))[1]))
    return {name: layer for name, (layer, _) in matched.items()}


def _take(step: Step, study: Study, matrices: Matrices, party: Party) -> Outcome:
    """Run one step, and note in `matrices` what it changed."""
    run, names = method_of(step).run, study.matrices_of(step)
    if isinstance(step, Learning):
        return run(step, study, {name: matrices[name] for name in names}, party)
    outcomes = _each_matrix(lambda name, sites: run(step, study, matrices[name].cohort, sites), names, party)
    for name, outcome in outcomes.items():
        matrices[name] = matrices[name].after(step, outcome.cohort, outcome.transform)
    return Outcome.of_matrices(outcomes)


def _each_matrix(work: Callable[[str, Sites], Answer], names: list[str], party: Party) -> dict[str, Answer]:
    def named(name: str, sites: Sites) -> Answer:
        try:
            return work(name, sites)
        except FedomicsError as error:
            if not name or isinstance(error, StoppedError):
                raise
            raise type(error)(f"matrix {name!r}: {error}") from None

    return dict(zip(names, together(party, [partial(named, name) for name in names]), strict=True))
