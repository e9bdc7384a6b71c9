import html
import re
from xml.etree import ElementTree

import helpers
import numpy as np
import pytest

import fedomics


def pages(result):
    return {name: content.decode() for name, content in result.files().items() if name.endswith(".html")}


def words(page):
    return " ".join(html.unescape(re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", page)).split())


def figures(page):
    """Their titles. Each must be well-formed, with finite coordinates."""
    drawn = re.findall(r"(?s)<svg.*?</svg>", page)
    assert not any(re.search(r"\b(nan|inf)\b", svg) for svg in drawn)
    return [ElementTree.fromstring(svg).get("aria-label") for svg in drawn]


@pytest.mark.parametrize(
    ("test", "up", "down"),
    [
        (helpers.TUMOUR, "higher in tumour", "higher in normal"),
        ({"term": "tissue", "level": "normal", "versus": "tumour"}, "higher in normal", "higher in tumour"),
        ({"term": "tissue"}, "higher in tumour", "higher in normal"),
    ],
)
def test_it_begins_with_the_direction_of_each_comparison(test, up, down):
    result = fedomics.simulate(helpers.study(test=test), helpers.sites())
    called = result["lrt"]["t"].query("FDR < 0.05")["logFC"]
    opening = words(pages(result)["report.html"].split('id="found"')[1].split("</section>")[0])
    assert (called > 0).sum() != (called < 0).sum()
    assert f"{(called > 0).sum()} {up} and {(called < 0).sum()} {down}." in opening


@pytest.mark.parametrize(
    ("method", "cited"), [("edger-lrt", "gks042"), ("edger-ql", "2024.01.21.576131"), ("voom", "gb-2014-15-2-r29")]
)
def test_each_test_of_counts_has_its_figures_settings_and_citations(method, cited):
    page = pages(fedomics.simulate(helpers.study(method=method, normalization="RLE"), helpers.sites()))["report.html"]
    assert figures(page) == ["Volcano plot", "Mean-difference plot", "P-value histogram", "Dispersion plot"]
    for text in (cited, "relative log expression", "~ site + age + tissue", f"fedomics {fedomics.__version__}"):
        assert text in words(page)
    assert not re.search(r'(src|href)="(?!#|data:)', page)


def test_the_methods_paragraph_gives_a_threshold_once():
    study = helpers.study(test=helpers.TUMOUR | {"lfc": 0.5}, method="voom")
    page = pages(fedomics.simulate(study, helpers.sites()))["report.html"]
    assert re.search(r"tests \(tissue: tumour against normal, by over 0.5 log2 \[\d\]\)", words(page))


def test_samples_are_only_in_their_own_site_s_report_which_names_the_outlier():
    values, samples = helpers.fixture("intensities"), helpers.fixture("samples")
    odd = samples.index[samples["site"] == "b"][3]
    values[odd] += np.random.default_rng(0).normal(0, 4, len(values))
    steps = [
        {"method": "remove-batch-effect", "keep": "~ tissue"},
        {"method": "pca", "missing": "mean"},
        {"method": "kmeans", "k": 2, "label": "tissue", "missing": "mean"},
        {"method": "random-forest", "target": "tissue", "trees": 20},
    ]
    written = pages(fedomics.simulate(helpers.steps(*steps), helpers.intensity_sites(values=values), public_data=True))
    for name, page in written.items():
        own = samples.index[samples["site"] == name.removeprefix("sites/")[0]]
        assert set(re.findall(r"\w+", page)).intersection(samples.index) == set(own)
        assert "PCA by site, after correction" in figures(page)
    assert f"samples here: {odd} (far from the others)." in words(written["sites/b/report.html"])
    assert "is an outlier" in words(written["sites/a/report.html"])
    assert set(figures(written["report.html"])) >= {
        *(f"PCA by {by}, {stage} correction" for by in ("site", "tissue") for stage in ("before", "after")),
        *("Variance by batch (site)", "Variance by biology (tissue)", "Feature overlap", "Missing values"),
        *("Clusters by tissue", "Clusters by site", "Confusion matrix, clean", "Held-out scores per site, clean"),
        "Top features",
    }


def test_a_shallow_library_is_named():
    counts = helpers.fixture("counts")
    counts["s01"] //= 30
    result = fedomics.simulate(helpers.study(), helpers.sites(counts=counts), public_data=True)
    assert "s01 (small library" in words(pages(result)["sites/a/report.html"])


def test_a_study_that_only_takes_logs_has_reports_too():
    sites = helpers.intensity_sites(values=2 ** helpers.fixture("intensities"))
    written = pages(fedomics.simulate(helpers.steps({"method": "log2"}), sites))
    assert "Values were log2-transformed." in written["report.html"]
    assert figures(written["sites/a/report.html"]) == ["PCA of this site alone", "Sample quality"]
