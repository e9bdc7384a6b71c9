import subprocess
import sys

import helpers
import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import fixture

import fedomics
from fedomics.fedrbe import run_fedrbe


def read(path, separator="\t"):
    return pd.read_csv(path, sep=separator, index_col=0)


@pytest.mark.parametrize("name", ["ecoli", "quartet"])
def test_equals_what_fedrbe_wrote(name, tmp_path):
    helpers.real_study(f"{name}/rbe")
    root = helpers.REFERENCE / "fedrbe" / name
    folders = sorted((root / "sites").iterdir())
    subprocess.run([sys.executable, "-m", "fedomics", "fedrbe", *folders, "--out", tmp_path], check=True)
    again = fedomics.simulate(tmp_path / "study.toml", folders)

    for folder in folders:
        own = tmp_path / "sites" / folder.name
        got, want = (
            read(own / "only_batch_corrected_data.csv"),
            read(root / "expected" / folder.name / "only_batch_corrected_data.csv.gz"),
        )
        assert (got.index.name, list(got.columns)) == (want.index.name, list(want.columns))
        pd.testing.assert_frame_equal(got, want.loc[got.index], rtol=0, atol=1e-12)
        small_groups = read(own / "correction/dropped.tsv").loc[
            want.dropna(how="all").index.difference(got.index), "reason"
        ]
        assert small_groups.str.startswith("under 5 values in").all() and len(small_groups) < 0.01 * len(want)
        assert all(feature in (own / "report.txt").read_text() for feature in small_groups.index)
        corrected = again.sites[folder.name].tables["correction"]["corrected"]
        np.testing.assert_array_equal(corrected, got.loc[corrected.index])


def write_folders(root, values=None, *, inside=False, rows=True, separator="\t", by_site=None, **keys):
    """`inside` puts the covariates in the data file, and `rows` makes its rows features."""
    for name, site in helpers.intensity_sites(values=values).items():
        design = site.samples.assign(tumour=(site.samples["tissue"] == "tumour").astype(int))
        config = {"data_filename": "data.csv", "separator": separator, "expression_file_flag": rows, "index_col": "id"}
        config |= keys | (by_site or {}).get(name, {})
        data = site.intensities.T.join(design[config.get("covariates", [])]) if inside else site.intensities.T
        (root / name).mkdir()
        (data.T if rows else data).to_csv(root / name / "data.csv", sep=separator, index_label="id")
        if not inside:
            design.to_csv(root / name / "design.csv", sep=";")
            config |= {"design_filename": "design.csv", "design_separator": ";"}
        (root / name / "config.yaml").write_text(yaml.safe_dump({"flimmaBatchCorrection": config}))
    return [root / name for name in "abc"]


def corrected(root, folders, separator="\t", name="only_batch_corrected_data.csv"):
    run_fedrbe(folders, root / "out")
    return pd.concat([read(root / "out/sites" / site / name, separator) for site in "abc"], axis=1).sort_index()


COMPLETE = fixture("intensities").head(20)
KEPT = {"covariates": ["tumour", "age"], "batch_col": "plex"}


@pytest.mark.parametrize(
    ("answer", "options"),
    [
        ("rbe-site", {"inside": True}),
        ("rbe-site", {"inside": True, "rows": False, "separator": ","}),
        ("rbe-site", {"covariates": None, "position": None, "normalizationMethod": None, "smpc": False}),
        ("rbe-plex", KEPT),
        ("rbe-plex", KEPT | {"rows": False, "index_col": 0}),
        ("rbe-plex", KEPT | {"covariates": ["tissue", "age"]}),
        ("rbe-plex", KEPT | {"values": 2**COMPLETE - 1, "normalizationMethod": "log2(x+1)"}),
        ("rbe-plex", KEPT | {"by_site": {"a": {"covariates": ["tumour", "age", "norm_factor"]}}}),
    ],
)
def test_layouts_and_settings_give_limmas_answer(tmp_path, answer, options):
    got = corrected(
        tmp_path, write_folders(tmp_path, **({"values": COMPLETE} | options)), options.get("separator", "\t")
    )
    np.testing.assert_allclose(got, fixture(answer).head(20), atol=1e-9)
    assert ("'norm_factor' is not kept" in (tmp_path / "out/sites/b/report.txt").read_text()) == ("by_site" in options)


@pytest.mark.parametrize("rows", [False, True])
def test_covariates_inside_the_data_file_are_kept_and_returned(tmp_path, rows):
    folders = write_folders(tmp_path, COMPLETE, inside=True, rows=rows, covariates=["tumour"])
    full = corrected(tmp_path, folders, name="full_corrected_data.csv")
    study = helpers.steps({"method": "remove-batch-effect", "keep": "~ tissue"})
    want = helpers.pooled_table(
        fedomics.simulate(study, helpers.intensity_sites(values=COMPLETE)), "remove-batch-effect"
    )
    np.testing.assert_allclose(full.drop("tumour"), want, atol=1e-12)
    assert list(full.loc["tumour"]) == [0, 1] * 24


