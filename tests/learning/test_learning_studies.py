"""Whole studies: real data, several matrices, and the same answer every time."""

import tomllib

import helpers
import numpy as np
import pandas as pd
import pytest
from cohorts import cut, group_data, own_rows, rounds_of, study
from sklearn.metrics import adjusted_rand_score

import fedomics

RBE = {"method": "remove-batch-effect", "name": "rbe", "keep": "~ label"}
FOREST = {"method": "random-forest", "name": "forest", "target": "label", "trees": 40}
KMEANS = {"method": "kmeans", "k": 2, "label": "label"}


@pytest.mark.parametrize(
    ("name", "least_ari", "most_ari", "least_mcc"),
    [
        ("ecoli/learn", 0.99, 1, 0.99),
        ("ecoli/learn-uncorrected", -1, 0.2, 0),
        ("serum/learn", 0.6, 1, 0.9),
        ("quartet/learn", 0.6, 1, 0.95),
        ("breast-pairs/learn", 0.85, 1, 0.95),
    ],
)
def test_real_studies_learn_the_condition(name, least_ari, most_ari, least_mcc):
    result = fedomics.simulate(*helpers.real_study(name))
    truth, forest = own_rows(result, "forest", "predictions")["true"], result.run["steps"]["forest"]
    ari = adjusted_rand_score(truth, own_rows(result, "kmeans", "clusters")["cluster"])
    rounds = [rounds_of(result, step) for step in ("pca", "kmeans", "forest")]
    print(f"\n{name}: ARI {ari:.2f}, MCC {forest['mcc']:.3f}, clean {forest.get('mcc_clean', np.nan):.3f}, {rounds}")
    assert least_ari <= ari <= most_ari
    assert forest["mcc"] >= least_mcc
    assert max(rounds) <= 40


def test_a_split_of_ecoli():
    path, sites = helpers.real_study("ecoli/learn")
    keys = tomllib.loads(path.read_text())
    keys["steps"][1:] = [keys["steps"][-1] | {"validation": "split"}]
    figures = fedomics.simulate(keys, sites).run["steps"]["forest"]
    print(f"\necoli, split: MCC {figures['mcc']:.3f}, clean {figures['mcc_clean']:.3f}")
    assert min(figures["mcc"], figures["mcc_clean"]) >= 0.95


def test_the_seed_decides_the_results_and_masking_or_policy_does_not():
    sites = cut(*group_data(90, 200, 2, 0.2))

    def files(public_data=False, **top):
        keys = study(RBE, {"method": "pca"}, KMEANS, FOREST, **top)
        written = fedomics.simulate(keys, sites, public_data=public_data).files()
        return {name: content for name, content in written.items() if name.endswith((".tsv", "model.json"))}

    first = files()
    assert files(masking="compensator", public_data=True) == first
    assert files(seed=1)["forest/model.json"] != first["forest/model.json"]


