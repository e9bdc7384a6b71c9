"""Input past a limit is refused before it is held in memory, and wide or long real tables are not."""

import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
import saving
from saving import problems, read, tsv, write

import fedomics
from fedomics.inputs import limits
from fedomics.inputs.site import load

TABLE = pd.DataFrame(
    np.arange(1, 61).reshape(12, 5) * 100, pd.Index([f"g{n}" for n in range(12)], name="id"), [*"abcde"]
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lambda: b"id\ta\n" + b"g\t1\n" * 5_000_100, "5,000,000 rows"),
        (lambda: b"id" + b"\ta" * 250_100 + b"\ng" + b"\t1" * 250_100, "250,000 columns"),
        (lambda: b"id\ta\n" + b"g" * 1_000_001 + b"\t1\n", "1,000,000 bytes in a cell"),
        (lambda: b"x" * 2**25, "bytes in a line"),
        (lambda: b"id\ta\n" + b"g\t1\n" * 200 + b"x" * (2**25 + 2**24), "bytes in a line"),
    ],
    ids=["rows", "columns", "cell", "first line", "later line"],
)
@pytest.mark.parametrize("packed", [False, True])
def test_text_past_a_limit(tmp_path, text, message, packed):
    files = {"counts.tsv.gz": gzip.compress(text(), 1)} if packed else {"counts.tsv": text()}
    (problem,) = problems(write(tmp_path, files))
    assert message in problem


def test_a_file_that_is_too_large_is_not_read(tmp_path):
    with (tmp_path / "counts.tsv").open("wb") as file:
        file.truncate(limits.LARGEST_FILE + 1)  # takes no room on disk
    assert "bytes, unpacked" in problems(tmp_path)[0]


def test_unpacking_stops_early_in_a_file_that_swells(tmp_path):
    write(tmp_path, {"counts.tsv.gz": gzip.compress((b"0\t" * 2**13 + b"\n") * 2**10) * 1000})
    assert "over 200 times its size" in problems(tmp_path)[0]


@pytest.mark.parametrize("form", ["text", "gz", "workbook", "parquet", "h5ad", "gct 1.2", "HTSeq"])
@pytest.mark.parametrize(("limit", "size"), [("MOST_ROWS", 10), ("MOST_COLUMNS", 4), ("MOST_CELLS", 50)])
def test_each_format_has_the_limits(tmp_path, monkeypatch, form, limit, size):
    (saving.ANY | saving.COUNTS)[form](tmp_path, TABLE, pd.DataFrame({"x": 1}, TABLE.columns), "counts")
    assert read(tmp_path)[0].shape == TABLE.shape
    monkeypatch.setattr(limits, limit, size)
    with pytest.raises(fedomics.InputError, match=f"above the limit of {size} "):
        read(tmp_path)


@pytest.mark.parametrize("filled", [False, True])
def test_a_stray_cell_in_a_worksheets_far_corner_is_refused_unless_it_is_only_formatted(tmp_path, filled):
    book = openpyxl.Workbook()
    for row in (["id", "a"], ["g", 5000]):
        book.active.append(row)
    book.active["XFD1048576"].value = "x" if filled else None
    book.active["XFD1048576"].number_format = "0.00"
    book.save(file := io.BytesIO())
    found = problems(write(tmp_path, {"counts.xlsx": file.getvalue()}))
    assert ["50,000,000 cells" in problem for problem in found] == [True] * filled


def test_a_sparse_anndata_is_judged_by_its_dense_size(tmp_path):
    from anndata import AnnData
    from scipy.sparse import csr_matrix

    axis = pd.DataFrame(index=pd.Index([f"c{n}" for n in range(40_000)], dtype=object))
    data = AnnData(csr_matrix((40_000, 40_000)), axis, axis)
    data.write_h5ad(tmp_path / "cells.h5ad")
    for source in (tmp_path, fedomics.Site(data)):
        with pytest.raises(fedomics.InputError, match="1,000,000,000 cells"):
            load(source, saving.rules())


def test_a_transcriptome_with_samples_as_rows_is_within_the_limits(tmp_path):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(99, (30_000, 3)), columns=[*"abc"]).add_prefix(
        "ENSG", axis=0
    )
    write(tmp_path, {"counts.csv": counts.T.assign(note="ok").to_csv(), "samples.tsv": tsv(counts[:1].T)})
    np.testing.assert_array_equal(read(tmp_path)[0], counts)
