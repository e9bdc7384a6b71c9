import helpers
import pytest

import fedomics
from fedomics.boundary.history import judge
from fedomics.inputs.site import load
from fedomics.network.participation import participation
from fedomics.network.plan import Plan
from fedomics.study.schema import Study

COUNTS, SAMPLES = helpers.fixture("counts"), helpers.fixture("samples").drop(columns="site")
FORMULA = "~ age + tissue"


def part(rows=slice(0, 30), counts=COUNTS, samples=SAMPLES, sites="abc", study=None):
    plan = Plan.new(Study.model_validate(study or helpers.study(FORMULA)), sites)
    own = samples.iloc[rows]
    taken = participation(
        plan.study, plan.sites, load(fedomics.Site(counts[own.index], own), plan.study.input_rules).cohort
    )
    for sample in taken.samples:
        sample.exposure = 0.2
    return taken


def changed(table, row, column, value):
    table = table.copy()
    table.loc[row, column] = value
    return table


FIRST = SAMPLES.index[0]
RENAMED = {"counts": COUNTS.add_prefix("x"), "samples": SAMPLES.add_prefix("x", axis=0)}


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"rows": slice(29, None, -1), "counts": COUNTS[::-1]},
        RENAMED,
        {"study": helpers.study(FORMULA, top={"name": "renamed", "masking": "compensator"})},
        {
            "study": helpers.steps(helpers.study(FORMULA)["steps"][0] | {"tests": {"renamed": helpers.TUMOUR}})
            | {"variables": helpers.VARIABLES}
        },
        {"rows": slice(30, 48)},
    ],
)
def test_a_repeat_or_other_patients_need_nothing_more(keys):
    assert judge(part(**keys), [part()], 5) is None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rows": slice(1, 30)}, f"samples differ .* only in '{FIRST}'"),
        ({"rows": slice(0, 34)}, "samples differ"),
        ({"rows": slice(2, 32)}, "samples differ"),
        ({"rows": slice(1, 30), **RENAMED}, "samples differ"),
        ({"rows": slice(1, 30), "study": helpers.study("~ tissue")}, "samples differ"),
        ({"counts": changed(COUNTS, COUNTS.index[5], FIRST, 99999)}, f"values differ .* only in '{FIRST}'"),
        ({"counts": COUNTS[1:].assign(**{FIRST: COUNTS[FIRST] * 2})}, f"values differ .* only in '{FIRST}'"),
        ({"samples": changed(SAMPLES, FIRST, "age", 99)}, f"sample sheet differs .* only in '{FIRST}'"),
    ],
)
def test_a_difference_of_a_few_samples_is_refused(keys, message):
    with pytest.raises(fedomics.PolicyError, match=message):
        judge(part(**keys), [part()], 5)


def test_two_parts_that_leave_one_sample_of_a_whole_are_refused():
    history = [part(), part(slice(0, 15))]
    assert judge(part(slice(15, 30)), history, 5)
    with pytest.raises(fedomics.PolicyError, match=f"leave only '{SAMPLES.index[15]}'"):
        judge(part(slice(16, 30)), history, 5)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"rows": slice(0, 35)}, "5 samples differ"),
        ({"sites": "abcd"}, "the sites differ by d"),
        ({"counts": COUNTS * 2}, "other values"),
        ({"study": helpers.study("~ tissue")}, "other steps"),
        ({"study": helpers.study(FORMULA, normalization="RLE")}, "other steps"),
    ],
)
def test_what_adds_to_an_earlier_study_needs_a_fresh_approval(keys, reason):
    addition = judge(part(**keys), [part()], 5)
    assert reason in addition.earlier[0]
    assert addition.before == pytest.approx(0.2)
    assert addition.before <= addition.together + 1e-9 < 0.7


def test_a_variable_that_differs_in_one_sample_shows_in_the_joint_exposure():
    sheet = changed(SAMPLES.assign(again=SAMPLES["tissue"]), FIRST, "again", "tumour")
    study = helpers.study(
        "~ age + again", {"term": "again"}, top={"variables": {"again": ["normal", "tumour"], "age": "number"}}
    )
    addition = judge(part(samples=sheet, study=study), [part()], 5)
    assert (addition.sample, addition.together > 0.95) == (FIRST, True)
    third = judge(part(study=helpers.study("~ age", {"term": "age"})), [part(), part(samples=sheet, study=study)], 5)
    assert third.before > 0.95


