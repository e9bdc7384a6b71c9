"""The program that every party runs: agree on the features, then take the study's steps in order."""

from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Protocol

from fedomics.boundary.releases import Release
from fedomics.boundary.roster import Terms
from fedomics.boundary.sites import Sites
from fedomics.errors import StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.methods import features
from fedomics.methods.outcome import Outcome
from fedomics.study.schema import Study
from fedomics.study.steps import Step

# A method's module has `run` and `RELEASES`. It is imported when needed, because that loads or compiles its kernels.
_METHODS = {
    "edger-lrt": "edger.lrt",
    "logcpm": "edger.logcpm",
    "log2": "log2",
    "limma": "linear.limma",
    "voom": "linear.voom",
    "remove-batch-effect": "linear.remove_batch_effect",
    "combat": "linear.combat",
}


class Party(Sites, Protocol):
    def begin(self, step: str, releases: Collection[Release]) -> None: ...


@dataclass(frozen=True)
class Findings:
    steps: dict[str, Outcome]
    left_out: dict[str, str]  # this site's features that no step saw, and why


def method_of(step: Step) -> ModuleType:
    return import_module(f"fedomics.methods.{_METHODS[step.method]}")


def terms_of(study: Study) -> Terms:
    return Terms(study.digest, study.precision == "exact", study.masking == "compensator")


def take_part(study: Study, cohort: Cohort, party: Party) -> Findings:
    party.begin("", features.RELEASES)
    party.phase("matching features")
    cohort = features.match_features(cohort, study.input_rules.takes == "counts", party)
    outcomes: dict[str, Outcome] = {}
    left_out = cohort.left_out
    for step in study.steps:
        method = method_of(step)
        party.begin(step.name, method.RELEASES)
        try:
            outcomes[step.name] = method.run(step, study, cohort, party)
        except StudyError as error:
            raise StudyError(f"step {step.name!r}: {error}") from None
        cohort = outcomes[step.name].cohort or cohort
    return Findings(outcomes, left_out)
