"""The rounds that open a run: features, designs, policies and scales, for all steps before any is taken."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Protocol, cast

import numpy as np

from fedomics.boundary.sites import Influence, Sites
from fedomics.errors import FedomicsError, InputError, StoppedError, StudyError, located, some
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.review import Review
from fedomics.methods import design, features, influence, log2, scale
from fedomics.methods.together import Answer, together
from fedomics.study.formula import SITE
from fedomics.study.schema import Study
from fedomics.study.steps import Correction, Edger, Log2, Step

RELEASES = (*features.RELEASES, *influence.RELEASES, *design.RELEASES, *scale.RELEASES)


class Weighing(Sites, Protocol):
    def weigh(self, influence: Influence) -> None: ...


def agree(
    study: Study, cohort: Cohort, party: Weighing, forecast: influence.Forecast | None = None
) -> tuple[dict[str, Cohort], list[str]]:
    """Each matrix, by name, with the same features at every party; and notices."""
    Review(list(dict.fromkeys(own_problems(study, cohort)))).stop_at_problems()
    party.phase("checks across sites")
    layers = cohort.matrices
    scales = {name: study.takes(name) for name in layers}
    steps = [step for step in study.steps if not isinstance(step, Log2)]
    designs = [(step, model) for step in steps for model in step.models(study.kept_variables)]
    forecast = forecast or influence.Forecast(study, cohort)
    lists, bases = party.sum_then(
        lambda sizes, digests, *rest: (features.compare_lists(sizes, digests, len(party.names)), forecast.bases(*rest)),
        *features.describe_lists(list(layers.values())),
        *forecast.first_parts(),
    )
    forecast.prepare(party, bases)

    def weigh(sites: Sites) -> None:
        party.weigh(forecast.finish(sites))

    def match(name: str, sites: Sites) -> tuple[Cohort, list[str]]:
        listed = features.Lists(*lists[list(layers).index(name)])
        return features.match_features(layers[name], scales[name] == "counts", listed, sites)

    def compare_scales(name: str, sites: Sites) -> list[str]:
        sites.sum()  # sit out the round that the policies need
        return scale.check_scale(layers[name].values, scales[name] == "logs", study.features.logged, sites)

    # In this order, the study is weighed before a design is admitted, and all are admitted before the next round.
    scaled = [name for name in layers if designs and scales[name] != "counts"]
    tasks: list[Callable[[Sites], Any]] = [weigh, *(partial(_check_design, *pair, study, cohort) for pair in designs)]
    first = len(tasks)
    tasks += [partial(of_matrix, match, name) for name in layers]
    tasks += [partial(of_matrix, compare_scales, name) for name in scaled]
    answers = together(party, tasks)[first:]
    matched = dict(zip(layers, answers, strict=False))
    notices = [
        *((name, texts) for name, (_, texts) in matched.items()),
        *zip(scaled, answers[len(layers) :], strict=True),
    ]
    cohorts = {name: layer for name, (layer, _) in matched.items()}
    return cohorts, [_about(name, text) for name, texts in notices for text in texts]


def of_matrix(work: Callable[[str, Sites], Answer], name: str, sites: Sites) -> Answer:
    """Do the work for one matrix, and name it in any error."""
    try:
        return work(name, sites)
    except FedomicsError as error:
        if not name or isinstance(error, StoppedError):
            raise
        raise type(error)(_about(name, error)) from None


def own_problems(study: Study, cohort: Cohort) -> Iterator[str]:
    """What a site can tell alone about the study's steps."""
    layers = cohort.matrices
    for name, layer in layers.items():
        steps = [step for step in study.steps if name in study.matrices_of(step)]
        try:
            _check_own_values(steps, study, layer)
        except InputError as error:
            yield _about(name, error)
    for step in study.steps if len(cohort.samples) else ():
        if isinstance(step, Correction) and study.variables.get(step.batch) == "within-site":
            sizes = cohort.samples[step.batch].value_counts(sort=False) if step.batch in cohort.samples else {}
            if lone := [batch for batch, size in sizes.items() if size < 2]:
                yield f"the batch {some(lone)} has one sample, so its effect cannot be estimated. Exclude it."
            if len(sizes) and cohort.last_batch not in (None, *sizes.keys()):
                yield f"site.toml: last_batch = {cohort.last_batch!r} is not one of the batches {some(sizes.keys())}"
        elif isinstance(step, Correction) and step.batch == SITE and len(cohort.samples) == 1:
            yield "this site is a batch and has one sample, so its effect cannot be estimated. Leave the site out."


def _check_own_values(steps: list[Step], study: Study, cohort: Cohort) -> None:
    if not cohort.values.size:
        return
    # Only zeros and values near them can fail it.
    if isinstance(steps[0], Log2) and np.fmin.reduce(cohort.values, axis=None) + min(steps[0].add, 0) <= 0:
        log2.run(steps[0], study, cohort, cast(Sites, None))  # it sums nothing
    for step in (step for step in steps if isinstance(step, Edger) and step.offsets not in ("auto", "none")):
        from fedomics.methods.edger.offsets import check_own  # loads the kernels

        check_own(step, cohort)


def _about(matrix: str, text: object) -> str:
    return f"matrix {matrix!r}: {text}" if matrix else str(text)


def _check_design(step: Step, model: str, study: Study, cohort: Cohort, sites: Sites) -> None:
    with located(f"step {step.name!r}", StudyError):
        replicated = step.needs_replicates and model == step.model
        groups = design.pooled_design(study.formulas[model], cohort.samples, sites, replicated=replicated).groups
        for group in groups:
            if group.total == 1 and isinstance(step, Correction) and group.label.startswith(f"{step.batch} = "):
                raise StudyError(f"{group.label} has one sample, and a batch needs two")