@pytest.mark.parametrize(
    ("by_site", "centre"),
    [
        ({}, slice(36, 42)),
        ({"a": {"position": 5}, "b": {"position": 1}, "c": {"position": 0}}, slice(0, 10)),
        ({"b": {"reference_batch": "1"}}, slice(28, 36)),
    ],
)
def test_position_and_reference_batch_decide_the_centre(tmp_path, by_site, centre):
    """With an early batch absent, limma centres on the last but one."""
    values = COMPLETE.copy()
    values.iloc[0, 20:28] = np.nan if not by_site.get("b", {}).get("reference_batch") else values.iloc[0, 20:28]
    values.iloc[0, :10] = np.nan if by_site.get("b", {}).get("reference_batch") else values.iloc[0, :10]
    got = corrected(tmp_path, write_folders(tmp_path, values, batch_col="plex", by_site=by_site))
    assert got.iloc[0].mean() == pytest.approx(values.iloc[0, centre].mean(), abs=1e-12)


def test_a_site_holds_back_lone_values_and_sparse_features(tmp_path):
    values = COMPLETE.copy()
    values.iloc[0, 1:10] = np.nan  # one left in a's first plex
    values.iloc[1, [36, 37, 38, 42, 43, 44]] = np.nan  # six left at c, and 6 batches + 1 are needed
    values.iloc[2, 18:20] = np.nan
    got = corrected(tmp_path, write_folders(tmp_path, values, batch_col="plex", by_site={"a": {"min_samples": 10}}))
    assert got.loc["p001"].count() == 38 and got.loc["p003"].count() == 46
    assert "p002" not in got.index
    assert "p002\tunder 7 values here" in (tmp_path / "out/sites/c/report.txt").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["sex"]}, "design.csv: there is no 'sex'"),
        ({"by_site": {"b": {"data_filename": "gone.csv"}}}, "^site b: gone.csv: No such file"),
        ({"by_site": {"b": {"index_col": "name"}}}, "^site b: data.csv: cannot read"),
        ({"normalizationMethod": "quantile"}, "'quantile' is not available"),
        ({"by_site": {"b": {"normalizationMethod": "log2(x+1)"}}}, "differ in normalizationMethod"),
        ({"reference_batch": True}, "Only one may"),
        ({"batch_col": "plex", "by_site": {"c": {"reference_batch": "7"}}}, "'7' is not one of"),
    ],
)
def test_bad_settings_are_named(tmp_path, options, message):
    with pytest.raises(fedomics.InputError, match=message):
        run_fedrbe(write_folders(tmp_path, **options), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def edit(path, change, separator):
    change(pd.read_csv(path, sep=separator, dtype=str)).to_csv(path, sep=separator, index=False)


def test_files_as_people_save_them_give_the_same_answer(tmp_path):
    folders = write_folders(
        tmp_path, COMPLETE, rows=False, index_col=None, **KEPT, by_site={"c": {"reference_batch": 2}}
    )
    edit(tmp_path / "a/design.csv", lambda table: table.iloc[::-1].replace({"plex": {"1": "1.1", "2": "1.10"}}), ";")
    edit(tmp_path / "b/design.csv", lambda table: table.replace({"tumour": {"0": "FALSE", "1": "true"}}), ";")
    edit(tmp_path / "c/data.csv", lambda table: table.assign(p003=table["p003"].str.replace(".", ",")), "\t")
    np.testing.assert_allclose(corrected(tmp_path, folders), fixture("rbe-plex").head(20), atol=1e-9)


def test_a_correction_applies_to_a_fedrbe_folder_of_one_unlabelled_sample(tmp_path):
    want = corrected(tmp_path, write_folders(tmp_path, COMPLETE, min_samples=5, **KEPT))
    edit(tmp_path / "a/data.csv", lambda table: table[["id", "s03"]], "\t")
    edit(tmp_path / "a/design.csv", lambda table: table.loc[[2], ["sample", "plex"]], ";")
    got = fedomics.Correction.load(tmp_path / "out/sites/a/correction/correction.json").apply(tmp_path / "a")
    np.testing.assert_allclose(got["s03"], want["s03"], atol=1e-12)


def test_each_file_is_read_once_and_a_moved_run_is_mentioned(tmp_path, monkeypatch, capsys):
    folders, names, original = write_folders(tmp_path), [], fedomics.inputs.fedrbe.read_text_bytes
    monkeypatch.setattr(fedomics.inputs.fedrbe, "read_text_bytes", lambda path: names.append(path) or original(path))
    run_fedrbe(folders, tmp_path / "out")
    assert sorted(names) == sorted(tmp_path.glob("[abc]/*.csv"))
    run_fedrbe(folders, tmp_path / "out")
    assert f"Moved the earlier run in that folder to {tmp_path / 'out/earlier/1'}" in capsys.readouterr().err
