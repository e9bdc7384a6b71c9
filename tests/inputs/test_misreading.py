"""Files that could pass for something else, and so give a wrong result without a word."""

import gzip

import pytest
import saving
from saving import problems, read, write

from fedomics.inputs.site import load

WANT = {"s1": {"A": 5000, "B": 7}, "s2": {"A": 6000, "B": 9}}
SHEET = "id\tgroup\tage\ns1\ta\t40\ns2\tb\t50\n"
COLUMNS = {"group": ("a", "b"), "age": "number"}
STAR = "A\t{0}\t0\t{0}\nB\t{1}\t0\t{1}\n"
FEATURE_COUNTS = "Geneid\tChr\tStart\tEnd\tStrand\tLength\tgene_name\tx.bam\n"


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".txt", "Counts of a sample\nA\t{}\nB\t{}\n"),
        (".txt", "Counts, March\nby Anna\n\ngene\tcount\nA\t{}\nB\t{}\n"),
        (".txt", "gene\t101\nA\t{}\nB\t{}\n"),
        (".txt", '"x"\n"A" {}\n"B" {}\n'),
        (".txt", "A\t{:.0e}\nB\t{}\n"),
        (".txt", "gene\tcount\tlength\nA\t{}\t100\nB\t{}\t200\n"),
        (".txt", FEATURE_COUNTS + "A\t1\t2\t3\t+\t9\tx\t{}\nB\t1\t2\t3\t+\t9\ty\t{}\n"),
        ("ReadsPerGene.out.tab", "My title\nN_unmapped\t1\t1\t1\n" + STAR),
        ("ReadsPerGene.out.tab", "gene\tboth\tforward\treverse\n" + STAR),
    ],
)
def test_a_file_of_one_sample_keeps_its_first_gene_and_gains_none(tmp_path, suffix, text):
    write(tmp_path / "counts", {f"{id_}{suffix}": text.format(*counts.values()) for id_, counts in WANT.items()})
    assert read(tmp_path)[0].to_dict() == WANT


def test_files_of_one_sample_follow_feature_id(tmp_path):
    text = "gene_id\tgene_name\tunstranded\tstranded_first\tstranded_second\nN_unmapped\t\t1\t1\t1\nE1\tA\t50\t1\t1\n"
    write(tmp_path, {"counts/s1.tsv": text, "site.toml": 'feature_id = "gene_name"'})
    assert read(tmp_path)[0].to_dict() == {"s1": {"A": 50}}


@pytest.mark.parametrize(
    "text",
    [
        ",id,A,B\n1,s1,5000,7\n2,s2,6000,9\n",
        "group,id,age,A,B\na,s1,40,5000,7\nb,s2,50,6000,9\n",
        "No,gene,s1,s2\n1,A,5000,6000\n2,B,7,9\n",
        ",type,gene,s1,s2\n1,coding,A,5000,6000\n2,coding,B,7,9\n",
    ],
)
def test_row_numbers_and_variables_are_neither_ids_nor_features(tmp_path, text):
    assert read(write(tmp_path, {"counts.csv": text, "samples.tsv": SHEET}), columns=COLUMNS)[0].to_dict() == WANT


def test_a_header_written_as_a_comment(tmp_path):
    assert read(write(tmp_path, {"counts.tsv": "#id\ts1\ts2\nA\t5000\t6000\nB\t7\t9\n"}))[0].to_dict() == WANT


def test_numbered_samples_under_an_empty_heading(tmp_path):
    files = {"counts.csv": "gene,101,102\nA,5000,6000\n", "samples.csv": ",sex,Gruppe\n102,f,b\n101,f,a\n"}
    write(tmp_path, files | {"site.toml": 'columns.gruppe = "group"'})
    samples = load(tmp_path, saving.rules(columns={"group": ("a", "b")})).cohort.samples
    assert samples["group"].to_dict() == {"101": "a", "102": "b"}


NUMBERED = {"counts.csv": "gene,1,2\n17,5000,6000\n9,7,9\n", "samples.csv": "id,group\n1,a\n2,b\n"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"counts.csv": "gene,X1,X2\n1,5000,6000\n2,2,1\n9,3,4\n"}, "rewritten '1' as 'X1'"),
        ({"samples.csv": "No,library,group\n1,2,a\n2,1,b\n"}, 'put sample_id = "library"'),
        ({"site.toml": 'exclude = ["17"]'}, "`exclude` lists '17'"),
        ({"counts.csv": 'gene,about,1,2\nA,"5 prime,5000,6000\nB,the 3",1,2\n'}, "unclosed quote"),
        ({"counts.csv": "A,20.512,21.733\nB,22,23\n"}, "first row holds values"),
        ({"counts.csv": gzip.compress(NUMBERED["counts.csv"].encode())}, "Add .gz"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, files, message):
    assert not problems(write(tmp_path, NUMBERED))
    assert message in problems(write(tmp_path, files))[0]


@pytest.mark.parametrize("prefix", ["", "LFQ.intensity."])
def test_a_protein_table_that_went_through_r_loses_its_decoys(tmp_path, prefix):
    text = "Protein.IDs\tLFQ.intensity.s.1\tPotential.contaminant\nP1\t2000\t\nREV__P2\t300\t\nP3\t500\t+\n"
    write(tmp_path, {"intensities.txt": text, "samples.tsv": f"id\tx\n{prefix}s.1\ta\n"})
    assert read(tmp_path, "unlogged")[0].to_dict() == {f"{prefix}s.1": {"P1": 2000}}


def test_tx2gene_is_read_by_its_headings_and_na_is_no_gene(tmp_path):
    quant = "Name\tLength\tEffectiveLength\tTPM\tNumReads\nt1\t9\t8\t1\t5000\nt2\t9\t8\t1\t7\nt3\t9\t8\t1\t5\n"
    genes = "ensembl_transcript_id\tgene_biotype\tensembl_gene_id\nt1\tcoding\tA\nt2\tcoding\tB\nt3\tcoding\tNA\n"
    write(tmp_path, {"counts/s1/quant.sf": quant, "tx2gene.tsv": genes})
    assert read(tmp_path)[0].to_dict() == {"s1": WANT["s1"]}
