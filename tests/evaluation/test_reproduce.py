"""`reproduce.R`, run by the installed R, gives the run's own tables."""

import json
import shutil
import subprocess
from functools import cache

import helpers
import options
import pandas as pd
import pytest

import fedomics
from fedomics.evaluation.export import export
from fedomics.report.reproduce import reproduce_script

QUASI = ("joint", "treat", "robust", "sites", "site-slopes", "lengths", "paired", "fixed")
ONLY_IN_EDGER_4 = (*(f"ql-{case}" for case in QUASI), "lrt-robust", "limma-robust")
VOOM = helpers.study(method="voom")


@cache
def has_edger_4():
    helpers.require(shutil.which("Rscript"), "R with edgeR")
    return not subprocess.run(["Rscript", "-e", 'quit(status = packageVersion("edgeR") < "4.4.0")']).returncode


def run_script(folder, sites, out="r"):
    has_edger_4()
    command = ["Rscript", folder / "ours/reproduce.R", *sites, "--out", folder / out]
    return subprocess.run(command, capture_output=True, text=True)


def reproduce(study, cut, folder):
    sites = cut if isinstance(cut, list) else options.write(cut, folder / "sites")
    result = fedomics.simulate(study, sites, out=folder / "ours", precision="exact", public_data=True)
    script = folder / "ours/reproduce.R"
    assert script.read_text() == reproduce_script(json.loads((folder / "ours/run.json").read_bytes()))
    return result, run_script(folder, sites)


def assert_same_tables(result, done, folder, limit=1e-4):
    assert done.returncode == 0, done.stderr
    for step, details in result.run["steps"].items():
        for test in details["comparisons"]:
            want = pd.read_csv(folder / "r" / step / f"{test}.tsv", sep="\t", index_col=0)
            assert sorted(want.index) == sorted(result[step][test].index)
            assert options.errors(result[step][test], want).max(axis=None) < limit, (step, test)
            assert f"{step}/{test}.tsv agrees" in done.stderr


def step(name, method, formula, **keys):
    tests = {key: keys.pop(key) for key in list(keys) if isinstance(keys[key], dict)}
    return {"name": name, "method": method, "formula": formula, "tests": tests, **keys}


@pytest.mark.parametrize("offsets", ["ql-lengths", "lrt-gene-offsets"])
def test_steps_on_counts(offsets, tmp_path):
    """Nothing here depends on which version of edgeR estimates a prior."""
    fixed, large = {"dispersion": 0.2}, helpers.TUMOUR | {"lfc": 0.5}
    study = helpers.steps(
        step("paired", "edger-lrt", "~ patient + tissue", t=helpers.TUMOUR, large=large, **fixed),
        step("cells", "edger-lrt", "~ tissue * grade", t=options.DIFFERENCES, joint=options.JOINT, **fixed),
        step("by-site", "edger-lrt", "~ site * tissue", t=options.BY_SITE, offsets="samples", **fixed),
        step("v", "voom", "~ site + grade", t=options.AGAINST_TWO, any={"term": "grade"}, normalization="RLE"),
        step("v2", "voom", "~ site * tissue + age", t=options.BY_SITE, age={"term": "age", "lfc": 0.01}, robust=True),
        {"method": "logcpm"},
        step("l", "limma", "~ site + tissue", t=large, trend=True),
    )
    result, done = reproduce(study, options.sites(offsets), tmp_path)
    assert_same_tables(result, done, tmp_path)


@pytest.mark.parametrize("case", ONLY_IN_EDGER_4)
def test_what_needs_edger_4_is_reproduced_or_says_so(case, tmp_path):
    if not has_edger_4() and case not in ("ql-joint", "lrt-robust"):
        pytest.skip("needs edgeR 4.4")
    result, done = reproduce(options.study(case), options.sites(case), tmp_path)
    if has_edger_4():
        # edgeR's tables of the deviance's moments are approximate.
        assert_same_tables(result, done, tmp_path, limit=2e-3 if case.startswith("ql") else 2e-4)
    elif case.startswith("ql"):
        assert done.returncode and "needs edgeR 4.4" in done.stderr
    else:
        want = pd.read_csv(tmp_path / "r/step/dispersions.tsv", sep="\t", index_col=0)
        assert (want["trended"] / result["step"]["dispersions"]["trended"] - 1).abs().max() < 1e-3
        assert "follows edgeR 4.4" in done.stderr


def test_corrections(tmp_path):
    study = helpers.steps(
        {"method": "remove-batch-effect", "batch": "plex", "keep": "~ tissue + age", "site_order": ["c", "a", "b"]},
        {"method": "combat", "batch": "kit", "keep": "~ tissue"},
    )
    result, done = reproduce(study, helpers.intensity_sites(), tmp_path)
    assert done.returncode == 0, done.stderr
    for name, site in result.sites.items():
        for method in ("remove-batch-effect", "combat"):
            got = site.tables[method]["corrected"]
            want = pd.read_csv(tmp_path / f"r/sites/{name}/{method}/corrected.tsv", sep="\t", index_col=0)
            pd.testing.assert_frame_equal(got, want.loc[got.index], atol=1e-6, rtol=0, check_names=False)
            assert len(got) == len(want)


