"""Offsets beside the counts, and several named matrices on the same samples."""

import helpers
import numpy as np
import pytest

import fedomics
from fedomics.inputs.site import load
from fedomics.study.schema import Study

RULES = Study(**helpers.study()).input_rules


def test_lengths_are_joined_by_id_and_follow_their_features():
    site = helpers.sites()["a"]
    lengths = site.counts + 100.0
    cohort = load(fedomics.Site(site.counts, site.samples, lengths=lengths.iloc[::-1, ::-1]), RULES).cohort
    cohort = cohort.without(np.where(np.arange(len(cohort.features)) % 3, "", "gone"))
    np.testing.assert_allclose(np.exp(cohort.offsets), cohort.values + 100)


@pytest.mark.parametrize("as_folder", [False, True])
def test_named_matrices_come_out_on_the_same_samples(tmp_path, as_folder):
    site, proteins = helpers.sites()["a"], helpers.intensity_sites()["a"].intensities.iloc[:, ::-1]
    site.counts.to_csv(tmp_path / "RNA.counts.csv")
    proteins.to_csv(tmp_path / "export.csv")
    site.samples.to_csv(tmp_path / "samples.csv")
    (tmp_path / "site.toml").write_text('files.intensities.protein = "export.csv"')
    tables = fedomics.Site({"RNA": site.counts}, site.samples, intensities={"protein": proteins})
    rules = RULES._replace(matrices={"RNA": "counts", "protein": "logs"})
    layers = load(tmp_path if as_folder else tables, rules).cohort.layers
    np.testing.assert_array_equal(layers["RNA"].values.T, site.counts)
    np.testing.assert_allclose(layers["protein"].values.T, proteins[site.samples.index].dropna(how="all"))
