"""A table read in many blocks equals the same table read in one, and takes little more room than its numbers."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import saving
from saving import problems, read, write

from fedomics.inputs.formats import rows
from fedomics.inputs.site import load

TABLE = pd.DataFrame(np.random.default_rng(0).poisson(2000, (300, 3)), columns=[*"abc"]).add_prefix("g", axis=0)


@pytest.fixture
def small_blocks(monkeypatch):
    for name, size in {"_SMALLEST_BLOCK": 100, "_BLOCK_BYTES_PER_COLUMN": 1, "_GLIMPSE": 50}.items():
        monkeypatch.setattr(rows, name, size)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "change",
    [
        lambda lines: lines,
        lambda lines: [*lines, "", ""],
        lambda lines: [*lines[:150], *[""] * 400, "# a comment", "\t\t\t", *lines[150:]],
        lambda lines: [f"{line}\t{'chr' if n == 0 else 'X' if n == 250 else 1}" for n, line in enumerate(lines)],
        lambda lines: [line + ('\t"in\ntwo lines"' if n > 120 else "\tabout") for n, line in enumerate(lines)],
        lambda lines: [line + ('\t5" end' if n == 120 else "\tabout") for n, line in enumerate(lines)],
    ],
    ids=["clean", "empty end", "gaps", "text further down", "quoted line ends", "a lone quote"],
)
def test_blocks_change_nothing(tmp_path, change, end):
    lines = TABLE.to_csv(sep="\t", index_label="id").splitlines()
    found = read(write(tmp_path, {"counts.tsv": end.join(change(lines)).encode()}))[0]
    assert list(found.index) == list(TABLE.index)
    np.testing.assert_array_equal(found, TABLE)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(("row", "message"), [("x\t1\t2", "has 3 cells"), ("x\t1\t2\t3 reads", "row 'x', column 'c'")])
def test_a_fault_in_a_late_block_is_named(tmp_path, row, message):
    assert message in problems(write(tmp_path, {"counts.tsv": TABLE.to_csv(sep="\t") + row}))[0]


def test_a_frame_of_floats_is_neither_copied_nor_changed():
    import fedomics

    counts = pd.DataFrame(np.ascontiguousarray(TABLE.T, float).T, TABLE.index, TABLE.columns, copy=False)
    values = load(fedomics.Site(counts), saving.rules()).cohort.values
    assert np.shares_memory(values, counts.to_numpy())
    assert not values.flags.writeable


PEAK = """
import re, sys
from pathlib import Path
from fedomics.inputs.site import load
from fedomics.stats import threads
from fedomics.study.rules import FeatureRules, InputRules, SampleRules

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

threads._pool = threads.ThreadPoolExecutor(1)
before = peak()
values = load(Path(sys.argv[1]), InputRules("counts", {}, {}, SampleRules(), FeatureRules())).cohort.values
print((peak() - before) / values.nbytes)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_loading_peaks_near_one_copy(tmp_path):
    cells = "\t".join(map(str, range(1000, 2000)))
    with (tmp_path / "counts.tsv").open("w") as file:
        print("id", *(f"s{number}" for number in range(1000)), sep="\t", file=file)
        file.writelines(f"g{number}\t{cells}\n" for number in range(30_000))
    assert float(subprocess.check_output([sys.executable, "-c", PEAK, tmp_path])) < 1.4
