"""The command line on public data, against pooled edgeR 4.4.1, limma 3.62.1 and sva 3.46.0."""

import json
import re
import shutil
import subprocess
import sys

import helpers
import pandas as pd
import pytest

import fedomics

DEFAULT = ["brca/lrt", "brca/subtypes", "melanoma/lrt", "melanoma/lrt-uq", "kidney/lrt", "hapmap/lrt", "hapmap/lrt-rle"]
DEFAULT += ["brca/ql", "brca/ql-robust", "melanoma/ql", "melanoma/lrt-robust", "kidney/ql", "hapmap/ql"]
LINEAR = ["ecoli/rbe", "quartet/rbe", "serum/rbe", "ecoli/combat", "breast-pairs/combat", "ecoli/limma", "serum/limma"]
LINEAR += [f"{name}/voom" for name in ("brca", "melanoma", "kidney", "hapmap", "mammary")]
TINY = ["oral/lrt", "mammary/lrt", "oral/ql", "mammary/ql"]


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(("name", "exact"), [(name, False) for name in DEFAULT] + [(n, True) for n in DEFAULT + TINY])
def test_agrees_with_pooled_edger(name, exact, tmp_path):
    study, sites = helpers.real_study(name)
    python(
        "-m", "fedomics", "simulate", study, *sites, "--out", tmp_path, *["--precision=exact", "--public-data"] * exact
    )
    figures = python(helpers.REFERENCE / "tools" / "agree", study, tmp_path, *["--exact"] * exact)

    if name in ("melanoma/lrt", "melanoma/lrt-uq") and exact:
        assert float(re.search(r"tagwise RMSE: (\S+)", figures)[1]) < 1e-7
    if name in ("brca/lrt", "brca/subtypes") and not exact:
        run = json.loads((tmp_path / "run.json").read_text())
        assert run["rounds"] <= 40
        assert max(run["bytes_sent"].values()) <= 40e6


@pytest.mark.parametrize("name", LINEAR)
def test_agrees_with_pooled_limma_and_sva(name, tmp_path):
    study, sites = helpers.real_study(name)
    python("-m", "fedomics", "simulate", study, *sites, "--out", tmp_path, *["--public-data"] * ("mammary" in name))
    python(helpers.REFERENCE / "tools" / "agree", study, tmp_path)

    run = json.loads((tmp_path / "run.json").read_text())
    assert run["rounds"] <= 8 or "voom" in name
    if name == "ecoli/rbe":
        assert run["steps"]["rbe"]["batch_after"] < 0.001 < 0.9 < run["steps"]["rbe"]["batch_before"]


@pytest.mark.parametrize("name", TINY)
def test_the_default_policy_refuses_tiny_studies(name):
    with pytest.raises(fedomics.PolicyError, match="min_group"):
        fedomics.simulate(*helpers.real_study(name))


def test_another_design_agrees_with_the_installed_r(tmp_path):
    """An older edgeR estimates the prior degrees of freedom differently, so compare what does not depend on them."""
    helpers.require(shutil.which("Rscript"), "R with edgeR")
    study, sites = helpers.real_study("melanoma/lrt")
    text = study.read_text().replace("~ condition", "~ prior_ipilimumab * condition")
    (tmp_path / "study.toml").write_text(text.replace("[variables]", '[variables]\nprior_ipilimumab = ["no", "yes"]'))
    python(helpers.REFERENCE / "tools" / "pooled", tmp_path / "study.toml", *sites, "--out", tmp_path / "r")

    want = pd.read_csv(tmp_path / "r/lrt/dispersions.tsv", sep="\t", dtype={"feature": str}).set_index("feature")
    got = fedomics.simulate(tmp_path / "study.toml", sites, precision="exact", public_data=True)["lrt"]["dispersions"]
    assert list(got.index) == list(want.index)
    assert (got / want - 1)[["common", "trended"]].abs().max(axis=None) < 1e-4
