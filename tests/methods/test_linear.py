"""The methods on the linear model, against limma and sva."""

import shutil
import subprocess
import sys

import helpers
import numpy as np
import pandas as pd
import pytest
from helpers import fixture, intensity_sites, pooled_table, steps
from hypothesis import given, settings
from hypothesis import strategies as st

import fedomics
from fedomics.boundary.hub import Hub
from fedomics.boundary.releases import DECLARED
from fedomics.run import method_of
from fedomics.study.catalogue import to_step

RBE = {"method": "remove-batch-effect", "batch": "plex", "keep": "~ tissue + age"}
COMBAT = RBE | {"method": "combat"}
CORRECTIONS = {
    "rbe-plex": RBE,
    "rbe-site": {"method": "remove-batch-effect"},
    "rbe-kit": RBE | {"batch": "kit"},
    "combat-plex": COMBAT,
    "combat-kit": COMBAT | {"batch": "kit"},
    "combat-complete": {"method": "combat"},
}


def moderated(method, formula, term="tissue", **keys):
    return {"method": method, "formula": formula, "tests": {"t": {"term": term}}, **keys}


TESTS = {
    "limma-t": moderated("limma", "~ plex + age + tissue"),
    "limma-trend": moderated("limma", "~ patient + tissue", trend=True),
    "limma-slopes": moderated("limma", "~ site * age + tissue"),
    "limma-f": moderated("limma", "~ tissue + grade", "grade"),
    "voom-t": moderated("voom", "~ patient + tissue"),
    "voom-f": moderated("voom", "~ site + tissue + grade", "grade"),
}


