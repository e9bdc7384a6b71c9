"""`fedomics check`: all that a site can find out alone, before it joins a run. Nothing is written or sent."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fedomics.boundary.history import judge
from fedomics.errors import PolicyError, some
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.feature_ids import id_system
from fedomics.inputs.given import Site
from fedomics.inputs.review import Review
from fedomics.inputs.site import Checked, inspect
from fedomics.methods.alone import own_problems
from fedomics.network.home import Home
from fedomics.network.participation import participation
from fedomics.report.consent import describe_addition
from fedomics.run import terms_of
from fedomics.study.schema import Study


class Verdict(NamedTuple):
    review: Review
    summary: list[str]  # of what was read and left out


def check_site(study: Study, source: Site | Path) -> Verdict:
    checked, review = inspect(source, study.input_rules)
    if checked is None:
        return Verdict(review, [])
    cohort, policy = checked.cohort, checked.policy
    for problem in own_problems(study, cohort):
        review.problem(problem)
    try:
        policy.check_terms(terms_of(study), policy.min_sites)
    except PolicyError as error:
        review.problem(str(error))
    summary = [*review.read, *review.notes, *_summary(study, checked)]
    if isinstance(source, Path) and not (review.problems or policy.public_data) and (history := Home(source).history()):
        try:  # the sites are not known yet, so take them to be the last study's
            addition = judge(participation(study, history[-1].sites, cohort), history, policy.min_group)
            summary += describe_addition(addition).split("\n") if addition else []
        except PolicyError as error:
            review.problem(str(error))
    return Verdict(review, summary)


def _summary(study: Study, checked: Checked) -> Iterator[str]:
    cohort, policy = checked.cohort, checked.policy
    if len(cohort.samples):
        yield f"{len(cohort.samples):,} samples take part"
    for name, cells in cohort.samples.items() if len(cohort.samples) else ():
        kind = study.kept_variables.get(name, "number")
        if isinstance(kind, tuple):
            yield f"{name}: {', '.join(f'{(cells == level).sum():,} {level}' for level in kind)}"
        elif kind == "number":
            yield f"{name}: {cells.min():g} to {cells.max():g}"
        else:
            yield f"{name}: {cells.nunique():,} levels, such as {some(cells.dropna().unique()[:3])}"
    for name, layer in cohort.matrices.items():
        for line in _about_matrix(layer, study.takes(name)):
            yield f"{name}: {line}" if name else line
    if policy.public_data:
        yield "policy: the data are public, so nothing is refused"
    else:
        yield f"policy: at least {policy.min_sites} sites, and {policy.min_group} samples in each group"


def _about_matrix(cohort: Cohort, takes: str) -> Iterator[str]:
    values = cohort.values
    if values.size:
        yield f"{len(cohort.features):,} features ({id_system(cohort.features)}), such as {some(cohort.features[:3])}"
        if takes == "counts":
            sizes = np.nansum(values, axis=1)
            least = cohort.samples.index[sizes.argmin()]
            yield f"library sizes: {sizes.min():,.0f} ({some([least])}) to {sizes.max():,.0f}"
        else:
            low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
            yield f"values: {low:.3g} to {high:.3g}, and {np.isnan(values).mean():.1%} missing"
    for reason, count in Counter(cohort.left_out.values()).items():
        examples = [feature for feature, why in cohort.left_out.items() if why == reason][:3]
        yield f"left out {count:,} features ({reason}), such as {some(examples)}"