@pytest.fixture(scope="module")
def two_matrices():
    """Each matrix tells apart one half of four groups, and has its own batch effects."""
    random, labels = np.random.default_rng(3), np.arange(180) // 3 % 4
    matrices = {}
    for name, features, half in (("rna", 600, labels % 2), ("protein", 40, labels // 2)):
        effects = random.normal(size=(2, features))[half] + 2 * random.normal(size=(3, features))[np.arange(180) % 3]
        matrices[name] = effects + random.normal(size=(180, features))
    return matrices, labels


def test_matrices_are_corrected_apart_and_learnt_from_together(two_matrices, tmp_path):
    matrices, labels = two_matrices
    steps = RBE, {"method": "pca"}, KMEANS | {"k": 4}, FOREST, FOREST | {"name": "rna-only", "matrices": ["rna"]}
    sites = cut(matrices, labels)
    result = fedomics.simulate(study(*steps, levels=4, matrices=["rna", "protein"]), sites, out=tmp_path)

    for name, values in matrices.items():
        alone = fedomics.simulate(study(RBE, levels=4), cut(values, labels))
        corrected = helpers.pooled_table(result, "rbe", f"{name}/corrected")
        pd.testing.assert_frame_equal(corrected, helpers.pooled_table(alone, "rbe"))
        assert rounds_of(result, "rbe") == rounds_of(alone, "rbe")
        again = fedomics.Correction.load(tmp_path / f"sites/site1/rbe/{name}/correction.json").apply(sites["site1"])
        np.testing.assert_allclose(again, corrected[again.columns])

    figures, loadings = result.run["steps"], result["pca"]["loadings"]
    assert figures["kmeans"]["ari"] == figures["kmeans"]["ari_clean"] == 1
    assert figures["forest"]["mcc_clean"] > 0.9 > 0.6 > figures["rna-only"]["mcc_clean"]
    weights = (
        (loadings.iloc[:, :2] ** 2).sum(axis=1).groupby(loadings.index.str.partition(":").get_level_values(0)).sum()
    )
    np.testing.assert_allclose(weights[["rna", "protein"]], 1, atol=0.05)  # the small matrix weighs as much
    assert "removed from 40 features of protein" in (tmp_path / "report.html").read_text()
    predicted = fedomics.Model.load(tmp_path / "forest/model.json").predict(sites["site2"])["predicted"]
    assert (predicted == sites["site2"].samples["label"]).mean() > 0.95


def test_counts_and_intensities_each_take_their_own_first_step(tmp_path):
    for site in helpers.write_sites(tmp_path / "sites"):
        (site / "counts.tsv").rename(site / "rna.counts.tsv")
        ids = pd.read_csv(site / "samples.tsv", sep="\t", index_col=0).index
        (2 ** helpers.fixture("intensities")[ids]).to_csv(site / "protein.intensities.tsv", sep="\t")
    keys = helpers.steps(
        {"method": "logcpm", "matrices": ["rna"]},
        {"method": "log2", "matrices": ["protein"]},
        {"method": "limma", "formula": "~ site + tissue", "tests": {"t": helpers.TUMOUR}},
        {"method": "combat", "keep": "~ tissue"},
        FOREST | {"target": "tissue"},
        matrices=["rna", "protein"],
    )
    result = fedomics.simulate(keys, sorted((tmp_path / "sites").iterdir()), out=tmp_path / "out")
    assert {"rna/t", "protein/t"} <= set(result["limma"])
    assert set(result["forest"]["importance"].index.str.split(":").str[0]) == {"rna", "protein"}
    predicted = fedomics.Model.load(tmp_path / "out/forest/model.json").predict(tmp_path / "sites/a")["predicted"]
    assert (predicted == helpers.fixture("samples")["tissue"][predicted.index]).mean() > 0.8


@pytest.mark.parametrize(
    ("matrices", "step", "message"),
    [
        (["rna", "protein"], {"matrices": ["protien"]}, "Did you mean 'protein'"),
        ([], {"matrices": ["rna"]}, "Name them all at the top"),
        (["rna", "protein"], {"matrices": ["rna"]}, "no step takes the matrix 'protein'"),
        (["rna", "RNA"], {}, "appears twice"),
    ],
)
def test_mistakes_in_matrices_are_named(matrices, step, message, two_matrices):
    with pytest.raises(fedomics.StudyError, match=message):
        fedomics.simulate(study({"method": "pca", **step}, matrices=matrices), cut(*two_matrices))


def test_an_error_in_one_matrix_names_it_and_ends_the_run(two_matrices):
    matrices, labels = two_matrices
    gaps = matrices["protein"].copy()
    gaps[np.arange(180)[:, None] % 60 // 3 != np.arange(40) % 20] = np.nan
    with pytest.raises(fedomics.StudyError, match="step 'rbe': matrix 'protein': 0 features"):
        fedomics.simulate(
            study(RBE | {"batch": "label", "keep": "~ 1", "method": "combat"}, levels=4, matrices=[*matrices]),
            cut(matrices | {"protein": gaps}, labels),
        )


def test_the_report_shows_every_step(tmp_path):
    keys = study(RBE, {"method": "pca"}, KMEANS | {"k": "2-6"}, FOREST)
    fedomics.simulate(keys, cut(*group_data(60, 150, 2, 0.6)), out=tmp_path)
    report = (tmp_path / "report.html").read_text()
    for text in ("Variance explained", "Clusters by site", "Top features", "Confusion matrix, clean", "label leaked"):
        assert text in report
    assert "s0001" not in report


def test_three_chained_corrections_leave_kmeans_within_40_rounds():
    values, labels = group_data(90, 300, 2, 0.4)
    values[:3, :5] = np.nan
    chain = [RBE, RBE | {"name": "combat", "method": "combat"}, RBE | {"name": "again"}]
    result = fedomics.simulate(study(*chain, KMEANS), cut(values, labels))
    assert result.run["steps"]["kmeans"]["ari_clean"] > 0.9
    assert rounds_of(result, "kmeans") <= 40
