import gzip
import re

import numpy as np
import pandas as pd
import pytest

import fedomics
from fedomics.inputs.site import load
from fedomics.study.schema import Study

COUNTS = "gene\tp-1\t02\tp3\n007\t5000\t0\t2.5\nNA\t1\t20\t30\n1e3\t7\t8\t9\n"
SAMPLES = "sample\ttissue\tage\np-1\tnormal\t40.5\n02\ttumour\t51\np3\ttumour\t62\n"


def rules(**top):
    step = {"name": "s", "method": "edger-lrt", "formula": "~ age + tissue", "tests": {"t": {"term": "age"}}}
    return Study(name="x", variables={"tissue": ["normal", "tumour"], "age": "number"}, steps=[step], **top).input_rules


def read(folder, counts=COUNTS, samples=SAMPLES, settings=None, samples_rules=None, **top):
    for name, content in {"counts.tsv": counts, "samples.tsv": samples, "site.toml": settings}.items():
        if content is not None:
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load(folder, rules(samples=samples_rules or {}, **top))


def assert_clean(cohort):
    assert list(cohort.features) == ["007", "NA", "1e3"]
    np.testing.assert_array_equal(cohort.values, [[5000, 1, 7], [0, 20, 8], [2.5, 30, 9]])
    assert cohort.samples.to_dict("list") == {"tissue": ["normal", "tumour", "tumour"], "age": [40.5, 51, 62]}
    assert list(cohort.samples.index) == ["p-1", "02", "p3"]


def cells(change):
    return lambda text: "".join("\t".join(change(line.split("\t"))) + "\n" for line in text.splitlines())


def numbered(text):
    return "".join(f"{number or ''}\t{line}\n" for number, line in enumerate(text.splitlines()))


SAVED_OTHERWISE = {
    "clean": lambda text: text,
    "commas": lambda text: text.replace("\t", ","),
    "spaces": lambda text: text.replace("\t", " "),
    "decimal commas": lambda text: text.replace("\t", ";").replace(".", ","),
    "quoted": cells(lambda row: [f'"{cell}"' for cell in row]),
    "padded": cells(lambda row: [f" {cell} " for cell in row]),
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title": lambda text: "Export, March; final\n\n# by hand\n" + text,
    "padded title": lambda text: "Export\t\t\n\t\t\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n" + "\t" * (text.split("\n")[0].count("\t")) + "\n"),
    "trailing separator": lambda text: text.replace("\n", "\t\n"),
    "empty first column": cells(lambda row: ["", *row]),
    "header one cell short": lambda text: text.split("\t", 1)[1],
    "row numbers": numbered,
    "row numbers with gaps": lambda text: "X" + numbered(text).replace("\n2\t", "\n17\t"),
    "aligned": cells(lambda row: [" ".join(cell.rjust(9) for cell in row)]),
    "columns reversed": cells(lambda row: row[::-1]),
    "upper-case header": lambda text: text.split("\n", 1)[0].upper() + "\n" + text.split("\n", 1)[1],
    "no final newline": str.rstrip,
}


@pytest.mark.parametrize("form", SAVED_OTHERWISE)
def test_a_file_saved_otherwise_reads_the_same(tmp_path, form):
    assert_clean(read(tmp_path, SAVED_OTHERWISE[form](COUNTS), SAVED_OTHERWISE[form](SAMPLES)).cohort)


@pytest.mark.parametrize(
    ("counts", "note"),
    [
        (COUNTS + "__no_feature\t9\t9\t9\nN_unmapped\t9\t9\t9\nTotal\t9\t9\t9\n", "summary rows"),
        (
            cells(lambda row: [*row, *(("Length", "name") if row[0] == "gene" else ("9", "abc"))])(COUNTS),
            "'Length', 'name'",
        ),
        ("".join("\t".join(row) + "\n" for row in zip(*map(str.split, COUNTS.splitlines()), strict=True)), "are rows"),
    ],
)
def test_what_is_not_a_feature_or_a_sample_is_noted(tmp_path, counts, note):
    checked = read(tmp_path, counts)
    assert_clean(checked.cohort)
    assert note in checked.notes[0]


