import io
import json
import re
from pathlib import Path

import helpers
import numpy as np
import pandas as pd
import pytest

import fedomics
from fedomics.report.tsv import to_tsv


@pytest.fixture(scope="module")
def result():
    counts = helpers.fixture("counts")
    top = helpers.fixture("covariates")["PValue"].idxmin()
    return fedomics.simulate(helpers.study(), helpers.sites(counts=counts.rename(index={top: "<script>x</script>"})))


def listing(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_folder_has_the_documented_files_and_numbers_read_back_exactly(result, tmp_path):
    result.save(tmp_path)
    own = {f"sites/{site}/{name}" for site in "abc" for name in ("ledger.jsonl", "report.html", "lrt/libraries.tsv")}
    assert set(listing(tmp_path)) == own | {
        "report.html",
        "run.json",
        "reproduce.R",
        "lrt/t.tsv",
        "lrt/dispersions.tsv",
        "lrt/dropped.tsv",
    }
    table = pd.read_csv(tmp_path / "lrt/t.tsv", sep="\t", index_col="feature")
    pd.testing.assert_frame_equal(table, result["lrt"]["t"], check_exact=True)
    heading, *entries = map(json.loads, (tmp_path / "sites/a/ledger.jsonl").read_text().splitlines())
    assert (heading["format"], heading["site"]) == (2, "a")
    assert set(entries[0]) == {"round", "step", "release", "values", "resolution", "bits", "attempt", "hash"}


def test_shared_files_name_no_sample_and_keep_text_as_text(result, tmp_path):
    result.save(tmp_path)
    shared = b"".join(content for name, content in listing(tmp_path).items() if not name.startswith("sites/"))
    words = re.findall(r"\w+", re.sub(r"[A-Za-z0-9+/]{200,}", "", shared.decode()))  # base64 spells ids by chance
    assert set(words).isdisjoint(helpers.fixture("samples").index)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;script&gt;" in page and "<script>" not in page


def test_a_sites_result_shows_its_tables_names_and_no_sample(result):
    assert repr(result.sites["a"]) == "SiteResult({'lrt': ['libraries']})"
    assert result.sites["a"]["lrt"] is result.sites["a"].tables["lrt"]


def test_cells_cannot_become_formulas_or_break_rows():
    table = pd.DataFrame({"x": [np.nan, -1.5, 1e-300]}, pd.Index(["=1+1", 'a\t"b', "-"], name="feature"))
    assert to_tsv(table).decode() == 'feature\tx\n\'=1+1\tNA\n"a\t""b"\t-1.5\n-\t1e-300\n'


@pytest.mark.parametrize("kind", [float, int, "mixed"])
def test_a_table_in_many_pieces_reads_back_exactly(monkeypatch, kind):
    monkeypatch.setattr("fedomics.report.tsv._CELLS_AT_A_TIME", 150_000)
    table = pd.DataFrame(np.random.default_rng(0).normal(0, 1e3, (900, 400))).add_prefix("s").add_prefix("g", axis=0)
    table = table.astype(int) if kind is int else table.mask(table > 2000)
    table = table.assign(about="text") if kind == "mixed" else table
    back = pd.read_csv(io.BytesIO(to_tsv(table)), sep="\t", index_col=0)
    pd.testing.assert_frame_equal(back, table, check_exact=True)


@pytest.mark.parametrize(("name", "moved"), [("fedRBE", True), ("mine", False)])
def test_a_run_json_without_a_list_of_what_was_written_still_tells_it(result, tmp_path, name, moved):
    result.save(tmp_path)
    run = json.loads((tmp_path / "run.json").read_text())
    assert set(run.pop("written")) == {path.name for path in tmp_path.iterdir()}
    (tmp_path / "run.json").write_text(json.dumps(run | {"study": {"name": name}}))
    (tmp_path / "study.toml").write_text("")
    archive = result.save(tmp_path)
    assert (archive / "lrt/t.tsv").exists()
    assert (archive / "study.toml").exists() == moved


def test_an_earlier_run_is_kept_and_other_files_are_left_alone(result, tmp_path):
    result.save(tmp_path)
    (tmp_path / "lrt/mine.txt").write_text("kept with its run")
    first = listing(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    assert listing(result.save(tmp_path)) == first
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert (tmp_path / "lrt/t.tsv").exists()


def test_a_folder_that_holds_the_sites_own_data_is_refused(tmp_path):
    folders = helpers.write_sites(tmp_path / "sites")
    before = listing(tmp_path)
    with pytest.raises(fedomics.FedomicsError, match="already has 'sites'"):
        fedomics.simulate(helpers.study(), folders, out=tmp_path)
    assert listing(tmp_path) == before


@pytest.mark.parametrize("method", ["touch", "rename"])
def test_a_failed_write_leaves_the_folder_as_it_was(result, tmp_path, monkeypatch, method):
    result.save(tmp_path)
    before, original, calls = listing(tmp_path), getattr(Path, method), iter(range(100))

    def failing(path, argument):
        if next(calls) == 5:
            raise OSError(28, "No space left on device")
        return original(path, argument)

    monkeypatch.setattr(Path, method, failing)
    with pytest.raises(fedomics.FedomicsError, match="No space"):
        result.save(tmp_path)
    assert listing(tmp_path) == before
