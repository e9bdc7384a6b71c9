"""Saved models, applied to new sites."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohorts import LEVELS, cut, group_data, study, table

import fedomics

STEPS = [
    {"method": "log2"},
    {"method": "remove-batch-effect", "name": "rbe", "keep": "~ label"},
    {"method": "random-forest", "name": "forest", "target": "label", "trees": 50},
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The output folder of three sites; and the unlogged values and labels of those and of a fourth."""
    values, labels = group_data(160, 80, 2, 0.5)
    sites, out = np.arange(160) % 4, tmp_path_factory.mktemp("out")
    values = 2 ** (values + 8 + 2 * np.random.default_rng(1).normal(size=(4, 80))[sites]) - 20
    everyone = cut(values, labels, sites)
    fedomics.simulate(study(*STEPS), {name: site for name, site in everyone.items() if name != "site3"}, out=out)
    return out, everyone


def accuracy(predictions, site):
    return (predictions["predicted"] == site.samples["label"][predictions.index]).mean()


def predict(*arguments):
    command = [sys.executable, "-m", "fedomics", "predict", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_command_classifies_a_new_site_from_its_raw_matrix_alone(trained, tmp_path):
    out, sites = trained
    (tmp_path / "new").mkdir()
    sites["site3"].intensities.iloc[:4:-1].to_csv(tmp_path / "new/intensities.csv")
    arguments = out / "forest/model.json", tmp_path / "new", "--out", tmp_path / "predictions.tsv"
    done = predict(*arguments)
    assert done.returncode == 0, done.stderr
    assert "centred each batch" in done.stderr
    predictions = pd.read_csv(tmp_path / "predictions.tsv", sep="\t", index_col="sample")
    assert list(predictions) == ["predicted", "probability.a", "probability.b"]
    assert accuracy(predictions, sites["site3"]) > 0.9
    assert "exists already" in predict(*arguments).stderr


def test_a_single_sample_needs_its_site_s_correction(trained):
    out, sites = trained
    model, one = fedomics.Model.load(out / "forest/model.json"), sites["site1"].intensities.iloc[:, :1]
    with pytest.raises(fedomics.InputError, match="--correction"):
        model.predict(fedomics.Site(intensities=one))
    correction = fedomics.Correction.load(out / "sites/site1/rbe/correction.json")
    alone = model.predict(fedomics.Site(intensities=one), [correction])
    corrected = 2 ** pd.read_csv(out / "sites/site1/rbe/corrected.tsv", sep="\t", index_col=0)
    together = model.predict(fedomics.Site(intensities=corrected), centre=False)
    pd.testing.assert_frame_equal(alone, together.iloc[:1])
    assert accuracy(together, sites["site1"]) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda values: values.rename(index="x{}".format), "same kind of id"),
        (lambda values: values * 1e4, "log units from the study's samples"),
    ],
)
def test_other_ids_or_another_scale_are_refused(change, message, trained):
    out, sites = trained
    new = fedomics.Site(intensities=change(sites["site3"].intensities))
    with pytest.raises(fedomics.InputError, match=message):
        fedomics.Model.load(out / "forest/model.json").predict(new, centre=False)


@pytest.mark.parametrize(
    ("key", "value"),
    [("left", 0), ("left", 10**9), ("feature", 10**6), ("feature", -2), ("counts", [1]), ("threshold", "high")],
)
def test_a_damaged_model_is_refused(key, value, trained, tmp_path):
    saved = json.loads((trained[0] / "forest/model.json").read_bytes())
    saved["forest"][key][0] = value
    (tmp_path / "model.json").write_text(json.dumps(saved))
    with pytest.raises(fedomics.InputError, match="not a whole model"):
        fedomics.Model.load(tmp_path / "model.json")


def test_format_1_opens_and_means_what_the_manual_says():
    model = fedomics.Model.load(Path(__file__).with_name("model-1.json"))
    values = table(np.array([[0.0, 1.0], [0.5, 0.0], [0.6, 0.0], [np.nan, 1.0]]))
    predictions = model.predict(fedomics.Site(intensities=values))
    # The roots hold 30 of a and 10 of b, so a leaf with 27 and 1 gives b the share 0.1 / (0.9 + 0.1).
    np.testing.assert_allclose(predictions["probability.b"], [0.1, 0.1, 0.9, 0.9])
    assert list(predictions["predicted"]) == [LEVELS[0]] * 2 + [LEVELS[1]] * 2


def test_a_correction_from_after_the_forest_is_refused(trained, tmp_path):
    sites = trained[1]
    fedomics.simulate(study(*STEPS, {"method": "combat"}), sites, out=tmp_path)
    later = fedomics.Correction.load(tmp_path / "sites/site1/combat/correction.json")
    with pytest.raises(fedomics.InputError, match="last correction before the forest"):
        fedomics.Model.load(tmp_path / "forest/model.json").predict(sites["site1"], [later])
