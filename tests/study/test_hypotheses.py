import helpers
import numpy as np
import pytest

import fedomics
from fedomics.study.contrast import cell_weights
from fedomics.study.schema import Study


def hypothesis(formula, **test):
    study = Study.checked(helpers.study(formula, test), "study", fedomics.StudyError)
    return study.steps[0].hypotheses(study.formulas[formula])["t"]


@pytest.mark.parametrize(
    "text",
    ["high-low/2-mid/2", " -(low + mid) * .5\n + `high`", "(2 * high - low - mid) / (1 + 1)", "+high - 0.5*(low+mid)"],
)
def test_ways_to_write_one_contrast(text):
    np.testing.assert_allclose(hypothesis("~ site + grade", term="grade", contrast=text).contrasts, [[-0.5, 1]])


def test_levels_that_look_like_numbers_or_code():
    levels = [("0", "2", "a-b", "import"), ("x y", "é")]
    weights = cell_weights("`a-b`:`x y` - 0.5 * import.é - `0`:é / 2", levels)
    assert {cell: w for cell, w in weights.items() if w} == {("a-b", "x y"): 1, ("import", "é"): -0.5, ("0", "é"): -0.5}
    assert cell_weights("(`2` - `0`) / 02", levels[:1])["2",] == 0.5
    with pytest.raises(ValueError, match="a number or a level"):
        cell_weights("2 - 0", levels[:1])


@pytest.mark.parametrize(
    ("formula", "test", "message"),
    [
        ("~ grade", {"contrast": "high - low - mid"}, "add up to -1"),
        ("~ grade", {"contrast": "hihg - low"}, "Did you mean 'high'"),
        ("~ grade", {"contrast": "high - high"}, "is zero"),
        ("~ grade", {"contrast": ["high - low", "mid - low", "high - mid"]}, "follows from the others"),
        ("~ grade", {"contrast": []}, "contrast"),
        ("~ grade", {"contrast": "high - low", "level": "mid"}, "either"),
        ("~ grade", {"contrast": "__import__('os')"}, "not a level"),
        *(
            ("~ grade", {"contrast": text}, "cannot read")
            for text in [
                "",
                "high * low",
                "high - low + 1",
                "1 / high",
                "(high - low) / 0",
                "high(low)",
                "(" * 900,
                "2**9",
            ]
        ),
        ("~ grade", {"lfc": 1}, "one fold change"),
        ("~ grade", {"level": "high", "lfc": -1}, "lfc"),
        ("~ age", {"term": "age", "contrast": "1"}, "term of factors"),
        ("~ site * grade", {"contrast": "high - low"}, "never leaves"),
        ("~ site * grade", {"term": "site:grade", "lfc": 1}, "one fold change"),
        ("~ site + grade", {"term": "site"}, "never leaves"),
        ("~ site + grade", {"term": "site:grade"}, "not a term"),
        ("~ site + site:grade", {"term": "site:grade"}, r"write site \* grade"),
        ("~ site * grade * tissue", {"term": "site:grade"}, "is part of"),
        (
            "~ site * grade + grade * tissue",
            {"term": "grade:tissue", "contrast": "high:normal - low:normal"},
            "by itself",
        ),
    ],
)
def test_a_test_that_makes_no_sense_is_refused_with_its_cause(formula, test, message):
    with pytest.raises(fedomics.StudyError, match=message):
        hypothesis(formula, **{"term": "grade"} | test)


@pytest.mark.parametrize(
    ("formula", "null"),
    [("~ site * grade + age", "~ site + grade + age"), ("~ patient + grade + site:grade", "~ patient + grade")],
)
def test_a_site_interaction_is_tested_against_the_common_effect(formula, null):
    assert hypothesis(formula, term="grade:site").null.text == null
