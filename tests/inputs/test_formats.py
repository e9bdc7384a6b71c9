"""Each format gives the same study the same result, and says what is wrong in its own terms."""

import datetime
import gzip
import io
from functools import cache

import helpers
import numpy as np
import pandas as pd
import pytest
import saving
from saving import problems, read, tsv, write

import fedomics
from fedomics.inputs.site import load

LIMMA = {"method": "limma", "formula": "~ site + age + tissue", "tests": {"t": helpers.TUMOUR}}
STUDIES = {"counts": helpers.study(), "intensities": helpers.steps({"method": "log2"}, LIMMA)}
SMALL = pd.DataFrame({"s1": [500, 0, 70], "s2": [300, 20, 9]}, pd.Index(["007", "NA", "g3"], name="gene"))


def tables(kind):
    sites = (
        helpers.sites() if kind == "counts" else helpers.sites(counts=(2 ** helpers.fixture("intensities")).round(3))
    )
    return {name: (site.counts, site.samples[["tissue", "age"]]) for name, site in sites.items()}


def result(kind, sites):
    return fedomics.simulate(STUDIES[kind], sites)["lrt" if kind == "counts" else "limma"]["t"]


@cache
def from_memory(kind):
    return result(
        kind, {n: fedomics.Site(**{kind: values}, samples=sheet) for n, (values, sheet) in tables(kind).items()}
    )


@pytest.mark.parametrize(
    ("kind", "form"),
    [("counts", form) for form in saving.ANY | saving.COUNTS]
    + [("intensities", form) for form in saving.ANY | saving.INTENSITIES],
)
def test_the_same_study_gives_the_same_result_from_each_format(tmp_path, kind, form):
    for name, (values, samples) in tables(kind).items():
        (tmp_path / name).mkdir()
        (saving.ANY | saving.COUNTS | saving.INTENSITIES)[form](tmp_path / name, values, samples, kind)
    got, want = result(kind, sorted(tmp_path.iterdir())), from_memory(kind)
    if form in ("Salmon", "kallisto", "RSEM"):  # flat offsets take another path through the arithmetic
        helpers.assert_close(got, want, exact=False)
    else:
        pd.testing.assert_frame_equal(got, want, check_exact=True)


def test_anndata_goes_in_and_corrected_values_come_back_as_anndata(tmp_path):
    study, sites = helpers.steps({"method": "remove-batch-effect", "keep": "~ tissue"}), helpers.intensity_sites()
    given = {name: saving.as_anndata(site.intensities, site.samples) for name, site in sites.items()}
    given["a"].var["symbol"] = given["a"].var_names.str.upper()
    before = given["a"].copy()
    own = fedomics.simulate(study, given | {"b": fedomics.Site(intensities=given["b"])}).sites["a"]
    want = fedomics.simulate(study, sites).sites["a"].tables["remove-batch-effect"]["corrected"]

    back = own.to_anndata(like=given["a"])
    np.testing.assert_array_equal(back.X, want.T)
    assert list(back.var["symbol"]) == list(want.index.str.upper())
    assert list(back.obs["age"]) == list(sites["a"].samples["age"])
    np.testing.assert_array_equal(given["a"].X, before.X)
    np.testing.assert_allclose(own.corrections["remove-batch-effect"].apply(given["a"]).loc[want.index], want)
    back.write_h5ad(tmp_path / "intensities.h5ad")
    np.testing.assert_array_equal(read(tmp_path, "logs")[0], want)
    with pytest.raises(fedomics.FedomicsError, match="corrections: 'remove-batch-effect'"):
        own.to_anndata("combat")
    with pytest.raises(fedomics.FedomicsError, match="`like` has no"):
        own.to_anndata(like=given["b"])


