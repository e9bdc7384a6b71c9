import json

import helpers
import pytest

import fedomics
from fedomics.boundary.ledger import Entry, Ledger
from fedomics.report.ledger import find_ledgers, summarize


@pytest.fixture(scope="module")
def lines():
    return fedomics.simulate(helpers.study(), helpers.sites()).sites["a"].ledger.text().splitlines(keepends=True)


def written(folder, lines):
    (folder / "ledger.jsonl").write_text("".join(lines))
    return folder / "ledger.jsonl"


def test_a_ledger_reads_back_goes_on_and_is_summarised(tmp_path, lines):
    ledger = Ledger.read(written(tmp_path, lines))
    assert ledger.text() == "".join(lines)
    ledger.record(Entry(99, "lrt", "scores", 1234567, 1.0, 64, attempt=2))
    summary = summarize(*find_ledgers(tmp_path))
    assert f"whole, and ends in {ledger.seal}" in summary
    assert "over 2 attempts" in summary
    assert "lrt: deviances, 299 numbers." in summary


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines[:7] + lines[8:], "changed, at line 8"),
        (lambda lines: [*lines[:7], lines[8], lines[7], *lines[9:]], "changed, at line 8"),
        (lambda lines: [*lines[:3], lines[3].replace('"round": 1', '"round": 2'), *lines[4:]], "changed, at line 4"),
        (lambda lines: [lines[0].replace('"a"', '"b"'), *lines[1:]], "changed, at line 1"),
        (lambda lines: [lines[0].replace('"format": 2', '"format": 1'), *lines[1:]], "changed, at line 1"),
        (lambda lines: [lines[0].replace('"format": 2', '"format": 3')], "newer"),
        (lambda lines: [*lines[:2], "[]\n"], "damaged at line 3"),
        (lambda lines: [], "not a ledger"),
    ],
)
def test_any_change_is_found(tmp_path, lines, change, message):
    with pytest.raises(fedomics.FedomicsError, match=message):
        summarize(written(tmp_path, change(lines)))


def test_format_1_still_opens(tmp_path):
    heading = {
        "format": 1,
        "site": "a",
        "study": "old",
        "precision": "protected",
        "masking": "pairwise",
        "sites": ["a"],
    }
    entry = {"round": 1, "step": "", "release": "feature-count", "values": 1, "resolution": 1.0, "bits": 64}
    summary = summarize(written(tmp_path, [json.dumps(line) + "\n" for line in (heading, entry)]))
    assert "cannot be verified" in summary
    assert "feature-count, 1 number." in summary
