"""Faults that users report, each taken through a whole run. Those of one site's files are in test_site_files.py."""

import csv
import html

import helpers
import numpy as np
import pandas as pd
import pytest
import saving
from hypothesis import given
from hypothesis import strategies as st

import fedomics
from fedomics.inputs.site import load

CORRECTION = {"method": "remove-batch-effect", "batch": "plex", "keep": "~ tissue"}
LIMMA = {"method": "limma", "formula": "~ site + tissue", "tests": {"t": helpers.TUMOUR}}


@pytest.fixture(scope="module")
def clean():
    return fedomics.simulate(helpers.study(), helpers.sites())["lrt"]["t"]


def at_site(name, sites, **changes):
    own = {key: change(getattr(sites[name], key)) for key, change in changes.items()}
    return sites | {name: fedomics.Site(**vars(sites[name]) | own)}


def test_order_case_spaces_and_transposing_at_one_site_change_nothing(clean):
    sites = at_site("a", helpers.sites(), counts=lambda counts: counts.iloc[:, ::-1].add_suffix(" ", axis=1).T)
    sites = at_site("b", sites, samples=lambda sheet: sheet.assign(tissue=" " + sheet["tissue"].str.title()))
    pd.testing.assert_frame_equal(fedomics.simulate(helpers.study(), sites)["lrt"]["t"], clean, check_exact=True)


@pytest.mark.parametrize("ids", [["007", "7", "7.0"], ["NA", "nan", "NULL"], ["2020-01-02", "1-Mar", "TRUE"]])
def test_ids_are_text(tmp_path, ids):
    counts = pd.DataFrame(np.arange(9).reshape(3, 3) * 1000, ids, ids)
    saving.write(
        tmp_path, {"counts.csv": counts.to_csv(), "samples.csv": counts[::-1].iloc[:, :1].add_prefix("x").to_csv()}
    )
    assert saving.read(tmp_path)[0].to_dict() == counts.to_dict()


def test_letter_case_is_not_guessed_where_two_levels_differ_in_it():
    counts, levels = pd.DataFrame({"a": [5], "b": [6]}, ["g"]), {"allele": ("Ab", "aB")}
    sheet = pd.DataFrame({"allele": ["aB", "Ab"]}, ["a", "b"])
    assert list(load(fedomics.Site(counts, sheet), saving.rules(columns=levels)).cohort.samples["allele"]) == [
        "aB",
        "Ab",
    ]
    with pytest.raises(fedomics.InputError, match="'ab' for 'a'"):
        load(fedomics.Site(counts, sheet.replace("aB", "ab")), saving.rules(columns=levels))


def test_codes_are_a_factor_or_a_number_as_the_study_says():
    samples = helpers.fixture("samples")
    coded = helpers.sites(samples=samples.assign(grade=samples["grade"].map({"low": 1, "mid": 2, "high": 3})))
    coded = at_site("a", coded, samples=lambda sheet: sheet.assign(grade=sheet["grade"].astype(float).astype(str)))

    def run(sites, kind):
        top = {"variables": helpers.VARIABLES | {"grade": kind}}
        return fedomics.simulate(helpers.study("~ grade + tissue", top=top), sites, public_data=True)["lrt"]["t"]

    want = run(helpers.sites(), ["low", "mid", "high"])
    pd.testing.assert_frame_equal(run(coded, [1, 2, 3]), want)
    assert not np.allclose(run(coded, "number")["logFC"].reindex(want.index), want["logFC"], atol=0.01)


def test_levels_in_any_script_work_in_tests_files_and_the_report(tmp_path, clean):
    names = {"normal": "wild type/正常", "tumour": "Опухоль <T2>"}
    study = helpers.study(top={"variables": helpers.VARIABLES | {"tissue": list(names.values())}})
    study["steps"][0]["tests"] = {"опухоль vs 正常": {"term": "tissue", "level": names["tumour"]}}
    fedomics.simulate(study, helpers.sites(samples=helpers.fixture("samples").replace(names)), out=tmp_path)
    got = pd.read_csv(tmp_path / "lrt/опухоль vs 正常.tsv", sep="\t", index_col=0)
    np.testing.assert_allclose(got, clean, rtol=1e-12)
    assert html.escape(names["tumour"]) in (tmp_path / "report.html").read_text("utf-8")


