"""The program that every party runs: agree on the features, then take the study's steps in order."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Protocol

from fedomics.boundary.releases import Release
from fedomics.boundary.roster import Terms
from fedomics.boundary.sites import Influence, Sites
from fedomics.errors import StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.methods import agreement
from fedomics.methods.history import History, Matrices
from fedomics.methods.outcome import Outcome
from fedomics.methods.together import Answer, together
from fedomics.methods.transforms import Transform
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
    cohorts: dict[str, Cohort]  # by matrix, as the first step saw them


def method_of(step: Step) -> ModuleType:
    return import_module(f"fedomics.methods.{_METHODS[step.method]}")


def terms_of(study: Study) -> Terms:
    scored = [step for step in study.steps if isinstance(step, Edger)]
    normalizations, revealing = {step.scaling for step in scored}, max((step.revealing for step in scored), default="")
    return Terms(
        study.digest, study.precision == "exact", study.masking == "compensator", len(normalizations), revealing
    )


def take_part(study: Study, cohort: Cohort, party: Party) -> Findings:
    for step in study.steps:
        step.check_sites(party.names)
    party.begin("", agreement.RELEASES)
    agreed, notices = agreement.agree(study, cohort, party)
    matrices = {name: History(matched, matched) for name, matched in agreed.items()}
    left_out = {
        f"{name}:{feature}" if name else feature: reason
        for name, history in matrices.items()
        for feature, reason in history.cohort.left_out.items()
    }
    findings = Findings({}, left_out, {}, agreed)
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
    findings.steps[study.steps[0].name].notices[:0] = notices
    return findings


def _take(step: Step, study: Study, matrices: Matrices, party: Party) -> Outcome:
    """Run one step, and note in `matrices` what it changed."""
    run, names = method_of(step).run, study.matrices_of(step)
    if isinstance(step, Learning):
        return run(step, study, {name: matrices[name] for name in names}, party)
    outcomes = _each_matrix(lambda name, sites: run(step, study, matrices[name].cohort, sites), names, party)
    for name, outcome in outcomes.items():
        matrices[name] = matrices[name].after(step, outcome)
    return Outcome.of_matrices(outcomes)


def _each_matrix(work: Callable[[str, Sites], Answer], names: list[str], party: Party) -> dict[str, Answer]:
    return dict(zip(names, together(party, [partial(agreement.of_matrix, work, name) for name in names]), strict=True))
