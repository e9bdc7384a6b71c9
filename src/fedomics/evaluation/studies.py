"""One study, as the federation, a pooled analyst and a lone site would each run it."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import pandas as pd

from fedomics.errors import StudyError
from fedomics.study.formula import SITE, Kind, Term, formula_text, written_term
from fedomics.study.hypotheses import variables_of
from fedomics.study.schema import Study
from fedomics.study.steps import Correction, LogCpm, OnCounts, Step, Testing

Keys: TypeAlias = dict[str, Any]

SITE_COLUMN = "simulated_site"
ASSUMED_DISPERSION = 0.16  # edgeR's guide suggests a biological coefficient of variation of 0.4 for human samples
TEST, WITHOUT_THRESHOLD = "test", "plain"


def tests_only(study: Study) -> Study:
    """The steps that test and those that they depend on, for samples that have been selected already."""
    if study.input_rules.matrices:
        raise StudyError("evaluate takes a study of one matrix. Write a study for each.")
    steps = [step for step in study.steps if isinstance(step, Testing) or step.gives_logs]
    while steps and not isinstance(steps[-1], Testing):
        steps.pop()
    if not steps:
        raise StudyError("evaluate needs a step with tests: edger-lrt, edger-ql, voom or limma")
    used = {name for step in steps for name in step.columns(study.variables)}
    keys = study.model_dump(exclude={"samples": True, "features": {"annotation"}})
    keys["variables"] = {name: kind for name, kind in study.kept_variables.items() if name in used}
    keys["steps"] = [step.model_dump(exclude={"site_order"}) for step in steps]
    return Study.checked(keys, "study", StudyError)


def pooled(study: Study) -> Keys:
    """For one site that has all samples, and a column that says where each would have been."""

    def renamed(term: Term) -> Term:
        return tuple(SITE_COLUMN if name == SITE else name for name in term)

    steps = []
    for step in study.steps:
        steps.append(keys := step.model_dump())
        if "formula" in keys:
            keys["formula"] = formula_text(map(renamed, study.formulas[step.model].terms))
        for test in keys.get("tests", {}).values():
            test["term"] = written_term(renamed(variables_of(test["term"])))
        if "batch" in keys:
            (keys["batch"],) = renamed((keys["batch"],))
    variables = study.variables | {SITE_COLUMN: "within-site"}
    return study.model_dump() | {"variables": variables, "steps": steps, "precision": "exact"}


def lone_site(study: Study, step: Testing, test: str, samples: pd.DataFrame) -> Iterator[tuple[Keys, str]]:
    """What a site would try by itself, best first, and what it gives up in each. Nothing, if it lacks a variable."""
    formula, comparison = study.formulas[step.model], step.tests[test]
    earlier = [other for other in study.steps[: study.steps.index(step)] if other.gives_logs]
    batches = [(other.batch,) for other in earlier if isinstance(other, Correction)]
    everywhere = [tuple(name for name in term if name != SITE) for term in formula.terms + batches]
    terms = [term for term in dict.fromkeys(everywhere) if term and all(samples[name].nunique() > 1 for name in term)]

    tested = set(variables_of(comparison.term))
    partners = {name for term in formula.shared_terms if tested < set(term) for name in term} - tested
    variables: dict[str, Kind] = {
        name: tuple(level for level in kind if (samples[name] == level).any()) if isinstance(kind, tuple) else kind
        for name, kind in study.variables.items()
    }
    # Beside an interaction, a main effect is the effect at the partner's reference level.
    if tested not in map(set, terms) or any(variables[name][0] != study.variables[name][0] for name in partners):
        return

    keys = comparison.model_dump()
    if comparison.level and not comparison.versus:
        keys["versus"] = study.variables[next(iter(tested))][0]
    tests = {TEST: keys} | ({WITHOUT_THRESHOLD: keys | {"lfc": 0}} if comparison.lfc else {})

    def attempt(chosen: list[Term], **changes: object) -> Keys:
        own = _on_given_features(step) | {"formula": formula_text(chosen), "tests": tests} | changes
        steps = [*(_on_given_features(other) for other in earlier if not isinstance(other, Correction)), own]
        used = {name: variables[name] for term in chosen for name in term}
        return study.model_dump() | {"variables": used, "steps": steps, "precision": "exact"}

    yield attempt(terms), ""
    fewest = [term for term in terms if set(term) <= tested | partners]
    others = ", ".join(":".join(term) for term in terms if term not in fewest)
    if others:
        yield attempt(fewest), f"left {others} out of the model"
    if isinstance(step, OnCounts):
        fixed = {"method": "edger-lrt", "robust": False, "dispersion": ASSUMED_DISPERSION}
        assumed = f"had no replicates, and assumed a dispersion of {ASSUMED_DISPERSION} in a likelihood-ratio test"
        yield attempt(fewest, **fixed), assumed + f" without {others}" * bool(others)


def _on_given_features(step: Step) -> Keys:
    """Sites get the pooled analysis's features, so that a meta-analysis loses none to their own filters."""
    keys = step.model_dump() | ({"filter": False} if isinstance(step, OnCounts) else {})
    return keys | ({"formula": "~ 1"} if isinstance(step, LogCpm) else {})
