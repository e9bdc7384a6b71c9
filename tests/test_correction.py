"""Saved corrections, applied to new samples."""

import json
import subprocess
import sys

import helpers
import numpy as np
import pandas as pd
import pytest
from helpers import fixture, intensity_sites, steps

import fedomics
from fedomics.saved import to_json

RBE = {"method": "remove-batch-effect", "batch": "plex", "keep": "~ tissue"}


def saved(study, sites, folder):
    result = fedomics.simulate(study, sites, out=folder)
    step = study["steps"][-1]["name"]
    return folder / "sites/b" / step / "correction.json", result.sites["b"].tables[step]["corrected"]


@pytest.mark.parametrize("first", [[], [{"method": "log2", "add": 1}]])
@pytest.mark.parametrize("step", [RBE, RBE | {"batch": "kit"}, {"method": "combat", "batch": "plex"}])
def test_a_sample_alone_and_unlabelled_gets_what_it_got_in_the_study(first, step, tmp_path):
    sites = intensity_sites(values=2 ** fixture("intensities") if first else None)
    path, corrected = saved(steps(*first, step), sites, tmp_path)
    new = fedomics.Site(
        intensities=sites["b"].intensities[["s30"]].iloc[::-1], samples=sites["b"].samples.loc[["s30"], [step["batch"]]]
    )
    got = fedomics.Correction.load(path).apply(new)["s30"].sort_index()
    pd.testing.assert_series_equal(got, corrected["s30"].dropna().sort_index(), rtol=1e-13)


@pytest.mark.parametrize("normalization", ["TMM", "RLE", "upperquartile", "none"])
def test_counts_are_normalised_against_the_study_and_need_no_sheet(normalization, tmp_path):
    study = steps({"method": "logcpm", "normalization": normalization}, RBE | {"batch": "site"})
    path, corrected = saved(study, helpers.sites(), tmp_path / "out")
    (tmp_path / "new").mkdir()
    fixture("counts")[["s30"]].to_csv(tmp_path / "new/counts.csv")
    command = [sys.executable, "-m", "fedomics", "apply", path, tmp_path / "new", "--out", tmp_path / "new.tsv"]
    subprocess.run(command, check=True, capture_output=True)
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "new.tsv", sep="\t", index_col=0)["s30"], corrected["s30"], atol=1e-12
    )
    assert b"exists already" in subprocess.run(command, capture_output=True).stderr


def test_combat_without_labels_keeps_the_difference_between_groups(tmp_path):
    sites = intensity_sites()
    path, corrected = saved(steps(RBE | {"method": "combat"}), sites, tmp_path)
    got = fedomics.Correction.load(path).apply(sites["b"]).loc[corrected.index]
    before = (sites["b"].intensities - corrected).abs().mean(axis=None)
    assert (got - corrected).abs().mean(axis=None) < before / 10


def test_what_cannot_be_corrected_is_named_and_never_passed_through(tmp_path):
    sites = intensity_sites()
    path, _ = saved(steps(RBE), sites, tmp_path)
    correction, unseen = fedomics.Correction.load(path), sites["b"].intensities.iloc[:, :8].isna().all(axis=1).idxmax()
    values = pd.DataFrame({"new": sites["b"].intensities.loc["p001"].mean()}, ["p001", unseen, "other"])
    table = correction.apply(fedomics.Site(intensities=values, samples=pd.DataFrame({"plex": [1]}, ["new"])))
    assert list(table.index) == ["p001"]
    assert set(table.attrs["left_out"]) == {unseen, "other"}
    with pytest.raises(fedomics.InputError, match="'plex' is '3'"):
        correction.apply(fedomics.Site(intensities=values, samples=pd.DataFrame({"plex": [3]}, ["new"])))


def test_format_1_opens():
    correction = fedomics.Correction.load(helpers.FIXTURES / "correction-1.json")
    new = fedomics.Site(pd.DataFrame({"x": [250, 750]}, ["a", "b"]), pd.DataFrame({"plex": ["B"]}, ["x"]))
    log_cpm = np.log2((np.array([250, 750]) + 2) / 1004 * 1e6)
    np.testing.assert_allclose(correction.apply(new)["x"], log_cpm * [2, 1] + [-1, 0.5])


@pytest.mark.parametrize(
    ("damage", "message"), [({"format": 2}, "newer"), ({"steps": [{"kind": "batch"}]}, "not a whole")]
)
def test_a_file_that_cannot_be_trusted_is_refused(damage, message, tmp_path):
    (tmp_path / "c.json").write_text(
        json.dumps(json.loads((helpers.FIXTURES / "correction-1.json").read_text()) | damage)
    )
    with pytest.raises(fedomics.InputError, match=message):
        fedomics.Correction.load(tmp_path / "c.json")


def test_samples_on_another_scale_are_refused(tmp_path):
    sites = intensity_sites()
    path, _ = saved(steps(RBE), sites, tmp_path)
    with pytest.raises(fedomics.InputError, match="on the scale that the study began with"):
        fedomics.Correction.load(path).apply(
            fedomics.Site(None, sites["b"].samples, {}, np.log2(sites["b"].intensities))
        )


def test_only_numbers_that_read_back_are_saved():
    assert to_json({"steps": [{"shift": np.array([[0.5, np.nan]])}]}) == b'{"steps":[{"shift":[[0.5,null]]}]}'
    for wrong in (np.array([np.inf]), np.inf, np.nan):
        with pytest.raises(ValueError, match="finite"):
            to_json({"steps": [{"shift": wrong}]})
