import subprocess
import sys
from xml.etree import ElementTree

import helpers
import numpy as np
import options
import pandas as pd
import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

import fedomics
from fedomics.evaluation import meta_analysis, splits
from fedomics.evaluation.agreement import agreement
from fedomics.evaluation.run import evaluate

METAS = list(meta_analysis.METHODS)


def by_method(evaluation, split="balanced"):
    return evaluation.table.query("split == @split").set_index("method")


@given(st.sampled_from(splits.KINDS), st.integers(2, 10), st.integers(11, 60), st.integers(0, 2**32))
def test_every_site_gets_samples_and_pairs_stay_together(kind, count, pairs, seed):
    units = np.random.default_rng(seed).permutation(np.repeat(np.arange(pairs), 2))
    places = splits.split(units, units % 3 // 2, kind, count, seed)
    assert set(places) == set(range(count))
    assert pd.Series(places).groupby(units).nunique().max() == 1
    assert np.array_equal(places, splits.split(units, units % 3 // 2, kind, count, seed))


def test_each_kind_of_split_is_what_its_name_says():
    classes = (np.arange(300) < 120).astype(int)
    tables = (pd.crosstab(splits.split(np.arange(300), classes, kind, 4, 0), classes) for kind in splits.KINDS)
    balanced, sizes, ratios = ((table.sum(axis=1), table[1] / table.sum(axis=1)) for table in tables)
    assert np.ptp(balanced[0]) <= 1 and np.ptp(balanced[1]) < 0.02
    assert sizes[0].max() > 4.5 * sizes[0].min() and np.ptp(sizes[1]) < 0.04
    assert np.ptp(ratios[0]) <= 2 and np.ptp(ratios[1]) > 0.5


def test_two_within_site_factors_tie_samples_into_one_unit():
    samples = pd.DataFrame({"patient": [*"aabbcc"], "lane": [*"xyyzww"]})
    assert list(splits.units_of(samples, ["patient", "lane"])) == [0, 0, 0, 0, 1, 1]


def test_the_scores_count_what_they_say():
    pooled = np.concatenate([np.geomspace(1e-30, 1e-6, 150), np.linspace(0.3, 1, 850)])
    other = np.roll(pooled, 30)
    other[30:40] = np.nan
    scores = agreement(pooled, other)
    assert scores | {"r_log_p": 0} == pytest.approx(
        {"calls": 140, "r_log_p": 0, "top_100": 0.6, "precision": 110 / 140, "recall": 110 / 150, "F1": 220 / 290}
    )
    assert np.isnan(agreement(pooled[200:], other[200:])["F1"])


def test_the_command_writes_a_table_and_a_figure_from_one_pooled_folder(tmp_path):
    (folder,) = options.write(helpers.sites(["all"] * 48), tmp_path / "data")
    study = helpers.study(method="edger-ql", top={"name": "<b> & co\x01"})
    (tmp_path / "study.toml").write_text(tomli_w.dumps(study))
    command = [sys.executable, "-m", "fedomics", "evaluate", tmp_path / "study.toml", folder, "--out", tmp_path / "out"]
    done = subprocess.run([*command, "--sites", "2, 4"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "min_sites" in done.stdout

    table = pd.read_csv(tmp_path / "out/evaluation.tsv", sep="\t").set_index(["sites", "method"]).sort_index()
    assert len(table) == 3 * 2 * 6
    assert table.loc[2, "federated"]["F1"].isna().all()
    assert (table.loc[4, "federated"]["F1"] == 1).all()
    assert (table.loc[4, "federated"][["seconds", "rounds", "bytes"]] > 0).all(axis=None)
    assert table.loc[4].loc[METAS]["r_log_p"].between(0.5, 0.999).all()
    assert (pd.read_csv(tmp_path / "out/splits.tsv", sep="\t").groupby(["split", "sites"])["samples"].sum() == 48).all()

    figure = ElementTree.parse(tmp_path / "out/evaluation.svg")
    assert figure.find("{*}title").text.startswith("<b> & co")
    assert len(figure.findall("{*}circle/{*}title")) == 5 * (3 * 5 + 3 * 4)

    again = subprocess.run(command, capture_output=True, text=True)
    assert again.returncode and "already has" in again.stderr and "reading" not in again.stderr


def test_the_pooled_analysis_is_rs_and_the_meta_analysis_is_of_each_sites_own():
    study, cut = options.study("ql"), helpers.sites()
    rows = by_method(evaluate(study, cut, sites=[3], kinds=[]), "as-given")
    pooled = options.run("ql")["step"]["t"]
    assert rows.loc["pooled", "calls"] == (pooled["FDR"] < 0.05).sum()

    alone = helpers.study("~ age + tissue", method="edger-ql", filter=False)
    p_values = [
        fedomics.simulate(alone, {"s": fedomics.Site(s.counts.loc[pooled.index], s.samples)}, public_data=True)["lrt"][
            "t"
        ]
        for s in cut.values()
    ]
    fisher = meta_analysis.meta.fisher(np.array([table["PValue"] for table in p_values]))
    assert rows.loc["Fisher", "r_log_p"] == pytest.approx(
        np.corrcoef(np.log([fisher, pooled["PValue"]]))[0, 1], abs=1e-4
    )


def test_it_says_what_sites_without_replicates_or_groups_had_to_do():
    samples = helpers.fixture("samples").iloc[[0, 1, 2, 3, 4, 5, 6, 7, 8, 10]]
    cut = helpers.sites([*"aabbccccdd"], samples=samples)
    evaluation = evaluate(helpers.study("~ patient + tissue"), cut, sites=[10], public_data=True)
    note = by_method(evaluation, "as-given").loc["Fisher", "note"]
    assert "2 of 4 sites had no replicates, and assumed a dispersion of 0.16" in note
    assert "1 of 4 sites lacked the groups" in note
    assert note in repr(evaluation) and "No balanced split over 10 sites" in repr(evaluation)

    cut = helpers.sites([*"aaabbbcccc"], samples=samples)
    evaluation = evaluate(helpers.study(), cut, sites=[3], kinds=[], public_data=True)
    assert list(evaluation.splits["did"]) == ["left age out of the model"] * 2 + [""]


@pytest.mark.parametrize(
    ("case", "without"),
    [
        ("ql-lengths", []),
        ("ql-sample-offsets", []),
        ("ql-paired", []),
        ("voom-treat", []),
        ("limma-robust", []),
        ("ql-joint", ["random effects"]),
        ("lrt-sites", METAS),
    ],
)
def test_each_kind_of_study_can_be_evaluated(case, without):
    evaluation = evaluate(options.study(case), options.sites(case), sites=[3], kinds=[], public_data=True)
    rows = by_method(evaluation, "as-given")
    assert rows.loc["federated", "r_log_p"] > 0.9999
    assert list(rows.index[rows["r_log_p"].isna()]) == without
    assert (rows["r_log_p"].dropna() > 0.4).all()
    assert (rows.loc[without, "note"] != "").all()


def test_a_split_that_cannot_be_analysed_does_not_cost_the_others():
    by_class = helpers.sites(helpers.fixture("samples")["tissue"])
    evaluation = evaluate(helpers.study("~ site + tissue"), by_class, sites=[3], kinds=["as-given", "balanced"])
    assert set(evaluation.table["split"]) == {"balanced"}
    assert "as-given split over 2 sites could not be analysed" in evaluation.skipped[0]
    assert "cannot be told apart" in evaluation.skipped[0]


def test_earlier_steps_are_run_too_and_later_ones_are_not():
    study = helpers.steps(
        {"method": "logcpm", "formula": "~ site + tissue"},
        {"method": "remove-batch-effect", "keep": "~ tissue"},
        {"method": "limma", "formula": "~ tissue", "tests": {"t": helpers.TUMOUR}},
        {"method": "combat"},
        samples={"keep": {"grade": ["low", "mid"]}},
    )
    rows = by_method(evaluate(study, helpers.sites(), sites=[4], kinds=["balanced"]))
    assert rows.loc["federated", "F1"] == 1
    assert rows.loc[METAS, "r_log_p"].between(0.5, 0.999).all()


@pytest.mark.parametrize(
    ("study", "keys", "message"),
    [
        (helpers.study(), {"sites": [11]}, "between 2 and 10"),
        (helpers.study(), {"kinds": ["balance"]}, "Did you mean 'balanced'"),
        (helpers.steps({"method": "logcpm"}), {}, "needs a step with tests"),
        (helpers.study("~ patient + tissue"), {"kinds": ["unequal-ratios"]}, "the same classes"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_with_its_cause(study, keys, message, tmp_path):
    with pytest.raises(fedomics.FedomicsError, match=message):
        evaluate(study, helpers.sites(["all"] * 48), out=tmp_path / "out", **keys)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["kidney", "oral"])
def test_federation_beats_meta_analysis_on_real_data(name):
    keys = {"precision": "exact", "public_data": True} if name == "oral" else {}
    table = evaluate(*helpers.real_study(f"{name}/ql"), sites=[5], **keys).table
    assert (table.query("method == 'federated'")["F1"] >= 0.999).all()
    assert (table.query("method in @METAS")["F1"] < 0.995).all()
    assert table["note"].str.contains("3 of 3 sites had no replicates").any() == (name == "oral")


def test_it_says_why_the_federation_lacks_some_features():
    cut = options.sites("limma-robust")
    cut["c"].intensities.iloc[:10] = np.nan
    row = by_method(evaluate(options.study("limma-robust"), cut, sites=[3], kinds=[]), "as-given").loc["federated"]
    assert "features have values at too few sites" in row["note"]
    assert row["top_100"] < 1


def test_a_copied_folder_is_refused():
    cut = helpers.sites()
    with pytest.raises(fedomics.InputError, match="hold the same samples"):
        evaluate(helpers.study(), cut | {"copy": cut["a"]})


def test_a_variable_may_have_a_colon_in_its_name():
    name, samples = "tissue:ch1", helpers.fixture("samples").rename(columns={"tissue": "tissue:ch1"})
    step = {"method": "voom", "formula": f"~ `{name}`", "tests": {"t": {"term": f"`{name}`"}}}
    study = helpers.steps(step, variables={name: ["normal", "tumour"]})
    evaluation = evaluate(study, helpers.sites(samples=samples), sites=[3], kinds=[], public_data=True)
    assert by_method(evaluation, "as-given").loc["federated", "r_log_p"] > 0.9999
