"""The program that every party runs: agree on the features, then take the study's steps in order."""

from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Protocol

import pandas as pd

from fedomics.boundary.releases import Release
from fedomics.boundary.roster import Terms
from fedomics.boundary.sites import Sites
from fedomics.errors import StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.methods import features
from fedomics.methods.outcome import Outcome
from fedomics.study.schema import Step, Study

# A method's module has `run` and `RELEASES`. It is imported when needed, because that loads or compiles its kernels.
_METHODS = {"edger-lrt": "fedomics.methods.edger.lrt"}


class Party(Sites, Protocol):
    def begin(self, step: str, releases: Collection[Release]) -> None: ...


@dataclass(frozen=True)
class Findings:
    steps: dict[str, Outcome]
    unshared_features: pd.Index  # this site's features that some other site lacks


def method_of(step: Step) -> ModuleType:
    return import_module(_METHODS[step.method])


def terms_of(study: Study) -> Terms:
    return Terms(study.digest, study.precision == "exact", study.masking == "compensator")


def take_part(study: Study, cohort: Cohort, party: Party) -> Findings:
    party.begin("", features.RELEASES)
    party.phase("matching features")
    cohort, unshared = features.common_features(cohort, party)
    outcomes = {}
    for step in study.steps:
        method = method_of(step)
        party.begin(step.name, method.RELEASES)
        try:
            outcomes[step.name] = method.run(step, study, cohort, party)
        except StudyError as error:
            raise StudyError(f"step {step.name!r}: {error}") from None
    return Findings(outcomes, unshared)
