import tomllib

import helpers
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedomics.errors import StudyError
from fedomics.study.schema import Study
from fedomics.study.steps import Edger
from fedomics.web.study_fields import fields_of
from fedomics.web.study_form import StudyForm, as_toml

HUB = {"sites": "a, b, c", "host": "localhost", "port": "8443"}
RICH = {
    "name": "all keys",
    "seed": 4,
    "masking": "compensator",
    "matrices": ["rna", "protein"],
    "variables": {"dose": ["none", "low, or 1", 'so "high"'], "arm": ["a", "b", "c"], "age": "number"},
    "samples": {"keep": {"centre": ["x", "y"]}, "drop_missing": True},
    "features": {"duplicates": "sum", "annotation": "genes.tsv"},
    "steps": [
        {
            "name": "ql",
            "method": "edger-ql",
            "matrices": ["rna"],
            "formula": "~ site + arm + age",
            "filter": False,
            "tests": {"both": {"term": "arm", "contrast": ["b - a", "c - a"]}, "age": {"term": "age", "lfc": 0.5}},
        },
        {"name": "fix", "method": "combat", "matrices": ["protein"], "site_order": ["c", "b", "a"]},
        {"name": "groups", "method": "kmeans", "matrices": ["protein"], "k": [2, 5], "label": "dose"},
    ],
}


def form(**changes):
    return StudyForm(StudyForm.example() | HUB | changes)


def assert_survives(study):
    problems, found, _ = StudyForm(HUB).showing(study).judge()
    assert problems == []
    assert Study.model_validate(tomllib.loads(as_toml(found))).digest == study.digest


def test_a_study_comes_back_from_the_form_unchanged():
    assert_survives(Study.model_validate(RICH))


def test_the_form_offers_the_choices_that_the_study_file_takes():
    choices = {field.key: list(field.choices) for field in fields_of(Edger)}
    assert choices["normalization"] == ["TMM", "RLE", "upperquartile", "none", "given"]
    assert (choices["filter"], choices["formula"]) == (["yes", "no"], [])


def test_so_does_every_reference_study():
    for path in helpers.real_study("brca/lrt")[0].parents[1].glob("*/*.toml"):
        assert_survives(Study.read(path, StudyError))


@pytest.mark.parametrize(
    ("field", "text", "place", "words"),
    [
        ("name", "", "name", "needed"),
        ("variables.0.levels", "one", "variables.0", "two or more levels"),
        ("steps.0.name", "a/b", "steps.0.name", "names a file"),
        ("steps.0.formula", "~ conditon", "steps.0", "Did you mean 'condition'"),
        ("steps.0.tests.0.level", "cas", "steps.0.tests.0", "Did you mean 'case'"),
        ("steps.0.tests.0.lfc", "much", "steps.0.tests.0.lfc", "number"),
        ("variables.7.name", "Condition", "", "appears twice"),
        ("sites", "a, A", "sites", "appears twice"),
        ("host", "https://hub", "host", "no scheme"),
        ("port", "99999", "port", "65535"),
    ],
)
def test_a_problem_is_shown_where_it_was_typed(field, text, place, words):
    [(where, message)] = form(**{field: text}).judge().problems
    assert where == place
    assert words in message


@given(st.sampled_from([*StudyForm(HUB).showing(Study.model_validate(RICH))]), st.text(max_size=12))
def test_any_text_gives_a_study_or_a_problem(field, text):
    problems, study, _ = StudyForm(StudyForm(HUB).showing(Study.model_validate(RICH)) | {field: text}).judge()
    assert problems or tomllib.loads(as_toml(study))


def test_steps_can_be_moved_and_removed():
    edited = StudyForm(HUB).showing(Study.model_validate(RICH))
    edited.raise_step("steps.1")
    edited.remove("steps.2")
    assert [step.name for step in edited.judge().study.steps] == ["fix", "ql"]


def test_semicolons_separate_sites_too():
    assert StudyForm({"sites": "north; south, west"}).sites == ["north", "south", "west"]