def test_the_counts_layer_is_preferred_to_normalised_x_unless_another_is_named(tmp_path):
    data = saving.as_anndata(np.log1p(SMALL), pd.DataFrame(index=SMALL.columns))
    data.layers["counts"], data.layers["twice"] = SMALL.T.to_numpy(), 2 * SMALL.T.to_numpy()
    data.obsm["length"] = np.full((2, 3), 50.0)
    data.var["symbol"] = pd.Series(["A", "B", "C"], data.var_names, object)
    data.write_h5ad(tmp_path / "x.h5ad")
    for source in (tmp_path, fedomics.Site(data)):
        cohort = load(source, saving.rules()).cohort
        np.testing.assert_array_equal(cohort.values.T, SMALL)
        np.testing.assert_allclose(cohort.offsets, np.log(50))
    table, _ = read(write(tmp_path, {"site.toml": 'feature_id = "symbol"\nfiles.counts = "x.h5ad#twice"'}))
    assert table["s1"].to_dict() == {"A": 1000, "B": 0, "C": 140}
    assert (
        "no layer 'twyce'. Did you mean 'twice'"
        in problems(write(tmp_path, {"site.toml": 'files.counts = "x.h5ad#twyce"'}))[0]
    )


def workbook(**sheets):
    with pd.ExcelWriter(file := io.BytesIO()) as book:
        for name, table in sheets.items():
            table.to_excel(book, sheet_name=name)
    return file.getvalue()


def test_a_workbooks_numbers_and_dates_become_the_ids_that_it_shows(tmp_path):
    counts = SMALL.set_axis([7157, datetime.datetime(2020, 3, 1), "g3"], axis=0).set_axis([1, 2], axis=1)
    sheet = pd.DataFrame({"batch": [2, 1]}, [2, 1])
    write(tmp_path, {"counts.xlsx": workbook(a=counts), "samples.xls": workbook(b=sheet), "~$counts.xlsx": "lock"})
    checked = load(tmp_path, saving.rules(columns={"batch": ("1", "2")}))
    assert checked.cohort.table()["1"].to_dict() == {"7157": 500, "2020-03-01": 0, "g3": 70}
    assert checked.cohort.samples["batch"].to_dict() == {"2": "2", "1": "1"}
    assert "'2020-03-01' look like gene symbols" in checked.notes[0]


def test_parquet_keeps_ids_that_pandas_stores_as_a_range(tmp_path):
    SMALL.set_axis(pd.RangeIndex(5, 8, name="entrez"), axis=0).to_parquet(tmp_path / "counts.parquet")
    assert read(tmp_path)[0]["s2"].to_dict() == {"5": 300, "6": 20, "7": 9}


def stars(**forward):
    return {f"counts/{name}ReadsPerGene.out.tab": saving.star(SMALL["s1"], share) for name, share in forward.items()}


@pytest.mark.parametrize(
    ("forward", "setting", "first_gene"),
    [(0.02, "auto", 500), (1, "auto", 1000), (50, "auto", 25000), (0.02, "Unstranded", 510), (1, "forward", 500)],
)
def test_stars_strand_is_told_from_the_reads_or_chosen(tmp_path, forward, setting, first_gene):
    table, notes = read(write(tmp_path, stars(a=forward, b=forward) | {"site.toml": f'strand = "{setting}"'}))
    assert table.loc["007"].to_dict() == {"a": first_gene, "b": first_gene}
    assert "on the forward strand" in notes


def test_an_excluded_samples_file_is_not_read(tmp_path):
    files = stars(a=0, b=0, odd=9) | {"site.toml": 'exclude = ["odd"]', "counts/aLog.final.out": "x"}
    assert list(read(write(tmp_path, files))[0]) == ["a", "b"]


def test_per_sample_files_are_joined_by_feature_id(tmp_path):
    files = {"counts/s1.counts.txt.gz": gzip.compress(tsv(SMALL["s1"], header=False).encode())}
    files["counts/s2.csv"] = "\ufeff" + SMALL["s2"][::-1].to_csv(lineterminator="\r\n")
    assert read(write(tmp_path, files))[0].to_dict() == SMALL.to_dict()


