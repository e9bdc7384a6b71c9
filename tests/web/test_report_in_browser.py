"""The report from a file, with no network, at the size of a genome."""

from xml.etree import ElementTree

import helpers
import numpy as np
import pandas as pd
import pytest
from browsing import HOSTILE, download
from playwright.sync_api import expect

import fedomics

NASTY = f"</script>{HOSTILE}"


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    """The table, and the report's file."""
    folder, random, samples = tmp_path_factory.mktemp("report"), np.random.default_rng(5), helpers.fixture("samples")
    genes = pd.Index([f"ENSG{number:011d}" for number in range(20_000)], name="id")
    effects = random.normal(0, 0.4, len(genes))
    effects[7] = 9
    logs = random.normal(20, 2, (len(genes), 1)) + np.outer(effects, samples["tissue"] == "tumour")
    values = pd.DataFrame(logs + random.normal(0, 0.5, logs.shape), genes, samples.index)
    symbols = [NASTY if number == 7 else f"SYM{number}" for number in range(len(genes))]
    pd.DataFrame({"symbol": symbols}, genes).to_csv(folder / "genes.tsv", sep="\t")
    tests = {"t": helpers.TUMOUR, "age": {"term": "age"}, "grade": {"term": "grade"}}
    step = {"method": "limma", "formula": "~ site + age + grade + tissue", "tests": tests}
    study = helpers.steps(step, features={"annotation": str(folder / "genes.tsv")}, name=NASTY)
    result = fedomics.simulate(study, helpers.intensity_sites(values=values), out=folder / "out")
    return result["limma"]["t"], folder / "out/report.html"


@pytest.fixture
def page(genome, visit):
    return visit(genome[1].as_uri())


def column(page, number):
    return page.locator(".listing").first.locator(f"tbody td:nth-child({number})").all_inner_texts()


def test_three_tests_of_20000_genes_weigh_under_6_mb(genome):
    assert genome[1].stat().st_size < 6e6


def test_the_table_sorts_filters_and_finds_all_genes(genome, page):
    table, listing = genome[0], page.locator(".listing").first
    top = table.nsmallest(15, "P.Value")
    assert column(page, 1) == top.index.tolist()
    assert [float(text) for text in column(page, 5)] == pytest.approx(top["P.Value"].tolist(), rel=0.006, abs=0)
    listing.get_by_role("button", name="logFC").click()
    listing.get_by_role("button", name="Next").click()
    assert column(page, 1) == table.nsmallest(30, "logFC").index[15:].tolist()
    listing.get_by_role("button", name="logFC").click()
    assert column(page, 8)[0] == NASTY
    listing.get_by_role("checkbox").check()
    expect(listing.locator("output")).to_contain_text(f"of {(table['adj.P.Val'] < 0.05).sum():,}")
    listing.get_by_role("checkbox").uncheck()
    listing.get_by_label("Search").fill("sym19999, ENSG00000012345")
    assert sorted(column(page, 1)) == ["ENSG00000012345", "ENSG00000019999"]
    expect(page.locator("svg").first.locator(".match")).to_have_count(2)


def test_hovering_on_a_dot_names_its_gene(page):
    volcano = page.get_by_role("img", name="Volcano plot").first
    volcano.scroll_into_view_if_needed()
    dots = volcano.locator("path[stroke='#d55e00']").bounding_box()
    page.mouse.move(dots["x"] + dots["width"] - 4, dots["y"] + 4)
    expect(page.locator(".tip")).to_contain_text(f"{NASTY}\nENSG00000000007")


def test_a_figure_downloads_as_well_formed_svg(page, tmp_path):
    root = ElementTree.parse(download(page, page.get_by_title("Download this figure").first, tmp_path)).getroot()
    assert root.tag == "{http://www.w3.org/2000/svg}svg"
    assert {"Volcano plot", NASTY[:21] + "…"} <= set(root.itertext())
