"""Files exactly as programs wrote them, against figures that other readers give."""

import csv
import gzip
import io
import re
import shutil
import subprocess

import helpers
import numpy as np
import pandas as pd
import pytest
import saving

import fedomics
from fedomics.inputs.site import load

FORMATS = helpers.REFERENCE / "formats"


@pytest.fixture(autouse=True)
def reference_data():
    helpers.require(FORMATS.is_dir(), "the reference data: set FEDOMICS_REFERENCE")


def cohort(folder, pattern, takes="counts", settings="", columns=None, **features):
    kind = "counts" if takes == "counts" else "intensities"
    saving.write(folder, {"site.toml": f"files.{kind} = '{FORMATS / pattern}'\n{settings}"})
    return load(folder, saving.rules(takes, columns, **features)).cohort


def rows(path, skip=0):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [line.rstrip("\n").split("\t") for line in file][skip:]


def column(name, skip, place, tail=0):
    """For a file of one sample: its ids and numbers."""
    return lambda path: {name(path): {r[0]: float(r[place]) for r in rows(path, skip)[: -tail or None]}}


def wide(skip, first, name=str):
    def read(path):
        header, *body = rows(path, skip)
        return {name(header[i]): {r[0]: float(r[i] or "nan") for r in body} for i in range(first, len(header))}

    return read


def proteins(id_, heading):
    def read(path):
        header, *body = rows(path)
        named = [dict(zip(header, row, strict=False)) for row in body[::-1]]  # so that the first of two rows stays
        kept = [
            r for r in named if "+" not in map(r.get, ("Reverse", "Potential contaminant", "Only identified by site"))
        ]
        samples = {match[1]: match[0] for name in header if (match := re.fullmatch(heading, name))}
        return {name: {r[id_]: float(r[full]) or np.nan for r in kept} for name, full in samples.items()}

    return read


def stem(path):
    return path.name.split(".")[0]


def parent(path):
    return path.parent.name


KEEP = "keep_transcripts = true"
# The files, what they hold, settings, and how to read them by hand.
READ = [
    ("diann/report.pg_matrix.tsv", "unlogged", "", wide(0, 5, lambda path: path.split("\\")[-1][:-2])),
    ("featurecounts/counts.txt", "counts", "", wide(1, 6, lambda path: path.split("/")[-1].split("Aligned")[0])),
    ("fragpipe/combined_protein.tsv", "unlogged", "", proteins("Protein ID", "(.*) Razor Intensity")),
    ("fragpipe/combined_proteins.tsv", "unlogged", "", proteins("Protein ID", "(.*) Razor Intensity")),
    ("gct/all_aml_train.gct", "unlogged", "", wide(2, 2)),
    ("gct/downsampled.bam.gene_reads.gct", "counts", "", wide(2, 2)),
    ("gdc/*", "counts", "", column(lambda path: "test_set_1.final", 6, 3)),
    ("htseq/Count.*", "counts", "", column(lambda path: path.name.split("Aligned")[0], 0, 1, 5)),
    ("htseq/WTCHG*", "counts", "", column(stem, 0, 3, 5)),
    ("htseq/counts*", "counts", "", column(stem, 1, 1, 5)),
    ("kallisto/*/*", "counts", KEEP, column(parent, 1, 3)),
    ("maxquant/proteinGroups.txt", "unlogged", "", proteins("Majority protein IDs", "LFQ intensity (.*)")),
    (
        "maxquant/proteinGroups_example_feb19.txt",
        "unlogged",
        "",
        proteins("Majority protein IDs", "LFQ intensity (.*)"),
    ),
    ("nfcore_rnaseq/salmon.merged.gene_counts.tsv", "counts", "", wide(0, 2)),
    ("rsem/*", "counts", "", column(stem, 1, 4)),
    ("salmon/*/quant.sf", "counts", KEEP, column(parent, 1, 4)),
    ("salmon/*.sf", "counts", KEEP, column(stem, 1, 4)),
    ("star/*.tab", "counts", "", column(lambda path: "ERR458837_subsamp_1", 4, 2)),  # forward
    ("star/arabidopsis/*", "counts", "", column(stem, 4, 1)),  # unstranded
]
REFUSED = {"featurecounts/counts.txt.summary": "summary of the reads", "geo_series_matrix/*": "empty value table"}