def test_users_text_stays_text_and_the_sample_rules_apply(tmp_path):
    odd = 'x"); file.create("owned"); ("\\é'
    samples = helpers.fixture("samples").replace({"tissue": {"tumour": odd}}).rename(columns={"tissue": "cell type"})
    samples["function"] = samples["age"].mask(samples.index == "s01")
    study = {
        "name": f"a\n{odd}",
        "variables": {"cell type": ["normal", odd], "function": "number"},
        "samples": {"keep": {"grade": ["low", "high"]}, "drop_missing": True},
        "steps": [step("it's", "voom", "~ site + function + `cell type`", t={"term": "cell type"})],
    }
    names = {"g011": "=cmd()", "g012": 'the "5\'" end', "g013": "-1", "g014": "NA?", "g015": "é"}
    result, done = reproduce(study, helpers.sites(None, helpers.fixture("counts").rename(names), samples), tmp_path)
    want, got = ((tmp_path / side / "it's/t.tsv").read_text("utf-8").splitlines() for side in ("ours", "r"))
    assert [line.split("\t")[0] for line in got] == [line.split("\t")[0] for line in want]
    assert "'=cmd()" in "".join(got)
    result["it's"]["t"] = result["it's"]["t"].rename({"=cmd()": "'=cmd()"})
    assert result.run["steps"]["it's"]["samples"] == 31
    assert_same_tables(result, done, tmp_path)
    assert 'file.create("owned")' not in (tmp_path / "ours/reproduce.R").read_text()


def test_formulas_without_main_effects_and_site_interactions_in_pairs(tmp_path):
    fixed = {"dispersion": 0.2}
    study = helpers.steps(
        step("means", "edger-lrt", "~ 0 + tissue:grade", t=options.DIFFERENCES, **fixed),
        step("nested", "voom", "~ site + grade/tissue", t={"term": "grade:tissue"}),
        step("slopes", "voom", "~ site + tissue:age", t={"term": "tissue:age"}),
        step("pairs", "edger-lrt", "~ patient + tissue + site:tissue", t=options.BY_SITE, **fixed),
    )
    assert_same_tables(*reproduce(study, helpers.sites(), tmp_path), tmp_path)


def rewrite(name, change):
    return lambda folder: (folder / name).write_text(change((folder / name).read_text()))


def settings(text):
    return lambda folder: (folder / "site.toml").write_text(text)


ONLY_FEDOMICS_READS = {
    "exclusions": settings('exclude = ["s01"]\n[policy]\nmin_group = 6\n'),
    "levels": settings('[policy]\nmin_group = 6\n[levels.tissue]\nnormal = "tumour"\ntumour = "normal"\n'),
    "semicolons": rewrite("counts.tsv", lambda text: text.replace("\t", ";")),
    "a summary row": rewrite("counts.tsv", lambda text: text + "__no_feature" + "\t9000" * 20 + "\n"),
    "a title": rewrite("samples.tsv", lambda text: "Our patients\n" + text),
}


@pytest.mark.parametrize("case", ONLY_FEDOMICS_READS)
def test_what_only_fedomics_reads_is_refused_until_it_is_exported(case, tmp_path):
    sites = options.write(helpers.sites(), tmp_path / "sites")
    ONLY_FEDOMICS_READS[case](sites[0])
    study = VOOM | {"samples": {"keep": {"grade": ["low", "high"]}}}
    result, refused = reproduce(study, sites, tmp_path)
    assert refused.returncode and "fedomics export" in refused.stderr
    assert not (tmp_path / "r").exists()
    export(study, sites, tmp_path / "plain")
    assert_same_tables(result, run_script(tmp_path, (tmp_path / "plain").iterdir()), tmp_path)


def test_an_export_keeps_lengths_and_the_order_of_batches(tmp_path):
    study = helpers.study(dispersion=0.2)
    export(study, options.sites("ql-lengths"), tmp_path / "plain")
    result = fedomics.simulate(
        study, options.sites("ql-lengths"), out=tmp_path / "ours", precision="exact", public_data=True
    )
    assert_same_tables(result, run_script(tmp_path, (tmp_path / "plain").iterdir()), tmp_path)

    study, cut = helpers.steps({"method": "remove-batch-effect", "batch": "plex"}), helpers.intensity_sites()
    usual = fedomics.simulate(study, cut).sites["a"].tables["remove-batch-effect"]["corrected"]
    cut = helpers.intensity_sites(c={"last_batch": str(cut["c"].samples["plex"].min())})
    got = fedomics.simulate(study, cut, out=tmp_path / "ours").sites["a"].tables["remove-batch-effect"]["corrected"]
    export(study, cut, tmp_path / "batches")
    assert not run_script(tmp_path, (tmp_path / "batches").iterdir(), "r2").returncode
    want = pd.read_csv(tmp_path / "r2/sites/a/remove-batch-effect/corrected.tsv", sep="\t", index_col=0)
    assert (got - want).abs().max(axis=None) < 1e-6 < 0.01 < (got - usual).abs().max(axis=None)


def test_other_data_than_the_runs_never_pass_in_silence(tmp_path):
    sites = options.write(helpers.sites(), tmp_path / "sites")
    settings("# Ours\npolicy.min_group = 6\n[peers]\n")(sites[0])
    assert_same_tables(*reproduce(VOOM, sites, tmp_path), tmp_path)
    assert "each of the run's sites" in run_script(tmp_path, sites[:2], "fewer sites").stderr

    rewrite("samples.tsv", lambda text: text.replace("tumour", "normal", 3))(sites[0])
    assert "lrt/t.tsv DIFFERS" in run_script(tmp_path, sites, "relabelled").stderr
    rewrite("samples.tsv", lambda text: "".join(text.splitlines(keepends=True)[:-1]))(sites[0])
    assert "the run had 48 samples" in run_script(tmp_path, sites, "fewer samples").stderr
