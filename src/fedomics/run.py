"""The program that every party runs: agree on the features, then take the study's steps in order."""

from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Protocol

from fedomics.boundary.releases import FEATURE_COUNT, Release
from fedomics.boundary.roster import Terms
from fedomics.boundary.sites import Influence, Sites
from fedomics.errors import StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.methods import features, influence
from fedomics.methods.outcome import Outcome
from fedomics.study.schema import Study
from fedomics.study.steps import Edger, Step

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
}


class Party(Sites, Protocol):
    def begin(self, step: str, releases: Collection[Release]) -> None: ...

    def weigh(self, influence: Influence) -> None: ...


@dataclass(frozen=True)
class Findings:
    steps: dict[str, Outcome]
    left_out: dict[str, str]  # this site's features that no step saw, and why


def method_of(step: Step) -> ModuleType:
    return import_module(f"fedomics.methods.{_METHODS[step.method]}")


def terms_of(study: Study) -> Terms:
    normalizations = {step.scaling for step in study.steps if isinstance(step, Edger)}
    return Terms(study.digest, study.precision == "exact", study.masking == "compensator", len(normalizations))


def take_part(study: Study, cohort: Cohort, party: Party) -> Findings:
    party.begin("", (*features.RELEASES, *influence.RELEASES))
    party.phase("matching features")
    models = (model for step in study.steps if step.method != "log2" for model in step.models(study.kept_variables))
    formulas = [study.formulas[model] for model in dict.fromkeys(models)]
    check = influence.InfluenceCheck(formulas, cohort.samples)
    rows, basis = party.sum_then(
        lambda rows, products: (int(rows), check.basis(products)),
        FEATURE_COUNT.of(len(cohort.features)),
        check.products(),
    )
    cohort, gains = features.match_features(cohort, study.steps[0].takes == "counts", rows, party, check.gains(basis))
    party.weigh(check.result(gains))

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