def test_a_protein_tables_quantity_and_ids_can_be_chosen(tmp_path):
    text = "Protein IDs\tGene names\tIntensity 1\tIntensity 2\tLFQ intensity 1\tLFQ intensity 2\tReverse\n"
    text += "P1\tA\t1\t2\t1000\t0\t\nP2\t\t500\t600\t7000\t8000\t\nREV__P3\tC\t1\t1\t1\t1\t+\n"
    write(tmp_path, {"proteinGroups.txt": text, "samples.tsv": "id\tx\n1\ta\n2\tb\n"})
    cohort = load(tmp_path, saving.rules("unlogged")).cohort
    np.testing.assert_array_equal(cohort.values, [[1000, 7000], [np.nan, 8000]])
    assert cohort.left_out == {"REV__P3": "a decoy"}
    table, notes = read(write(tmp_path, {"site.toml": 'quantity = "intensity"\nfeature_id = "Gene names"'}), "unlogged")
    assert table.to_dict("index") == {"A": {"1": 1, "2": 2}}
    assert "1 rows that have no 'Gene names'" in notes


SALMON = saving.salmon_files(np.random.default_rng(0))
GCT = "#1.2\n3\t2\n" + tsv(SMALL.assign(Description="")[["Description", "s1", "s2"]])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (stars(a=0.02, b=1), "do not agree on a strand"),
        (stars(a=0.02, b=0.02) | {"site.toml": 'strand = "forward"'}, "would lose most reads of 'aReadsPerGene"),
        (stars(a=0) | {"counts/bReadsPerGene.out.tab": saving.star(SMALL["s1"][:2])}, "they differ in 'g3'"),
        (stars(a=0) | SALMON, "files from 'STAR', 'Salmon'"),
        (stars(a=0) | {"counts/bReadsPerGene.out.tab": ""}, "bReadsPerGene.out.tab: it is empty"),
        ({"counts/aReadsPerGene.out.tab": saving.star(SMALL["s1"]).replace("500", "5.001")}, "cannot have .* '007'"),
        ({"counts/notes.txt": "nothing here"}, "no file from STAR"),
        (SALMON | {"tx2gene.tsv": "a\tb\nc\td\n"}, "transcripts that tx2gene lacks, with 100.0%"),
        (SALMON | {"tx2gene.tsv": SALMON["tx2gene.tsv"] + "ENST00001.1\tX\n"}, "several genes for 'ENST00001'"),
        ({name: text for name, text in SALMON.items() if "tx2gene" not in name}, "Add tx2gene.tsv"),
        ({"counts.tsv": SALMON["counts/s0/quant.sf"]}, "Salmon file of one sample"),
        ({"counts.gct": GCT.rsplit("g3", 1)[0]}, "promises 3 features and 2 samples, and the table has 2"),
        ({"counts.tsv.gz": gzip.compress(tsv(SMALL).encode())[:-12]}, "cut short"),
        ({"counts.tsv.gz": tsv(SMALL)}, "not a .gz file"),
        ({"counts.xlsx": workbook(a=SMALL, b=SMALL)}, 'counts = "counts.xlsx#a"'),
        ({"counts.xlsx": workbook(a=SMALL)[:500]}, "workbook cannot be read"),
        ({"counts.xlsx": workbook(a=SMALL.replace(20, "#DIV/0!"))}, "'#DIV/0!' is not a number"),
        ({"counts.xlsx.gz": gzip.compress(workbook(a=SMALL))}, "Unpack"),
        ({"counts.parquet": SMALL.to_parquet()[:-20]}, "Parquet file cannot be read"),
        ({"counts.h5ad": b"\x89HDF\r\n\x1a\n" + bytes(100)}, ".h5ad file cannot be read"),
        ({"counts.rds": gzip.compress(b"X\n\0\0")}, "write.table"),
        ({"counts.txt": '!Series_title\t"x"\n!series_matrix_table_begin\nID_REF\ta\n'}, "cut short"),
        ({"counts.txt": "Protein IDs\tIntensity a\nP1\t5\n"}, "the study takes counts"),
        ({"a.h5ad": "", "b.gct": GCT}, "several files could be it: 'a.h5ad', 'b.gct'"),
        ({"counts.tsv": tsv(SMALL), "lengths.tsv": tsv(SMALL[:2] + 1)}, "lengths.tsv: there must be one row .* 'g3'"),
        ({"counts.tsv": tsv(SMALL), "lengths.tsv": tsv(SMALL - 1)}, "lengths.tsv: 'NA' is -1 in 's1'"),
        ({"counts.tsv": tsv(SMALL), "offsets.tsv": tsv(SMALL)}, "offsets.tsv: .*natural logarithm"),
    ],
)
def test_a_bad_file_is_refused_in_its_own_terms(tmp_path, files, message):
    with pytest.raises(fedomics.InputError, match=message):
        read(write(tmp_path, files))


