import tomllib

import helpers
import numpy as np
import pandas as pd
import pytest
import saving
import tomli_w
from typer.testing import CliRunner

import fedomics
from fedomics.cli.preparing import commands


def run(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)))


@pytest.fixture
def study(tmp_path):
    (tmp_path / "agreed.toml").write_text(tomli_w.dumps(helpers.study()))
    return tmp_path / "agreed.toml"


def test_check_sums_up_a_sound_folder_and_lists_what_would_leave(tmp_path, study):
    folder, site = helpers.write_sites(tmp_path / "sites")[0], helpers.sites()["a"]
    before = sorted(folder.iterdir())
    done = run("check", study, folder)
    assert done.exit_code == 0, done.output
    sizes, groups = site.counts.sum(), site.samples["tissue"].value_counts()
    assert f"tissue: {groups['normal']} normal, {groups['tumour']} tumour" in done.stdout
    assert f"library sizes: {sizes.min():,} ('{sizes.idxmin()}') to {sizes.max():,}" in done.stdout
    assert "400 features" in done.stdout and "feature-overlap:" in done.stdout and "No problems" in done.stdout
    assert sorted(folder.iterdir()) == before


def test_check_and_a_run_report_every_problem_at_once(tmp_path, study):
    site = helpers.sites()["a"]
    counts, sheet = site.counts.astype(float), site.samples.astype(object)
    first, second, third, fourth, fifth = sheet.index[:5]
    counts.loc["g001", first], counts.loc["g002", second], counts[third] = -1, np.nan, 0
    counts = counts.rename(index={"g004": "g003", "g005": "__no_feature"}, columns={fourth: f"{fourth}_L001"})
    sheet.loc[first, "tissue"], sheet.loc[second, "tissue"], sheet.loc[fifth, "age"] = "tumor", "\x1b[2Jnorml", None
    files = {"counts.csv": counts.to_csv(), "samples.csv": sheet.to_csv(), "site.toml": 'exclude = ["nobody"]'}
    folder = saving.write(tmp_path / "a", files)
    study.write_text(tomli_w.dumps(helpers.study(top={"precision": "exact"})))

    done = run("check", study, folder)
    expected = [
        f"samples.csv: column 'tissue' is 'tumor' for '{first}'",
        '"tumor" = "tumour"',
        'norml" = "normal"',
        f"samples.csv: column 'age' has no value for '{fifth}'",
        "`exclude` lists 'nobody'",
        f'"{fourth}_L001" = "{fourth}"',
        f"counts.csv: the count of feature 'g001' in '{first}' is negative",
        f"counts.csv: the count of feature 'g002' in '{second}' is missing",
        f"counts.csv: there are no counts at all for '{third}'",
        "counts.csv: the feature 'g003' is on several rows",
    ]
    assert done.exit_code == 1 and "error: 9 problems" in done.stderr and "allow_exact" in done.stderr
    assert [text for text in expected if text not in done.stderr] == []
    assert "summary rows '__no_feature'" in done.stdout and "\x1b" not in done.output
    with pytest.raises(fedomics.InputError, match="site a: 8 problems") as refusal:
        fedomics.simulate(study, [folder])
    assert [text for text in expected if text not in str(refusal.value)] == []


def test_check_goes_on_to_the_matrix_when_the_sheet_cannot_be_read(tmp_path, study):
    done = run("check", study, saving.write(tmp_path / "a", {"counts.csv": "id,a\ng,-5\n", "samples.csv": ""}))
    assert "1. samples.csv: the file is empty" in done.stderr and "2. counts.csv: the count" in done.stderr


def test_check_finds_what_the_steps_would_refuse(tmp_path, study):
    site = helpers.intensity_sites()["a"]
    sheet = site.samples.assign(plex=["solo", *site.samples["plex"][1:]])
    saving.write(tmp_path, {"intensities.csv": (2**site.intensities).fillna(0).to_csv(), "samples.csv": sheet.to_csv()})
    study.write_text(tomli_w.dumps(helpers.steps({"method": "log2"}, {"method": "combat", "batch": "plex"})))
    done = run("check", study, tmp_path)
    assert "2 problems" in done.stderr and "which has no log" in done.stderr and "'solo' has one sample" in done.stderr