def test_a_site_may_lack_a_level():
    samples, values = helpers.fixture("samples"), helpers.fixture("intensities").dropna()
    samples = samples[(samples["site"] != "a") | (samples["tissue"] == "normal")]
    got = fedomics.simulate(helpers.steps(LIMMA), helpers.intensity_sites(values=values, samples=samples))["limma"]["t"]
    design = np.column_stack([pd.get_dummies(samples["site"]), samples["tissue"] == "tumour"]).astype(float)
    np.testing.assert_allclose(got["logFC"], np.linalg.lstsq(design, values.loc[got.index, samples.index].T)[0][-1])


def test_a_missing_covariate_is_named_at_its_site_only(released):
    sites = at_site("b", helpers.sites(), samples=lambda sheet: sheet.assign(age=sheet["age"].shift()))
    with pytest.raises(
        fedomics.InputError, match=f"^site b: samples: column 'age' has no value for '{sites['b'].samples.index[0]}'"
    ):
        fedomics.simulate(helpers.study(), sites)
    assert not released


def test_a_batch_of_one_sample_is_named_before_anything_leaves_its_site(released):
    sites = helpers.intensity_sites()
    sites = {
        name: fedomics.Site(None, s.samples.assign(plex=["solo", *s.samples["plex"][1:]]), {}, s.intensities)
        for name, s in sites.items()
    }
    with pytest.raises(fedomics.InputError, match="the batch 'solo' has one sample"):
        fedomics.simulate(helpers.steps(LIMMA, CORRECTION), sites)
    assert not released


def test_features_of_zeros_have_a_reason_or_a_result():
    counts, samples = helpers.fixture("counts"), helpers.fixture("samples")
    counts.loc["empty"], counts.loc["off"] = 0, np.where(samples.loc[counts.columns, "tissue"] == "normal", 0, 500)
    tables = fedomics.simulate(helpers.study(), helpers.sites(counts=counts))["lrt"]
    assert tables["dropped"].loc["empty", "reason"]
    assert sorted([*tables["t"].index, *tables["dropped"].index]) == sorted(counts.index)
    assert 8 < tables["t"].loc["off", "logFC"] < 20 and tables["t"].loc["off", "FDR"] < 1e-10


def test_unlogged_values_and_zeros_for_missing_are_mended_as_the_message_says():
    logs = helpers.fixture("intensities")
    want = fedomics.simulate(helpers.steps(LIMMA), helpers.intensity_sites())["limma"]["t"]
    sites = helpers.intensity_sites(values=(2**logs).fillna(0))
    with pytest.raises(fedomics.InputError, match=r'look unlogged\. Put a step with method = "log2"'):
        fedomics.simulate(helpers.steps(LIMMA), sites)
    with pytest.raises(fedomics.InputError, match='zeros = "missing"'):
        fedomics.simulate(helpers.steps({"method": "log2"}, LIMMA), sites)
    got = fedomics.simulate(helpers.steps({"method": "log2"}, LIMMA, features={"zeros": "missing"}), sites)
    np.testing.assert_allclose(got["limma"]["t"], want, rtol=1e-6)


def test_dates_among_gene_symbols_are_listed_and_never_merged():
    ids = ["1-Mar", "1-Mar", "2-Sep", "44256", "SEPT9", "TP53", "TP53", *(f"G{n}" for n in range(200))]
    checked = load(fedomics.Site(pd.DataFrame({"a": 5}, ids)), saving.rules(duplicates="sum"))
    assert "ids '1-Mar', '2-Sep', '44256' look like" in checked.notes[0]
    assert checked.cohort.table()["a"][:4].to_dict() == {"2-Sep": 5, "44256": 5, "SEPT9": 5, "TP53": 10}
    assert list(checked.cohort.left_out) == ["1-Mar"]


