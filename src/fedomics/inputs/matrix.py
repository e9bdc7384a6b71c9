"""One matrix as it was read, checked and turned into a cohort."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fedomics.errors import InputError
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.feature_ids import one_row_each
from fedomics.inputs.formats.content import Content
from fedomics.inputs.joining import Roll, join
from fedomics.inputs.offsets import Beside, with_offsets
from fedomics.inputs.review import Review
from fedomics.inputs.sample_columns import doubts
from fedomics.inputs.settings import Settings
from fedomics.inputs.values import count_problems, intensity_problems, thousands_dots
from fedomics.study.rules import InputRules
from fedomics.study.steps import RAW_COUNTS


class Matrix(NamedTuple):
    name: str
    content: Content
    beside: Beside | None = None
    least: int = 0  # the site's own minimum of values per feature


def check_matrix(matrix: Matrix, roll: Roll, rules: InputRules, settings: Settings, review: Review) -> Cohort:
    """After a problem, the cohort is only what could be read."""
    content, is_counts, zeros = matrix.content, rules.takes == "counts", rules.features.zeros
    _describe(matrix, review)
    if (content.kind == "counts") != is_counts:
        others = "the study takes counts. Use limma for intensities or, if these are counts, name them so."
        raise InputError(others if is_counts else RAW_COUNTS)

    cohort = join(content.table, roll, review)
    if not len(cohort.samples):
        return cohort
    cohort = replace(cohort, left_out=content.left_out, last_batch=settings.last_batch)
    if not is_counts and (zeros == "missing" or (content.zero_is_missing and zeros != "values")):
        cohort = replace(cohort, values=np.where(cohort.values == 0, np.nan, cohort.values))

    logged = rules.takes == "logs"
    found = count_problems(cohort, matrix.name) if is_counts else intensity_problems(cohort, logged, rules.features)
    problems = [*found, doubts(cohort, logged) if roll.is_guessed else None]
    if not (logged or settings.decimal_dots or any(problems)):
        problems.append(thousands_dots(cohort.values))
    for problem in filter(None, problems):
        review.problem(problem)

    if matrix.beside:
        with review.at(matrix.beside.file):
            cohort = with_offsets(cohort, matrix.beside, roll)
    cohort = one_row_each(cohort, rules, review)
    least = 0 if rules.alone else max(rules.features.min_site_values, matrix.least)
    return cohort if is_counts else _measured(cohort, least)


def _describe(matrix: Matrix, review: Review) -> None:
    rows, columns = matrix.content.table.shape
    beside = f", with {matrix.beside.kind} from {matrix.beside.file}" if matrix.beside else ""
    review.read.append(f"{matrix.name} ({matrix.content.format}): {rows:,} rows and {columns:,} columns{beside}")
    for note in matrix.content.notes:
        review.note(note)


def _measured(cohort: Cohort, least: int) -> Cohort:
    """Without the features that have no values here, or fewer than `least`."""
    values = len(cohort.values) - np.isnan(cohort.values).sum(axis=0)
    if not (gone := values < max(least, 1)).any():
        return cohort
    reasons = np.where(values[gone] == 0, "no values here", f"under {least} values here")
    left_out = cohort.left_out | dict(zip(cohort.features[gone].tolist(), reasons.tolist(), strict=True))
    return replace(cohort.take(np.flatnonzero(~gone)), left_out=left_out)
