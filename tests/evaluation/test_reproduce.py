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
from fedomics.report.reproduce import reproduce_script

ONLY_IN_EDGER_4 = ("ql-joint", "ql-treat", "ql-robust", "ql-sites", "ql-lengths", "lrt-robust", "limma-robust")


@cache
def has_edger_4():
    helpers.require(shutil.which("Rscript"), "R with edgeR")
    return not subprocess.run(["Rscript", "-e", 'quit(status = packageVersion("edgeR") < "4.4.0")']).returncode


def reproduce(study, cut, folder):
    has_edger_4()
    sites = options.write(cut, folder / "sites")
    result = fedomics.simulate(study, sites, out=folder / "ours", precision="exact", public_data=True)
    script = folder / "ours/reproduce.R"
    assert script.read_text() == reproduce_script(json.loads((folder / "ours/run.json").read_bytes()))
    return result, subprocess.run(["Rscript", script, *sites, "--out", folder / "r"], capture_output=True, text=True)


def assert_same_tables(result, done, folder, limit=1e-4):
    assert done.returncode == 0, done.stderr
    for step, details in result.run["steps"].items():
        for test in details["comparisons"]:
            want = pd.read_csv(folder / "r" / step / f"{test}.tsv", sep="\t", index_col=0)
            assert sorted(want.index) == sorted(result[step][test].index)
            assert options.errors(result[step][test], want).max(axis=None) < limit, (step, test)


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
        # Some abundant genes have no counts in a group, and edgeR's own answer then moves by 4e-3 with the coding.
        assert_same_tables(result, done, tmp_path, limit=1e-2)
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
    result, done = reproduce(study, helpers.sites(samples=samples), tmp_path)
    assert result.run["steps"]["it's"]["samples"] == 31
    assert_same_tables(result, done, tmp_path)
    assert 'file.create("owned")' not in (tmp_path / "ours/reproduce.R").read_text()