def test_no_file_is_left_untested():
    patterns = [
        *(case[0] for case in READ),
        *REFUSED,
        "h5ad/airway.h5ad",
        "xlsx/metadata.xlsx",
        "xlsx/sample_info.xlsx",
    ]
    assert {p for pattern in patterns for p in FORMATS.glob(pattern)} == {p for p in FORMATS.rglob("*") if p.is_file()}


@pytest.mark.parametrize(("pattern", "takes", "settings", "by_hand"), READ, ids=[case[0] for case in READ])
def test_every_value_is_read(tmp_path, pattern, takes, settings, by_hand):
    want = pd.DataFrame({name: cells for path in FORMATS.glob(pattern) for name, cells in by_hand(path).items()})
    got = cohort(tmp_path, pattern, takes, settings, duplicates="first").table()
    want = want.dropna(how="all")
    assert got.shape == want.shape
    np.testing.assert_array_equal(got, want.loc[got.index, got.columns])


@pytest.mark.parametrize("pattern", REFUSED)
def test_what_holds_no_matrix_is_refused(tmp_path, pattern):
    for path in FORMATS.glob(pattern):
        with pytest.raises(fedomics.InputError, match=REFUSED[pattern]):
            cohort(tmp_path, path)


def test_library_sizes_equal_featurecounts_own_summary(tmp_path):
    assigned = rows(FORMATS / "featurecounts/counts.txt.summary")[1][1:]
    assert list(cohort(tmp_path, "featurecounts/counts.txt").values.sum(axis=1)) == list(map(int, assigned))


def test_airway_agrees_with_h5py_and_with_its_geo_record(tmp_path):
    import h5py

    own = cohort(tmp_path, "h5ad/airway.h5ad", columns={"dex": ("untrt", "trt"), "SampleName": "within-site"})
    with h5py.File(FORMATS / "h5ad/airway.h5ad") as file:
        np.testing.assert_array_equal(own.values, file["X"][:])
    # The series matrix has no values, and serves as the sheet.
    record = FORMATS / "geo_series_matrix/GSE52778_series_matrix.txt"
    ids = next(
        row for row in csv.reader(record.read_text("utf-8").splitlines(), delimiter="\t") if row[:1] == ["ID_REF"]
    )
    files = {"counts.tsv": saving.tsv(pd.DataFrame(5, ["g"], ids[1:])), "site.toml": f"files.samples = '{record}'"}
    sheet = load(saving.write(tmp_path, files), saving.rules(columns={"treatment": "within-site"})).cohort.samples
    treatments = sheet.loc[own.samples["SampleName"], "treatment"]
    assert list(treatments) == list(own.samples["dex"].map({"untrt": "Untreated", "trt": "Dexamethasone"}))


def test_a_workbook_whose_ids_are_in_its_third_column(tmp_path):
    want = pd.read_excel(FORMATS / "xlsx/metadata.xlsx", engine="openpyxl", index_col="sample")
    files = {"counts.csv": pd.DataFrame(5, ["g"], want.index).to_csv()}
    files["site.toml"] = f"files.samples = '{FORMATS / 'xlsx/metadata.xlsx'}'"
    rules = saving.rules(columns={"disease": tuple(want["disease"].unique()), "subject external_id": "number"})
    got = load(saving.write(tmp_path, files), rules).cohort.samples
    assert got.to_dict() == want[list(rules.columns)].to_dict()