def assert_same(got, want, tolerance):
    pd.testing.assert_frame_equal(got, want, check_names=False, check_exact=False, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("case", CORRECTIONS)
@pytest.mark.parametrize("masking", ["pairwise", "compensator"])
def test_corrections_equal_r(case, masking):
    want, step = fixture(case), CORRECTIONS[case]
    result = fedomics.simulate(
        steps(step, masking=masking), intensity_sites(values=fixture("intensities").loc[want.index])
    )
    assert_same(pooled_table(result, step["method"]), want, 1e-11)
    assert result.run["rounds"] <= 8 + (case == "combat-kit")


@pytest.mark.parametrize("case", TESTS)
def test_tests_equal_r(case):
    want, step = fixture(case), TESTS[case]
    sites = (
        helpers.sites() if step["method"] == "voom" else intensity_sites(values=fixture("intensities").loc[want.index])
    )
    assert_same(
        fedomics.simulate(steps(step), sites, precision="exact", public_data=True)[step["method"]]["t"], want, 1e-7
    )
    assert_same(fedomics.simulate(steps(step), sites)[step["method"]]["t"], want, 2e-2)


def test_logcpm_equals_r():
    study = steps({"method": "logcpm", "formula": "~ tissue"})
    result = fedomics.simulate(study, helpers.sites(), precision="exact", public_data=True)
    assert_same(pooled_table(result, "logcpm", "logcpm").head(20), fixture("logcpm"), 1e-9)


@settings(max_examples=15)
@given(st.integers(1, 8), st.integers(0, 2**32), st.sampled_from(["rbe-kit", "combat-kit", "limma-f"]))
def test_any_split_and_one_site_equal_r(count, seed, case):
    random, want, step = np.random.default_rng(seed), fixture(case), (CORRECTIONS | TESTS)[case]
    labels = random.permutation(
        [*range(count)] * 4 + [*random.choice(count, 48 - 4 * count, p=random.dirichlet([0.5] * count))]
    )
    sites = intensity_sites(labels, fixture("intensities").loc[want.index])
    result = fedomics.simulate(steps(step), sites, public_data=True)
    assert_same(result["limma"]["t"] if case in TESTS else pooled_table(result, step["method"]), want, 1e-7)


@pytest.mark.parametrize("step", [RBE, COMBAT, TESTS["limma-t"], TESTS["voom-t"]], ids=lambda step: step["method"])
def test_the_ledger_holds_only_declared_releases(step):
    result = fedomics.simulate(steps(step), helpers.sites() if step["method"] == "voom" else intensity_sites())
    made = {DECLARED[entry.release] for entry in result.sites["a"].ledger.entries if entry.step}
    assert made and made <= set(method_of(to_step({"name": "x", **step})).RELEASES)


@pytest.mark.parametrize("method", ["remove-batch-effect", "combat", "limma"])
def test_unequal_centres_agree_with_the_installed_r(method, tmp_path):
    helpers.real_study("ecoli/rbe")
    helpers.require(shutil.which("Rscript"), "R with limma and sva")
    random = np.random.default_rng(3)
    level, change = random.normal(20, 3, (600, 1)), random.normal(0, 0.5, (600, 1))
    for name, (controls, cases) in {"a": (270, 30), "b": (2, 38), "c": (9, 0), "d": (1, 7), "e": (12, 12)}.items():
        ill = np.repeat([0, 1], [controls, cases])
        values = level + change * ill + random.normal(0, 2, (600, 1)) + random.normal(0, 0.4, (600, len(ill)))
        if method != "limma":  # an older limma has another prior for unequal degrees of freedom
            values[:, 5:][random.random((600, len(ill) - 5)) < 0.2] = np.nan
        table = pd.DataFrame(values).rename(index="p{}".format, columns=(name + "{}").format)
        table = table.sample(frac=1 if method == "limma" or name in "abe" else 0.7, random_state=random)
        (tmp_path / name).mkdir()
        table.to_csv(tmp_path / name / "intensities.tsv", sep="\t", index_label="feature", na_rep="NA")
        sheet = pd.DataFrame({"sample": table.columns, "group": np.where(ill, "case", "control")})
        sheet.to_csv(tmp_path / name / "samples.tsv", sep="\t", index=False)
    keys = (
        'formula = "~ site + group"\ntests.t.term = "group"'
        if method == "limma"
        else 'batch = "site"\nkeep = "~ group"'
    )
    study, folders = tmp_path / "study.toml", [tmp_path / name for name in "abcde"]
    study.write_text(
        f'name = "x"\nvariables.group = ["control", "case"]\n[[steps]]\nname = "s"\nmethod = "{method}"\n{keys}'
    )

    fedomics.simulate(study, folders, out=tmp_path / "out")
    for tool, *arguments in (
        ["pooled", study, *folders, "--out", tmp_path / "expected"],
        ["agree", study, tmp_path / "out"],
    ):
        done = subprocess.run(
            [sys.executable, helpers.REFERENCE / "tools" / tool, *arguments], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


def changed(row, keep):
    """The intensities, with one complete feature's values only where `keep(sheet)`."""
    values, samples = fixture("intensities"), fixture("samples").join(fixture("batches"))
    values.loc[row] = values.loc[row].where(keep(samples))
    return values


@pytest.mark.parametrize(
    ("keep", "reason"),
    [
        (lambda s: s.site != "c", "measured at fewer than 3 sites"),
        (lambda s: s.index.isin(["s01", "s03", "s21", "s37"]), "under 5 values in all samples"),
        (lambda s: (s.tissue == "normal") | s.index.isin(["s02", "s22"]), "under 5 values in tissue = tumour"),
        (lambda s: (s.tissue == "normal") == (s.site == "a"), "its missing values confound batch with a kept term"),
    ],
)
def test_a_feature_that_is_left_out_has_its_reason_at_each_site(keep, reason):
    result = fedomics.simulate(steps(RBE), intensity_sites(values=changed("p001", keep)))
    for name in "ab":
        tables = result.sites[name].tables[RBE["method"]]
        assert tables["dropped"]["reason"].to_dict() == {"p001": reason}
        assert "p001" not in tables["corrected"].index


def test_a_level_that_a_feature_lacks_altogether_is_fine_but_has_no_test():
    sites = intensity_sites(values=changed("p001", lambda s: s.grade != "low"))
    limma = moderated("limma", "~ site + grade")
    limma["tests"] = {"t": {"term": "grade", "level": "mid"}, "u": {"term": "grade", "level": "high", "versus": "mid"}}
    result = fedomics.simulate(steps(limma, RBE | {"keep": "~ grade"}), sites)
    assert np.isnan(result["limma"]["t"].loc["p001", "logFC"])
    assert np.isfinite(result["limma"]["u"].loc["p001", "P.Value"])
    assert pooled_table(result, RBE["method"]).loc["p001"].count() == 32


@pytest.mark.parametrize(("values_in_c1", "min_group", "on_c1"), [(6, 5, True), (4, 5, False), (6, 7, False)])
def test_a_feature_is_centred_on_one_batch_only_if_that_has_enough_values(values_in_c1, min_group, on_c1):
    """Without the last batch, limma centres on the one before: the first plex of site c, samples 37 to 42."""
    values = changed("p001", lambda s: np.arange(48) < 36 + values_in_c1)
    sites = intensity_sites(values=values, b={"policy": {"min_group": min_group}})
    corrected = pooled_table(fedomics.simulate(steps(RBE | {"keep": "~ 1"}), sites), RBE["method"]).loc["p001"]
    means = values.loc["p001"].groupby(np.repeat(range(6), [10, 10, 8, 8, 6, 6])).mean().dropna()
    assert corrected.mean() == pytest.approx(means[4] if on_c1 else means.mean(), abs=1e-12)


@pytest.mark.parametrize("batch", ["site", "kit"])
def test_shares_of_variance_equal_a_direct_calculation(batch):
    values, samples = fixture("intensities").head(20), sheet()
    result = fedomics.simulate(steps(COMBAT | {"batch": batch, "keep": "~ tissue"}), intensity_sites(values=values))
    tumour, sites = (samples["tissue"] == "tumour").to_numpy(float), pd.get_dummies(samples[batch]).to_numpy(float)
    kept = np.outer(tumour, np.linalg.lstsq(np.column_stack([tumour, sites]), values.T)[0][0])
    for when, table in {"before": values, "after": pooled_table(result, "combat")}.items():
        rest = table.to_numpy().T - kept
        means = sites @ np.linalg.lstsq(sites, rest)[0]
        parts = np.array([means.var(axis=0), kept.var(axis=0), (rest - means).var(axis=0)])
        got = result["combat"]["variance"][[f"batch_{when}", f"kept_{when}"]]
        np.testing.assert_allclose(got.T, (parts / parts.sum(axis=0))[:2], atol=3e-3)


@pytest.mark.parametrize("batch", ["site", "kit"])
def test_combat_leaves_a_feature_that_is_constant_in_a_batch(batch):
    values = fixture("intensities").head(20)
    values.loc["p001", sheet()[batch].isin(["a", "old"])] = 17.5
    result = fedomics.simulate(steps(COMBAT | {"batch": batch}), intensity_sites(values=values))
    assert list(pooled_table(result, "combat").iloc[0]) == list(values.iloc[0])
    assert "constant in some batch" in result.summary()[-1]


def test_testing_corrected_values_says_that_it_overstates():
    result = fedomics.simulate(steps(RBE, moderated("limma", "~ tissue")), intensity_sites())
    assert "overstates significance" in result.summary()[-1] and "plex" in result.summary()[-1]


def test_log2_then_a_correction_equals_the_correction_of_logs():
    unlogged = (2 ** fixture("intensities")).fillna(0)
    result = fedomics.simulate(
        steps({"method": "log2"}, RBE, features={"zeros": "missing"}), intensity_sites(values=unlogged)
    )
    assert_same(pooled_table(result, RBE["method"]), fixture("rbe-plex"), 1e-11)


def sheet(**columns):
    return fixture("samples").join(fixture("batches")).assign(**columns)


@pytest.mark.parametrize(
    ("study", "sites", "message"),
    [
        (steps(RBE), intensity_sites(samples=sheet(plex=[9] + [1] * 47)), "^site a: the batch '9' has one sample"),
        (
            steps(RBE),
            intensity_sites(samples=sheet(plex=lambda s: s.tissue)),
            "'tissue' cannot be told apart from 'plex'",
        ),
        (
            steps(COMBAT | {"batch": "kit"}),
            intensity_sites(samples=sheet(tissue=lambda s: np.where(s.kit == "old", "normal", "tumour"))),
            "'kit' cannot be told apart from .*'tissue'",
        ),
        (steps(RBE | {"keep": "~ patient"}), intensity_sites(), "`keep` cannot hold 'patient'"),
        (steps(RBE | {"batch": "age"}), intensity_sites(), "not site or a factor"),
        (steps({"method": "combat"}), helpers.sites(), "raw counts.*logcpm.*site in the formula"),
        (steps({"method": "combat"}), intensity_sites(values=fixture("counts")), "raw counts.*logcpm"),
        (steps(TESTS["voom-t"], RBE), helpers.sites(), "raw counts.*logcpm"),
        (steps({"method": "log2", "add": 1}, RBE), helpers.sites(), "raw counts.*logcpm"),
        (steps({"method": "log2"}, RBE), intensity_sites(), "logged already"),
        (steps(RBE, TESTS["voom-t"]), intensity_sites(), "takes counts"),
        (steps(TESTS["voom-t"]), intensity_sites(), "takes counts"),
        (steps(RBE), intensity_sites(values=2 ** fixture("intensities")), 'unlogged.*"log2"'),
        (steps(RBE), intensity_sites(values=fixture("intensities").fillna(0)), 'zeros = "missing"'),
        (
            steps({"method": "log2"}, RBE),
            intensity_sites(values=(2 ** fixture("intensities")).fillna(0)),
            'zeros = "missing"',
        ),
        (
            steps({"method": "log2", "add": 1}, RBE),
            intensity_sites(values=(2 ** fixture("intensities")).fillna(0)),
            'zeros = "missing"',
        ),
        (steps(RBE), intensity_sites(values=fixture("intensities").fillna(-np.inf)), "is infinite"),
    ],
)
def test_refusals_name_the_cause_before_any_expression_leaves(study, sites, message, released):
    with pytest.raises(fedomics.FedomicsError, match=message):
        fedomics.simulate(study, sites)
    assert not any(part.release.uses_expression for part in released)


@pytest.mark.parametrize("step", [RBE | {"batch": "site", "keep": "~ tissue"}, moderated("limma", "~ site + tissue")])
def test_a_coefficient_that_missing_values_leave_to_one_sample_is_never_opened(step, monkeypatch):
    opened, open_total = [], Hub._open
    monkeypatch.setattr(
        Hub, "_open", lambda hub, part: opened.append((part.release, open_total(hub, part))) or opened[-1][1]
    )
    values = changed("p001", lambda s: ((s.tissue == "normal") != (s.site == "c")) | (s.index == "s22"))
    for _ in range(2):
        tables = fedomics.simulate(steps(step), intensity_sites(values=values))[step["method"]]
    assert "resting on one sample" in tables["dropped"].loc["p001", "reason"]
    first, second = (total for release, total in opened if release.name == "normal-equations")
    assert list(np.flatnonzero((first != second).any(axis=0))) == [0]
    assert np.abs(first[:, 0]).min() > 1e6


def test_a_lone_value_cannot_be_solved_from_two_means():
    values = changed("p001", lambda s: (s.site != "c") | (s.index == "s37"))
    result = fedomics.simulate(
        steps(moderated("limma", "~ site + tissue"), {"method": "remove-batch-effect"}), intensity_sites(values=values)
    )
    centre = pooled_table(result, "remove-batch-effect").loc["p001"].mean()
    assert centre == pytest.approx(result["limma"]["t"].loc["p001", "AveExpr"], abs=1e-8)
    shares = result["remove-batch-effect"]["variance"]
    assert shares.loc["p001"].isna().all() and shares.loc["p002"].notna().all()


@pytest.mark.parametrize("method", ["limma", "remove-batch-effect", "combat"])
def test_a_complete_matrix_sends_its_design_once_and_gives_what_it_would_beside_a_gap(method):
    random, samples = np.random.default_rng(5), sheet()
    covariates = [f"x{number}" for number in range(12)]
    samples[covariates] = random.normal(50, 10, (len(samples), len(covariates)))
    terms = " + ".join(["tissue", *covariates])
    step = (
        moderated(method, f"~ plex + {terms}") if method == "limma" else RBE | {"method": method, "keep": f"~ {terms}"}
    )
    study = steps(step)
    study["variables"] = study["variables"] | dict.fromkeys(covariates, "number")
    complete = pd.DataFrame(random.normal(20, 1, (300, len(samples))), columns=samples.index).rename("p{}".format)
    unusable = complete.head(1).rename({"p0": "rare"}).where(lambda row: row.isin(row.iloc[0, [0, 20, 40]].tolist()))

    results = [
        fedomics.simulate(study, intensity_sites(values=values, samples=samples), public_data=True)
        for values in (complete, pd.concat([complete, unusable]))
    ]
    assert_same(*(r["limma"]["t"] if method == "limma" else pooled_table(r, method) for r in results), 1e-10)
    assert list(results[1][method]["dropped"].index) == ["rare"]
    assert 2 * results[0].run["bytes_sent"]["a"] < results[1].run["bytes_sent"]["a"]


def test_with_many_batches_a_feature_is_centred_where_limma_centres_it():
    """Forty batches take two words for their presence. The 30th is the last but for the final one."""
    random, batch = np.random.default_rng(6), np.repeat(np.arange(40), 5)
    samples = pd.DataFrame({"site": np.array(list("abcd"))[batch // 10], "plex": batch + 10}).rename("s{}".format)
    values = pd.DataFrame(random.normal(20, 1, (30, 200)), columns=samples.index).rename("p{}".format)
    values.loc["p1", (batch == 3) | ((batch > 29) & (batch < 39))] = np.nan
    values.loc["p2", (batch > 29) & (batch < 39)] = np.nan
    result = fedomics.simulate(steps(RBE | {"keep": "~ 1"}), intensity_sites(values=values, samples=samples))
    centres = pooled_table(result, RBE["method"]).mean(axis=1)
    assert centres["p1"] == pytest.approx(values.loc["p1", batch == 29].mean(), abs=1e-12)
    assert centres["p2"] == pytest.approx(values.loc["p2"].mean(), abs=1e-12)
