"""A site's data, checked against a study."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from fedomics.boundary.policy import Policy
from fedomics.errors import some
from fedomics.inputs.cells import as_text
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.folder import how_to_name
from fedomics.inputs.given import Site
from fedomics.inputs.joining import Roll
from fedomics.inputs.matrix import Matrix, check_matrix
from fedomics.inputs.review import Review
from fedomics.inputs.sample_columns import sample_names
from fedomics.inputs.sample_ids import match_ids, samples_are_rows
from fedomics.inputs.settings import Settings
from fedomics.inputs.sheet import check_sheet, id_column, with_sample_ids
from fedomics.inputs.sources import Folder, Sheet, Source, open_source
from fedomics.study.rules import InputRules


class Checked(NamedTuple):
    cohort: Cohort
    policy: Policy
    notes: list[str]  # what was left out or merged; these stay at the site
    peers: Mapping[str, str] = {}  # the identities that this site pins


def load(source: Site | Path, rules: InputRules) -> Checked:
    """Raises one `InputError` with every problem."""
    checked, review = inspect(source, rules)
    review.stop_at_problems()
    assert checked
    return checked


def inspect(source: Site | Path, rules: InputRules) -> tuple[Checked | None, Review]:
    """Where the review has problems, the cohort is only what could be read."""
    review = Review()
    with review.at():
        opened = open_source(source, rules)
        settings, cohort = opened.settings, Cohort.of_samples(pd.DataFrame())
        with review.at():
            cohort = _read(opened, rules, review)
        return Checked(cohort, settings.policy, review.notes, settings.peers), review
    return None, review


def _read(source: Source, rules: InputRules, review: Review) -> Cohort:
    settings, scales = source.settings, rules.matrices or {"": rules.takes}
    sheet = None
    with review.at():
        sheet = source.sheet([*rules.variables, *rules.columns, *settings.columns], review)
    is_broken = bool(review.problems)

    matrices: dict[str, Matrix] = {}
    for layer, takes in scales.items():
        with review.at():
            if matrix := source.matrix(layer, takes, _likely_ids(sheet, settings), review):
                matrices[layer] = matrix
    for matrix in matrices.values() if sheet is None and not is_broken else ():
        if matrix.content.sheet is not None:
            sheet = Sheet(matrix.name, matrix.content.sheet)
            break
    if sheet is None and not is_broken and (rules.columns or rules.samples.keep) and (matrices or not review.problems):
        in_folder = isinstance(source, Folder)
        review.problem(how_to_name("samples", "there is none") if in_folder else "give samples, as a pandas DataFrame")

    roll = _roll(sheet, list(matrices.values()), rules, settings, review)
    layers = {}
    for layer, matrix in matrices.items():
        with review.at(matrix.name):
            layers[layer] = check_matrix(matrix, roll, rules._replace(takes=scales[layer]), settings, review)
    return layers.get("") or replace(Cohort.of_samples(roll.samples), last_batch=settings.last_batch, layers=layers)


def _likely_ids(sheet: Sheet | None, settings: Settings) -> list[str]:
    if sheet is None:
        return []
    named = [cells for name, cells in sheet.table.items() if str(name).casefold() == str(settings.sample_id).casefold()]
    return as_text(named[0] if named and settings.sample_id else sheet.table.index).tolist()


def _roll(sheet: Sheet | None, matrices: list[Matrix], rules: InputRules, settings: Settings, review: Review) -> Roll:
    """Without a sheet, which is possible when no variable is read, every column of numbers is a sample."""
    ids = samples = None
    if sheet:
        with review.at(sheet.name):
            column = settings.sample_id
            if not column and matrices and (column := id_column(sheet.table, matrices[0].content.table, settings)):
                review.note(f"took the sample ids from the sheet's column {column!r}")
            table = with_sample_ids(sheet.table, column, review)
            review.read.append(f"{sheet.name}: {len(table):,} samples, and the columns {some(table.columns, 10)}")
            ids, samples = table.index, check_sheet(table, rules, settings, review)
    if ids is None or samples is None:
        names = sample_names(matrices[0].content.table) if matrices else []
        ids = pd.Index(
            match_ids([name.strip() for name in names], settings.exclude, settings.rename), dtype=str
        ).unique()
        samples = pd.DataFrame(index=ids[~ids.isin(settings.exclude)])
        if matrices and samples.index.empty:
            review.problem(f"{matrices[0].name}: there is no column of numbers to take as a sample")

    # A mistyped id must not leave in the study a patient who was meant to be out.
    listed, unknown = [*ids, *settings.exclude], set(settings.exclude).difference(ids)
    for content in (matrix.content for matrix in matrices if unknown):
        table = content.table
        own = table.index if samples_are_rows(table, listed, settings.rename) else table.columns
        unknown -= {*match_ids(as_text(own).tolist(), listed, settings.rename), *content.skipped}
    if unknown and matrices:
        review.problem(f"site.toml: `exclude` lists {some(sorted(unknown))}, which is not a sample id here")
    return Roll(samples, listed, settings.rename, is_guessed=sheet is None and not rules.columns)