@pytest.mark.parametrize("form", ["text", "h5ad", "STAR", "series matrix", "MaxQuant", "logs", "zeros"])
def test_a_drafted_study_runs_and_names_no_sample(tmp_path, form):
    is_counts, logs = form in ("text", "h5ad", "STAR"), helpers.fixture("intensities")
    values = None if is_counts else {"logs": logs, "zeros": (2**logs).fillna(0)}.get(form, 2**logs)
    save = (saving.ANY | saving.COUNTS | saving.INTENSITIES).get(form, saving.ANY["text"])
    for name, site in helpers.sites(counts=values).items():
        (tmp_path / name).mkdir()
        sheet = site.samples.assign(surname="Name" + site.samples.index, batch=np.arange(len(site.samples)) % 3)
        sheet["line"] = "L" + sheet["patient"].astype(str).str[-1]
        save(tmp_path / name, site.counts, sheet, "counts" if is_counts else "intensities")
    done = run("init", tmp_path / "a", "--out", tmp_path / "study.toml")
    assert done.exit_code == 0, done.exception
    text = (tmp_path / "study.toml").read_text()
    variables = tomllib.loads(text)["variables"]
    assert {name: variables.get(name) for name in ("tissue", "age", "patient", "batch", "line", "surname")} == {
        "tissue": ["normal", "tumour"],
        "age": "number",
        "patient": "within-site",
        "batch": "within-site",
        "line": "within-site",
        "surname": None,
    }
    assert not any(id_ in text for id_ in helpers.fixture("samples").index)

    got = fedomics.simulate(tmp_path / "study.toml", [tmp_path / name for name in "abc"])["test"]["tumour"]
    step = {
        "method": "edger-lrt" if is_counts else "limma",
        "formula": "~ site + tissue",
        "tests": {"t": helpers.TUMOUR},
    }
    want = fedomics.simulate(helpers.steps(step), helpers.sites() if is_counts else helpers.intensity_sites())
    np.testing.assert_allclose(got["logFC"], want[step["method"]]["t"]["logFC"], atol=1e-8)


def test_a_drafted_site_toml_finds_the_files_and_leaves_its_guesses_to_the_user(tmp_path, study):
    site = helpers.sites()["a"]
    sheet = site.samples.rename(columns={"tissue": "Gewebe", "age": "age_y"}).replace("tumour", "tumor")
    files = {"export May.csv": site.counts.add_suffix("_L1").to_csv(), "clinical.csv": sheet.to_csv()}
    folder = saving.write(tmp_path / "a", files)
    assert run("init", folder, "--study", study).exit_code == 0
    draft = (folder / "site.toml").read_text()
    assert tomllib.loads(draft)["files"] == {"counts": "export May.csv", "samples": "clinical.csv"}
    assert run("check", study, folder).exit_code == 1

    (folder / "site.toml").write_text(draft.replace("\n# ", "\n"))
    cohort = fedomics.inputs.site.load(
        folder, saving.rules(columns={"tissue": ("normal", "tumour"), "age": "number"})
    ).cohort
    assert cohort.samples.to_dict() == site.samples[["tissue", "age"]].to_dict()
    np.testing.assert_array_equal(cohort.values.T, site.counts)

    assert "exists already" in str(run("init", folder, "--site").exception)
    assert run("init", folder, "--site", "--out", tmp_path / "again.toml").exit_code == 0
    assert tomllib.loads((tmp_path / "again.toml").read_text()) == tomllib.loads((folder / "site.toml").read_text())


def test_text_in_a_sheet_cannot_add_keys_to_a_draft(tmp_path):
    odd = 'x"]\nprecision = "exact'
    sheet = pd.DataFrame({'arm" = 1 #': [odd, odd, "control", "control"]}, [*"abcd"])
    saving.write(tmp_path / "a", {"counts.csv": "id,a,b,c,d\ng,1,2,3,4\n", "samples.csv": sheet.to_csv()})
    assert run("init", tmp_path / "a", "--out", tmp_path / "study.toml").exit_code == 0
    drafted = tomllib.loads((tmp_path / "study.toml").read_text())
    assert drafted["variables"] == {'arm" = 1 #': ["control", odd]} and "precision" not in drafted


def test_a_folder_without_a_sheet_gets_a_batch_correction(tmp_path):
    for name, site in helpers.intensity_sites().items():
        saving.write(tmp_path / name, {"intensities.csv": site.intensities.to_csv()})
    assert run("init", tmp_path / "a", "--out", tmp_path / "study.toml").exit_code == 0
    result = fedomics.simulate(tmp_path / "study.toml", [tmp_path / name for name in "abc"])
    assert result.run["steps"]["correction"]["batch_after"] < 0.01
