"""Figures that a label has not leaked into.

A correction that keeps a label moves each sample according to the labels of its batch, its own included. The clean
values are from the same correction as if nobody knew that label. Keeping just the training labels would open each
fold's coefficients, whose differences can be one patient. This way opens no more than the first correction did.
"""

from collections.abc import Callable
from functools import partial

from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods.history import History, Matrices
from fedomics.methods.linear import combat, remove_batch_effect
from fedomics.methods.linear.batches import Batches
from fedomics.methods.together import Answer, together
from fedomics.study.formula import Formula, formula_text, variables_in
from fedomics.study.schema import Study
from fedomics.study.steps import Correction

RELEASES = (*remove_batch_effect.RELEASES, *combat.RELEASES)


def as_asked_and_clean(
    learn: Callable[[dict[str, Cohort], bool, Sites], Answer],
    label: str | None,
    study: Study,
    matrices: Matrices,
    sites: Sites,
) -> dict[str, Answer]:
    """`learn` from the values as they are and, if the label leaked, from clean ones. Keyed by a suffix for columns."""

    def from_clean(sites: Sites) -> Answer:
        cohorts = together(sites, [partial(_corrected_without, str(label), study, own) for own in matrices.values()])
        return learn(dict(zip(matrices, cohorts, strict=True)), True, sites)

    tasks: dict[str, Callable[[Sites], Answer]] = {
        "": partial(learn, {n: m.cohort for n, m in matrices.items()}, False)
    }
    if leak_notices(label, study, matrices):
        tasks["_clean"] = from_clean
    return dict(zip(tasks, together(sites, list(tasks.values())), strict=True))


def leak_notices(label: str | None, study: Study, matrices: Matrices) -> list[str]:
    steps = (step for history in matrices.values() for step in history.corrections)
    names = dict.fromkeys(step.name for step in steps if label in variables_in(step.keep, study.variables))
    notice = (
        f"{' and '.join(names)} kept {label} while correcting, so each sample's label has leaked into its values, and "
        f"figures can be too good. The clean figures are from the same correction without {label}."
    )
    return [notice] * bool(names)


def _corrected_without(label: str, study: Study, history: History, sites: Sites) -> Cohort:
    if not leak_notices(label, study, {"": history}):
        return history.cohort
    cohort, steps = history.uncorrected, history.corrections
    if len(history.cohort.features) < len(cohort.features):
        cohort = cohort.take(cohort.features.get_indexer(history.cohort.features))
    # No design depends on the values, so a chain of corrections needs one round for them all.
    designs = together(sites, [partial(Batches.of, step, _without(label, step, study), cohort) for step in steps])
    for step, batches in zip(steps, designs, strict=True):
        method = combat if step.method == "combat" else remove_batch_effect
        correct = method.prepare(step, study, cohort, batches, sites)[1]
        cohort = correct(sites).cohort
    return cohort


def _without(label: str, step: Correction, study: Study) -> Formula:
    terms = [term for term in Formula.parse(step.keep, study.kept_variables).shared_terms if label not in term]
    return Formula.parse(formula_text([*terms, (step.batch,)]), study.kept_variables)