def test_merged_rows_keep_their_abundance(tmp_path):
    counts, lengths = (pd.DataFrame({"s1": row, "s2": row}, ["g", "g"]) for row in ([100, 300], [1000, 500]))
    cohort = load(fedomics.Site(counts, lengths=lengths), saving.rules(duplicates="sum")).cohort
    np.testing.assert_allclose(cohort.values / np.exp(cohort.offsets), 100 / 1000 + 300 / 500)


def test_the_sheets_ids_may_be_in_any_column_and_the_matrix_may_name_them_otherwise(tmp_path):
    files = {"counts.tsv": tsv(SMALL), "samples.tsv": "patient\tlibrary\tage\n1\ts2\t40\n1\ts1\t50\n"}
    checked = load(write(tmp_path, files), saving.rules(columns={"age": "number", "patient": "within-site"}))
    assert checked.cohort.samples.to_dict("list") == {"age": [40, 50], "patient": ["1", "1"]}
    assert checked.cohort.table().loc["007"].to_dict() == {"s2": 300, "s1": 500}
    write(tmp_path, {"site.toml": 'sample_id = "age"\n[rename]\ns1 = "40"\ns2 = "50"'})
    assert read(tmp_path)[0].loc["007"].to_dict() == {"40": 500, "50": 300}


def test_a_file_name_from_macos_matches_the_sheets_spelling(tmp_path):
    files = stars(**{"Mu\u0308ller 1": 0}) | {"samples.tsv": "id\tx\nM\u00fcller\u00a01\t5\n"}
    assert read(write(tmp_path, files))[0].loc["007"].to_dict() == {"M\u00fcller\u00a01": 500}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("{}.txt", "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\tx.bam\nA\t1\t2\t3\t+\t9\t{}\n"),
        ("{}.gene_reads.gct", "#1.2\n1\t1\nName\tDescription\tCounts\nA\tx\t{}\n"),
        ("{}/quant.genes.sf", "Name\tLength\tEffectiveLength\tTPM\tNumReads\nA\t9\t8\t1\t{}\n"),
        (
            "{}.isoforms.results",
            "transcript_id\tgene_id\tlength\teffective_length\texpected_count\tTPM\n"
            "t1\tA\t9\t8\t{}\t1\nt2\tA\t9\t0\t0\t0\n",
        ),
    ],
)
def test_other_files_of_one_sample(tmp_path, name, text):
    write(tmp_path / "counts", {name.format(id_): text.format(count) for id_, count in {"a": 70, "b": 9}.items()})
    assert read(tmp_path)[0].to_dict("index") == {"A": {"a": 70, "b": 9}}


def test_an_anndatas_raw_matrix_has_its_own_features(tmp_path):
    data = saving.as_anndata(SMALL, pd.DataFrame(index=SMALL.columns))
    data.raw = data
    data[:, :1].copy().write_h5ad(tmp_path / "x.h5ad")
    assert read(write(tmp_path, {"site.toml": 'files.counts = "x.h5ad#raw"'}))[0].to_dict() == SMALL.to_dict()