def test_par_y_rows_stay_apart_when_versions_are_stripped():
    counts = pd.DataFrame({"a": [7, 0, 9]}, ["ENSG01.2", "ENSG01.2_PAR_Y", "AC002310.1"])
    got = load(fedomics.Site(counts), saving.rules(strip_versions=True)).cohort.table()["a"]
    assert got.to_dict() == {"ENSG01": 7, "ENSG01_PAR_Y": 0, "AC002310.1": 9}


def test_htseqs_summary_rows_without_underscores_are_not_features():
    counts = pd.DataFrame({"a": [7, 8, 9, 9]}, ["g", "no_feature", "too_low_aQual", "ambiguous"])
    checked = load(fedomics.Site(counts), saving.rules())
    assert list(checked.cohort.features) == ["g"] and "'too_low_aQual'" in checked.notes[0]


def test_fractions_in_a_file_named_fpkm_are_refused(tmp_path):
    files = {"gene_FPKM.tsv": "id\ta\ng\t1500.25\n", "site.toml": 'files.counts = "gene_FPKM.tsv"'}
    assert "named FPKM" in saving.problems(saving.write(tmp_path, files))[0]


def test_corrected_values_below_zero_stay_and_the_scale_is_stated():
    def corrected(shift):
        sites = helpers.intensity_sites(values=helpers.fixture("intensities").dropna() - shift)
        result = fedomics.simulate(helpers.steps(CORRECTION), sites)
        assert "log scale" in repr(result)
        return helpers.pooled_table(result, "remove-batch-effect")

    low = corrected(20)
    assert (low < 0).any(axis=None)
    np.testing.assert_allclose(low, corrected(0) - 20, atol=1e-9)


def test_ids_that_look_like_formulas_or_markup_stay_text_in_every_output(tmp_path):
    def spoilt(name):
        return "=+-@"[int(name[-1]) % 4] + f"cmd|<img src=x {name}>"

    samples = helpers.fixture("samples").join(helpers.fixture("batches")).rename(index=spoilt)
    values = helpers.fixture("intensities").rename(index=spoilt, columns=spoilt)
    sites = helpers.intensity_sites(values=values, samples=samples.assign(plex="=A" + samples["plex"].astype(str)))
    fedomics.simulate(helpers.steps(CORRECTION, LIMMA), sites, out=tmp_path)
    cells = [
        c
        for path in tmp_path.rglob("*.tsv")
        for row in csv.reader(path.read_text().splitlines(), delimiter="\t")
        for c in row
    ]
    assert {cell[0] for cell in cells if "cmd" in cell or "=A" in cell} == {"'"}
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;img" in page and "<img src=x" not in page


WORD = st.text(st.characters(categories=["L", "N", "P", "S"]) | st.just(" "), min_size=1, max_size=8).map(str.strip)


@given(st.lists(WORD, min_size=5, max_size=9, unique_by=str.casefold), st.sampled_from("\t,;"), st.randoms())
def test_any_ids_survive_any_separator_and_order(tmp_path_factory, words, separator, random):
    samples, features = [f"s{word}" for word in words[:3]], [f"f{word}" for word in words[3:]]
    counts = pd.DataFrame([[random.randrange(1, 10**5) for _ in samples] for _ in features], features, samples)
    sheet = pd.DataFrame({"x": 1}, pd.Index(random.sample(samples, 3), name="id"))
    files = {"counts.txt": counts.to_csv(sep=separator), "samples.txt": sheet.to_csv(sep=separator)}
    folder = saving.write(tmp_path_factory.mktemp("site"), files)
    assert saving.read(folder, columns={"x": "number"})[0].to_dict() == counts.to_dict()
