"""Figures that a label has not leaked into.

A correction that keeps a label moves each sample according to the labels of its batch, its own included. The clean
values are from the same correction as if nobody knew that label. Keeping just the training labels would open each
fold's coefficients, whose differences can be one patient. This way opens no more than the first correction did.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods.history import History, Matrices, cohorts_of, samples_of
from fedomics.methods.learning.profiles import admit_groups
from fedomics.methods.linear import combat, remove_batch_effect
from fedomics.methods.linear.batches import Batches
from fedomics.methods.together import Answer, together
from fedomics.study.formula import Formula, formula_text, variables_in
from fedomics.study.schema import Study
from fedomics.study.steps import Correction

RELEASES = (*remove_batch_effect.RELEASES, *combat.RELEASES)


def as_asked_and_clean(
    learn: Callable[[dict[str, Cohort], int, bool, Sites], Answer],
    formula: Formula,
    label: str | None,
    study: Study,
    matrices: Matrices,
    sites: Sites,
) -> dict[str, Answer]:
    """`learn` from the values as they are and, if the label leaked, from clean ones. Keyed by a suffix for columns.

    It is given the matrices, the number of samples at all sites, and whether these are the clean values.
    """
    leaked = [name for name, history in matrices.items() if _keeping(label, study, history)]
    # No design depends on the values, so one round serves the step's own and those of a whole chain of corrections.
    designs: list[Callable[[Sites], Any]] = [partial(admit_groups, formula, samples_of(matrices))]
    designs += [partial(_designs_without, str(label), study, matrices[name]) for name in leaked]
    samples, *chains = together(sites, designs)
    layers = cohorts_of(matrices)

    def from_clean(sites: Sites) -> Answer:
        again = [partial(_correct, study, matrices[name], chain) for name, chain in zip(leaked, chains, strict=True)]
        return learn(layers | dict(zip(leaked, together(sites, again), strict=True)), samples, True, sites)

    tasks: dict[str, Callable[[Sites], Answer]] = {"": partial(learn, layers, samples, False)}
    if leaked:
        tasks["_clean"] = from_clean
    return dict(zip(tasks, together(sites, list(tasks.values())), strict=True))


def leak_notices(label: str | None, study: Study, matrices: Matrices) -> list[str]:
    names = dict.fromkeys(step.name for history in matrices.values() for step in _keeping(label, study, history))
    notice = (
        f"{' and '.join(names)} kept {label} while correcting, so each sample's label has leaked into its values, and "
        f"figures can be too good. The clean figures are from the same correction without {label}."
    )
    return [notice] * bool(names)


def _keeping(label: str | None, study: Study, history: History) -> list[Correction]:
    return [step for step in history.corrections if label in variables_in(step.keep, study.variables)]


def _designs_without(label: str, study: Study, history: History, sites: Sites) -> list[Batches]:
    def design(step: Correction, sites: Sites) -> Batches:
        terms = [term for term in Formula.parse(step.keep, study.kept_variables).shared_terms if label not in term]
        formula = Formula.parse(formula_text([*terms, (step.batch,)]), study.kept_variables)
        return Batches.of(step, formula, history.uncorrected, sites)

    return together(sites, [partial(design, step) for step in history.corrections])


def _correct(study: Study, history: History, designs: list[Batches], sites: Sites) -> Cohort:
    cohort = history.uncorrected
    if len(history.cohort.features) < len(cohort.features):
        cohort = cohort.take(cohort.features.get_indexer(history.cohort.features))
    for step, batches in zip(history.corrections, designs, strict=True):
        method = combat if step.method == "combat" else remove_batch_effect
        correct = method.prepare(step, study, cohort, batches, sites)[1]
        cohort = correct(sites).cohort
    return cohort