def test_the_one_tumour_among_five_dropped_samples_shows_in_the_joint_exposure():
    dropped = [0, 1, 2, 4, 6]
    assert SAMPLES["tissue"].iloc[dropped].value_counts()["tumour"] == 1
    addition = judge(part([row for row in range(30) if row not in dropped]), [part()], 5)
    assert (addition.sample, addition.together > 0.95) == (SAMPLES.index[1], True)


def test_a_study_that_is_only_waiting_makes_no_repeat_free():
    other = helpers.study("~ tissue")
    assert judge(part(study=other), [part(), part(study=other).model_copy(update={"released": False})], 5)


NORMAL = [row for row in range(48) if SAMPLES["tissue"].iloc[row] == "normal"]
WITH_NORMAL_JOINERS = [*range(30), *[row for row in NORMAL if row >= 30][:5]]
TUMOUR = SAMPLES.index[1]


def test_joiners_in_another_group_do_not_hide_a_relabelled_sample():
    """The tumours' totals of the two runs differ by that sample's counts, and by nothing else."""
    sheet = changed(SAMPLES, TUMOUR, "tissue", "normal")
    before, after = (
        COUNTS[own.index[own["tissue"] == "tumour"]].sum(axis=1)
        for own in (SAMPLES[:30], sheet.iloc[WITH_NORMAL_JOINERS])
    )
    assert (before - after).equals(COUNTS[TUMOUR])
    assert "5 samples differ" in judge(part(WITH_NORMAL_JOINERS), [part()], 5).earlier[0]
    with pytest.raises(fedomics.PolicyError, match=f"sample sheet differs .* only in '{TUMOUR}'"):
        judge(part(WITH_NORMAL_JOINERS, samples=sheet), [part()], 5)


@pytest.mark.parametrize("rows", [WITH_NORMAL_JOINERS, slice(0, 25)])
@pytest.mark.parametrize("features", [slice(None), slice(1, None)])
def test_joiners_or_leavers_do_not_hide_a_remeasured_sample(rows, features):
    with pytest.raises(fedomics.PolicyError, match=f"values differ .* only in '{TUMOUR}'"):
        judge(part(rows, counts=COUNTS[features].assign(**{TUMOUR: COUNTS[TUMOUR] * 2})), [part()], 5)


def test_changes_in_one_variable_do_not_hide_a_change_in_another():
    older = SAMPLES.assign(age=SAMPLES["age"] + 1)
    assert "another sample sheet" in judge(part(samples=older), [part()], 5).earlier[0]
    with pytest.raises(fedomics.PolicyError, match=f"sample sheet differs .* only in '{TUMOUR}'"):
        judge(part(samples=changed(older, TUMOUR, "tissue", "normal")), [part()], 5)


@pytest.mark.parametrize("features", [slice(None), slice(1, None)])
def test_changes_in_one_matrix_do_not_hide_a_change_in_another(features):
    def both(rna, mirna):
        study = Study.model_validate(helpers.study(FORMULA, top={"matrices": ["rna", "mirna"]}))
        site = fedomics.Site({"rna": rna, "mirna": mirna}, SAMPLES)
        return participation(study, [*"abc"], load(site, study.input_rules).cohort)

    remeasured = COUNTS[features].assign(**{TUMOUR: COUNTS[TUMOUR] * 2})
    with pytest.raises(fedomics.PolicyError, match=f"values differ .* only in '{TUMOUR}'"):
        judge(both(COUNTS * 2, remeasured), [both(COUNTS, COUNTS)], 5)


def test_the_one_tumour_among_five_remeasured_samples_shows_in_the_joint_exposure():
    again = COUNTS.assign(**{name: COUNTS[name] * 2 for name in SAMPLES.index[[0, 1, 2, 4, 6]]})
    addition = judge(part(counts=again), [part()], 5)
    assert (addition.sample, addition.together > 0.95) == (TUMOUR, True)


@pytest.mark.parametrize("what", ["counts", "samples"])
def test_changes_over_several_studies_that_leave_one_sample_are_refused(what):
    def with_changed(rows):
        names = SAMPLES.index[rows]
        tables = {
            "counts": COUNTS.assign(**{name: COUNTS[name] * 2 for name in names}),
            "samples": changed(SAMPLES, names, "age", 99),
        }
        return part(**{what: tables[what]})

    history = [part(), with_changed(slice(0, 6)), with_changed(slice(6, 12))]
    assert judge(with_changed(slice(0, 12)), history, 5)
    with pytest.raises(fedomics.PolicyError, match=f"leave only '{SAMPLES.index[12]}'"):
        judge(with_changed(slice(0, 13)), history, 5)