def test_site_toml_names_files_maps_spellings_and_excludes(tmp_path):
    extra = cells(lambda row: [*row, "gone" if row[0] == "gene" else "-1"])(COUNTS)
    (tmp_path / "export.txt.gz").write_bytes(gzip.compress(extra.encode()))
    samples = SAMPLES.replace("tissue", "Gewebe").replace("normal", "gesund").replace("tumour", "TUMOUR")
    settings = """exclude = ["gone"]
        files.counts = "export.txt.gz"
        columns.Gewebe = "tissue"
        levels.tissue.gesund = "normal"
        policy.min_group = 9"""
    checked = read(tmp_path, None, samples + "gone\t?\t\n", settings)
    assert_clean(checked.cohort)
    assert checked.policy.min_group == 9


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"counts": COUNTS.replace("20", "-20")}, "counts.tsv: .*'NA' in '02' is negative"),
        ({"counts": COUNTS.replace("20", "")}, "counts.tsv: .*'NA' in '02' is missing"),
        ({"counts": COUNTS.replace("20", "inf")}, "counts.tsv: .*'NA' in '02' is inf"),
        ({"counts": COUNTS.replace("20", "n.d.")}, "counts.tsv: row 'NA', column '02': 'n.d.' is not a number"),
        ({"counts": COUNTS.replace("5000", "5,000")}, "thousands"),
        ({"counts": COUNTS.replace("5000", "5.001").replace("30", "300")}, "thousands"),
        ({"counts": COUNTS.replace("5000", "5.5").replace("30", "3")}, "look logged"),
        ({"counts": "g\tp-1\t02\tp3\na\t0.5\t1\t2\nb\t999999.5\t999999\t999998\n"}, "TPM"),
        ({"counts": COUNTS.replace("\t20", "\t0").replace("\t8", "\t0")}, "no counts at all for '02'"),
        (
            {"counts": COUNTS.replace("p-1", "p.1")},
            "Only in the sheet: 'p-1'.*Only in the matrix: 'p.1'.*R has probably",
        ),
        ({"counts": COUNTS.replace("p3", "02")}, "'02' heads several columns"),
        ({"counts": COUNTS.replace("1e3", "NA")}, "'NA' is on several rows.*duplicates"),
        ({"counts": COUNTS + "short\t1\n"}, "'short.*has 2 cells"),
        ({"counts": COUNTS + '"open\t1\t2\t3\n'}, "open.*unclosed quote"),
        ({"counts": COUNTS.encode("utf-16")}, "not UTF-8"),
        ({"counts": COUNTS.replace("NA", "é").encode("latin-1")}, "not UTF-8"),
        (
            {"counts": 'gene\tname\tp-1\t02\tp3\na\t"5 prime\t1\t2\t3\nb\tx\t1\t2\t3\nc\ty"\t1\t2\t3\n'},
            "unclosed quote",
        ),
        ({"counts": "g\tp-1\t02\tp3\na\t0.5\t1\t2\nb\t950000.5\t960000\t970000\n"}, "TPM"),
        (
            {
                "samples": SAMPLES.replace("normal", "Normal-like"),
                "samples_rules": {"keep": {"tissue": ["normal", "tumour"]}},
            },
            "'Normal-like' for 'p-1'",
        ),
        ({"counts": ""}, "counts.tsv: the file is empty"),
        ({"counts": None}, r"one file named counts\.\*"),
        ({"samples": SAMPLES.replace("p3\ttumour\t62\n", "")}, "Only in the matrix: 'p3'"),
        ({"samples": SAMPLES.replace("p3", "02")}, "samples.tsv: '02' on several rows"),
        (
            {"samples": SAMPLES.replace("normal", "normol")},
            "samples.tsv: .*'normol' for 'p-1'.*\"normol\" = \"normal\"",
        ),
        ({"samples": SAMPLES.replace("age", "aged")}, 'no column \'age\'.*"aged" = "age"'),
        ({"samples": SAMPLES.replace("51", "NA")}, "'age' has no value for '02'.*drop_missing"),
        ({"samples": SAMPLES.replace("51", "51 y")}, "row '02', column 'age': '51 y' is not a number"),
        ({"settings": "[policy]\nmin_groups = 2"}, "site.toml: policy: unknown key .*'min_group'"),
        ({"settings": 'exclude = ["p-4"]'}, "`exclude` lists 'p-4'"),
    ],
)
def test_bad_input_names_the_place_and_the_fix(tmp_path, files, message):
    with pytest.raises(fedomics.InputError, match=re.compile(message, re.DOTALL)):
        read(tmp_path, **files)


@pytest.mark.parametrize(("rule", "row"), [("sum", [8, 28, 39]), ("first", [1, 20, 30])])
def test_the_studys_rule_for_duplicates(tmp_path, rule, row):
    cohort = read(tmp_path, COUNTS.replace("1e3", "NA"), features={"duplicates": rule}).cohort
    assert list(cohort.features) == ["007", "NA"]
    assert list(cohort.values[:, 1]) == row


def test_samples_with_a_missing_covariate_are_dropped_on_request(tmp_path):
    (tmp_path / "counts.tsv").write_text(COUNTS)
    (tmp_path / "samples.tsv").write_text(SAMPLES.replace("51", ""))
    checked = load(tmp_path, rules(samples={"drop_missing": True}))
    assert list(checked.cohort.samples.index) == ["p-1", "p3"]
    assert list(checked.cohort.values[:, 2]) == [7, 9]


@pytest.mark.parametrize("ids_as_index", [False, True])
def test_pandas_tables_read_like_files_and_are_left_untouched(ids_as_index):
    counts = pd.DataFrame({"gene": ["007", "NA", "1e3"], "p3": [2.5, 30, 9], "02": [0, 20, 8], "p-1": [5000, 1, 7]})
    samples = pd.DataFrame({"id": ["p-1", "02", "p3"], "tissue": pd.Categorical(["normal", "tumour", "tumour"])})
    samples["age"] = pd.array([40.5, 51, 62], "Float64")
    if ids_as_index:
        counts, samples = counts.set_index("gene"), samples.set_index("id")
    before = counts.copy(), samples.copy()
    assert_clean(load(fedomics.Site(counts, samples), rules()).cohort)
    assert counts.equals(before[0]) and samples.equals(before[1])


def test_a_policy_file_with_the_wrong_name_is_not_overlooked(tmp_path):
    (tmp_path / "site.toml.txt").write_text("policy.min_group = 50")
    with pytest.raises(fedomics.InputError, match=r"Rename it to site\.toml"):
        read(tmp_path)
