"""The rounds that open a run: features, designs, policies and scales, for all steps before any is taken."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from fedomics.boundary.sites import Influence, Sites
from fedomics.errors import FedomicsError, StoppedError, StudyError, located
from fedomics.inputs.cohort import Cohort
from fedomics.methods import design, features, influence, scale
from fedomics.methods.alone import about_matrix, check_alone
from fedomics.methods.together import Answer, together
from fedomics.study.schema import Study
from fedomics.study.steps import Correction, Step

RELEASES = (*features.RELEASES, *influence.RELEASES, *design.RELEASES, *scale.RELEASES)


class Weighing(Sites, Protocol):
    def weigh(self, influence: Influence) -> None: ...


def agree(
    study: Study, cohort: Cohort, party: Weighing, forecast: influence.Forecast | None = None
) -> tuple[dict[str, Cohort], list[str]]:
    """Each matrix, by name, with the same features at every party; and notices."""
    check_alone(study, cohort)
    party.phase("checks across sites")
    layers = cohort.matrices
    scales = {name: study.takes(name) for name in layers}
    designs = study.designs
    forecast = forecast or influence.Forecast(study, cohort)
    lists, bases = party.sum_then(
        lambda sizes, digests, *rest: (features.compare_lists(sizes, digests, len(party.names)), forecast.bases(*rest)),
        *features.describe_lists(list(layers.values())),
        *forecast.first_parts(),
    )
    columns = forecast.columns(bases)
    rows = forecast.whitened(columns, party)

    def weigh(sites: Sites) -> None:
        party.weigh(forecast.influence(columns, rows, sites))

    def match(name: str, sites: Sites) -> tuple[Cohort, list[str]]:
        listed = features.Lists(*lists[list(layers).index(name)])
        return features.match_features(layers[name], scales[name] == "counts", listed, sites)

    def compare_scales(name: str, sites: Sites) -> list[str]:
        sites.sum()  # sit out the round that the policies need
        return scale.check_scale(layers[name].values, scales[name] == "logs", study.features.logged, sites)

    # In this order, the study is weighed before a design is admitted, and all are admitted before the next round.
    scaled = [name for name in layers if designs and scales[name] != "counts"]
    checks = [partial(_check_design, step, model, study, cohort) for step, model in designs]
    matching = [partial(of_matrix, match, name) for name in layers]
    comparing = [partial(of_matrix, compare_scales, name) for name in scaled]
    tasks: list[Callable[[Sites], Any]] = [weigh, *checks, *matching, *comparing]
    answers = iter(together(party, tasks)[1 + len(checks) :])

    cohorts, notices = {}, []
    for name in layers:
        cohorts[name], texts = next(answers)
        notices += [about_matrix(name, text) for text in texts]
    for name in scaled:
        notices += [about_matrix(name, text) for text in next(answers)]
    return cohorts, notices


def of_matrix(work: Callable[[str, Sites], Answer], name: str, sites: Sites) -> Answer:
    """Do the work for one matrix, and name it in any error."""
    try:
        return work(name, sites)
    except FedomicsError as error:
        if not name or isinstance(error, StoppedError):
            raise
        raise type(error)(about_matrix(name, error)) from None


def _check_design(step: Step, model: str, study: Study, cohort: Cohort, sites: Sites) -> None:
    with located(f"step {step.name!r}", StudyError):
        replicated = step.needs_replicates and model == step.model
        groups = design.pooled_design(study.formulas[model], cohort.samples, sites, replicated=replicated).groups
        for group in groups:
            if group.total == 1 and isinstance(step, Correction) and group.label.startswith(f"{step.batch} = "):
                raise StudyError(f"{group.label} has one sample, and a batch needs two")
