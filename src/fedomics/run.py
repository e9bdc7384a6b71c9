"""The program that every party runs: agree on the features, then take the study's steps in order."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Protocol

from fedomics.boundary.releases import Release
from fedomics.boundary.roster import Terms
from fedomics.boundary.sites import Sites
from fedomics.errors import StudyError, located
from fedomics.inputs.cohort import Cohort
from fedomics.methods import agreement
from fedomics.methods.glimpse import Glimpse
from fedomics.methods.history import History, Matrices
from fedomics.methods.influence import Forecast
from fedomics.methods.outcome import Outcome
from fedomics.methods.together import Answer, together
from fedomics.methods.transforms import Transform
from fedomics.study.catalogue import CATALOGUE
from fedomics.study.learning import Learning
from fedomics.study.names import feature_prefix
from fedomics.study.schema import Study
from fedomics.study.steps import Correction, Edger, Step


class Party(agreement.Weighing, Protocol):
    def begin(self, step: str, releases: Collection[Release]) -> None: ...


@dataclass(frozen=True)
class Findings:
    steps: dict[str, Outcome]
    left_out: dict[str, str]  # this site's features that no step saw, and why
    corrections: dict[tuple[str, str], tuple[Transform, ...]]  # by step and matrix: all that led to its values
    glimpses: dict[str, Glimpse]  # by matrix, as the first step saw them


def method_of(step: Step) -> ModuleType:
    """Imported only when needed, because that loads or compiles its kernels."""
    return import_module(f"fedomics.methods.{CATALOGUE[step.method].module}")


def terms_of(study: Study) -> Terms:
    scored = [step for step in study.steps if isinstance(step, Edger)]
    normalizations, revealing = {step.scaling for step in scored}, max((step.revealing for step in scored), default="")
    return Terms(
        study.digest, study.precision == "exact", study.masking == "compensator", len(normalizations), revealing
    )


def take_part(study: Study, cohort: Cohort, party: Party, forecast: Forecast | None = None) -> Findings:
    """A site that has made its `forecast` already passes it on."""
    for step in study.steps:
        step.check_sites(party.names)
    party.begin("", agreement.RELEASES)
    matrices, notices = _agree(study, cohort, party, forecast)
    left_out = {
        feature_prefix(name) + feature: reason
        for name, history in matrices.items()
        for feature, reason in history.cohort.left_out.items()
    }
    glimpses = {name: Glimpse.of(history.cohort, study.takes(name) == "counts") for name, history in matrices.items()}
    findings = Findings({}, left_out, {}, glimpses)
    for taken, step in enumerate(study.steps, start=1):
        party.begin(step.name, method_of(step).RELEASES)
        with located(f"step {step.name!r}", StudyError):
            findings.steps[step.name] = _take(step, study, matrices, party)
        if isinstance(step, Correction):
            findings.corrections.update(
                {(step.name, name): matrices[name].transforms for name in study.matrices_of(step)}
            )
        matrices = _still_needed(matrices, study, study.steps[taken:])
    findings.steps[study.steps[0].name].notices[:0] = notices
    return findings


def _agree(study: Study, cohort: Cohort, party: Party, forecast: Forecast | None) -> tuple[Matrices, list[str]]:
    agreed, notices = agreement.agree(study, cohort, party, forecast)
    return {name: History(matched, matched) for name, matched in agreed.items()}, notices


def _still_needed(matrices: Matrices, study: Study, later: Sequence[Step]) -> Matrices:
    """Let go of the values that no later step reads."""
    needed = {}
    for name, history in matrices.items():
        if readers := [step for step in later if name in study.matrices_of(step)]:
            learns = any(isinstance(step, Learning) for step in readers)
            needed[name] = history if learns else replace(history, uncorrected=history.cohort)
    return needed


def _take(step: Step, study: Study, matrices: Matrices, party: Party) -> Outcome:
    """Run one step, and note in `matrices` what it changed."""
    run, names = method_of(step).run, study.matrices_of(step)
    if isinstance(step, Learning):
        return run(step, study, {name: matrices[name] for name in names}, party)
    outcomes = _each_matrix(lambda name, sites: run(step, study, matrices[name].cohort, sites), names, party)
    for name, outcome in outcomes.items():
        matrices[name] = matrices[name].after(step, outcome)
        outcome.cohort = outcome.kept = None  # the findings outlive them
    return Outcome.of_matrices(outcomes)


def _each_matrix(work: Callable[[str, Sites], Answer], names: list[str], party: Party) -> dict[str, Answer]:
    return dict(zip(names, together(party, [partial(agreement.of_matrix, work, name) for name in names]), strict=True))