def test_dia_nn_runs_are_paired_with_their_workbook_by_site_toml(tmp_path):
    want = pd.read_excel(FORMATS / "xlsx/sample_info.xlsx", engine="openpyxl", index_col=0)
    runs = cohort(tmp_path, "diann/report.pg_matrix.tsv", "unlogged").table()
    sheet, group = f"files.samples = '{FORMATS / 'xlsx/sample_info.xlsx'}'\n", {"Group": ("Intact", "Plaque")}
    with pytest.raises(fedomics.InputError, match=r"(?s)Only in the sheet: '62_1'.*\[rename\]"):
        cohort(tmp_path, "diann/report.pg_matrix.tsv", "unlogged", sheet, group)
    sheet += "".join(f'rename."{run}" = "{id_}"\n' for run, id_ in zip(runs, want.index, strict=True))
    got = cohort(tmp_path, "diann/report.pg_matrix.tsv", "unlogged", sheet, group)
    assert got.samples["Group"].to_dict() == want["Group"].to_dict()
    np.testing.assert_array_equal(got.table(), runs)


TXIMPORT = """
a <- commandArgs(TRUE); map <- read.delim(a[2]); files <- a[-(1:2)]
x <- suppressMessages(tximport::tximport(files, a[1], tx2gene = map, dropInfReps = TRUE, importer = function(f)
  read.delim(f, check.names = FALSE)))
write.table(cbind(x$counts, x$length), col.names = FALSE, sep = "\t", quote = FALSE)
"""


@pytest.mark.parametrize("case", ["simulated", "gencode", "kallisto"])
def test_genes_and_their_lengths_equal_tximports(tmp_path, case):
    found = (
        shutil.which("Rscript") and not subprocess.run(["Rscript", "-e", "library(tximport)"], check=False).returncode
    )
    helpers.require(found, "R with tximport")
    site = tmp_path / "site"
    if case == "simulated":
        saving.write(site, saving.salmon_files(np.random.default_rng(1)))
        files, mapping, got = sorted(site.glob("counts/*/*")), site / "tx2gene.tsv", load(site, saving.rules()).cohort
    else:
        pattern = "salmon/*.sf" if case == "gencode" else "kallisto/*/*"
        files = sorted(FORMATS.glob(pattern))
        # GENCODE's ids name their gene. For the others, any grouping will do.
        lines = [f"{r[0]}\t{r[0].split('|')[1] if '|' in r[0] else r[0][:14]}\n" for r in rows(files[0], 1)]
        mapping = (tmp_path if case == "gencode" else site) / "tx2gene.tsv"
        saving.write(mapping.parent, {mapping.name: "tx\tgene\n" + "".join(lines)})
        got = cohort(site, pattern)
    (tmp_path / "script.R").write_text(TXIMPORT)
    command = ["Rscript", tmp_path / "script.R", "kallisto" if case == "kallisto" else "salmon", mapping, *files]
    answer = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    want = pd.read_csv(io.StringIO(answer), sep="\t", header=None, index_col=0)
    assert len(want) == len(got.features)
    np.testing.assert_allclose(np.vstack([got.values, np.exp(got.offsets)]).T, want.loc[got.features], rtol=1e-11)


def test_fpkm_is_refused_and_estimated_counts_are_not():
    rsem = pd.read_csv(FORMATS / "rsem/ERR188088.genes.results.gz", sep="\t", index_col=0)
    with pytest.raises(fedomics.InputError, match="these are FPKM"):
        load(fedomics.Site(rsem[["FPKM"]].mul(1.5).set_axis(["s"], axis=1)), saving.rules())
    merged = pd.read_csv(FORMATS / "nfcore_rnaseq/salmon.merged.gene_counts.tsv", sep="\t", index_col=0).iloc[:, 1:]
    scaled = merged * np.random.default_rng(0).lognormal(0, 0.5, merged.shape)  # as by length
    np.testing.assert_array_equal(load(fedomics.Site(scaled), saving.rules()).cohort.values.T, scaled)
