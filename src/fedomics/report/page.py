"""`report.html`: one page for every participant, with nothing in it about a single sample."""

from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd

from fedomics.boundary.releases import DECLARED

_TOP_FEATURES = 25
_LEARNING_TABLES = {
    "pca": {
        "variance": ("Variance explained", "Fidelity is a loading's correlation with what it would be without noise.")
    },
    "kmeans": {
        "choice": ("Number of clusters", "The chosen k has the highest silhouette."),
        "sizes": ("Cluster sizes", "Empty cells are hidden."),
        "by-label": ("Clusters by label", "Empty cells are hidden: they are small, or would give a small one away."),
        "by-site": ("Clusters by site", "Clusters that follow the sites point to a batch effect."),
    },
    "random-forest": {
        "metrics": ("Validation", "Columns that end in _clean, if any, are the ones that no label leaked into."),
        "site-metrics": ("Each site, left out", "A site with one class has no MCC or AUC."),
        "confusion": ("Predictions", "Rows are the true classes."),
        "confusion-clean": ("Clean predictions", "Rows are the true classes."),
        "importance": ("Top features", "Importance is the share of the decrease in Gini impurity."),
    },
}

Tables = Mapping[str, Mapping[str, pd.DataFrame]]


def render_page(run: Mapping[str, Any], tables: Tables, summary: list[str]) -> str:
    template = jinja2.Template(files(__package__).joinpath("page.html").read_text("utf-8"), autoescape=True)
    releases = [release for name, release in DECLARED.items() if name in run["releases"]]
    return template.render(run=run, summary=summary, sections=_sections(run, tables), releases=releases, cell=_cell)


def _sections(run: Mapping[str, Any], tables: Tables) -> Iterator[tuple[str, pd.DataFrame, str]]:
    """Each table's heading, its rows and a note."""
    for keys in run["study"]["steps"]:
        step, own = keys["name"], tables[keys["name"]]
        for name, comparison in run["steps"][step]["comparisons"].items():
            top = own[name].nsmallest(_TOP_FEATURES, "PValue" if "PValue" in own[name] else "P.Value")
            yield f"Top features: {comparison}", top, f"Fold changes are log2. All features are in {step}/{name}.tsv."
        for name, (heading, note) in _LEARNING_TABLES.get(keys["method"], {}).items():
            if name in own:
                rows = own[name].head(_TOP_FEATURES) if name == "importance" else own[name]
                yield f"{step}: {heading}", rows, f"{note} See {step}/{name}.tsv."


def _cell(value: Any) -> str:
    return "" if pd.isna(value) else f"{value:.3g}" if isinstance(value, float) else str(value)
