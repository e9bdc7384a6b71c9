import os
import subprocess
import sys

import pandas as pd
import pytest

from fedomics.stats.compiled import COMPILING


def fedomics(*arguments, **environment):
    command = [sys.executable, "-m", "fedomics", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=300)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Run twice, starting with no compiled kernels."""
    folder, cache = tmp_path_factory.mktemp("demo"), str(tmp_path_factory.mktemp("cache"))
    return folder, [fedomics("demo", "--out", folder, NUMBA_CACHE_DIR=cache) for _ in range(2)]


def test_the_demo_finds_what_was_planted_and_says_where_the_report_is(demo):
    folder, (done, _) = demo
    assert done.returncode == 0, done.stderr
    assert str(folder / "results" / "report.html") in done.stdout
    table = pd.read_csv(folder / "results/lrt/disease.tsv", sep="\t", index_col=0)
    called = table[table["FDR"] < 0.05]
    truth = pd.read_csv(folder / "truth.tsv", sep="\t", index_col=0).loc[called.index, "logFC"]
    assert len(called) > 300
    assert (truth == 0).mean() < 0.12
    assert truth.corr(called["logFC"]) > 0.9


def test_only_the_first_run_compiles_and_both_give_the_same_bytes(demo):
    folder, (first, second) = demo
    assert COMPILING in first.stderr
    assert COMPILING not in second.stderr
    assert (folder / "results/lrt/disease.tsv").read_bytes() == (
        folder / "results/earlier/1/lrt/disease.tsv"
    ).read_bytes()


def test_the_demo_never_replaces_a_users_file(tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    assert fedomics("demo", "--out", tmp_path).returncode == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("sites", "options", "message"),
    [
        (["harbour", "hillside"], [], "min_sites"),
        (["harbour", "hillside", "riverside"], ["--precision", "exact"], "allow_exact"),
        (["harbour", "hillside", "riverside"], ["--precision", "high"], "protected, exact"),
        (["harbour", "hillside", "nowhere"], [], "site nowhere: "),
        (["harbour", "hillside", "harbour"], [], "appears twice"),
    ],
)
def test_a_failure_is_a_few_lines_and_leaves_nothing(demo, tmp_path, sites, options, message):
    folder, _ = demo
    folders = [folder / "sites" / site for site in sites]
    done = fedomics("simulate", folder / "study.toml", *folders, "--out", tmp_path / "out", *options)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr and len(done.stderr.splitlines()) <= 4
    assert not (tmp_path / "out").exists()


def test_help_does_not_load_the_numerical_stack():
    done = fedomics("--help", PYTHONPROFILEIMPORTTIME="1")
    assert "simulate" in done.stdout
    assert "typer" in done.stderr and "numpy" not in done.stderr
