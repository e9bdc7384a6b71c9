"""Clusters: how they were chosen, and how they agree with the label and the sites."""

from collections.abc import Iterator

import pandas as pd

from fedomics.report import charts
from fedomics.report.charts import Figure
from fedomics.report.sections.section import Listing, Own, Section, StepView

_HIDDEN = " Hidden cells are small, or would give a small one away."


def findings(step: StepView) -> Iterator[str]:
    label, figures = step.keys["label"], step.figures
    line = f"K-means split the samples into {figures['k']} clusters, with a silhouette of {figures['silhouette']:.2f}."
    if label:
        line += f" Their agreement with {label} is {step.clean('ari'):.2f}, and with site"
        line += f" {figures['ari_site']:.2f} (adjusted Rand index: 1 is perfect, 0 is chance)."
    yield line + step.leak_sentence("ari", f"agreement with {label}")


def sections(step: StepView) -> Iterator[Section]:
    tables, label, section = step.tables, step.keys["label"], Section("Clusters", " ".join(findings(step)))
    for name, by, caption in (
        ("by-label", label, "How many samples of each level are in each cluster."),
        ("by-site", "site", "Clusters that follow the sites point to a batch effect."),
    ):
        if name in tables:
            svg = charts.heatmap(f"Clusters by {by}", by, "Cluster", tables[name])
            section.figures.append(Figure(svg, caption + _HIDDEN * bool(tables[name].isna().any(axis=None))))
    if not label:
        sizes = tables["sizes"].astype(float).rename(index="cluster {}".format)
        caption = "Give the step a label to compare the clusters with it, and with the sites."
        section.figures.append(Figure(charts.bars("Cluster sizes", "Samples", sizes, ",.0f"), caption))
    if len(tables["choice"]) > 1:
        silhouettes = tables["choice"][["silhouette"]].rename(index="k = {}".format)
        svg = charts.bars("Number of clusters", "Silhouette", silhouettes, ".2f")
        section.figures.append(Figure(svg, "The chosen k has the highest silhouette of those without a small cluster."))
    yield section


def own_sections(step: StepView, own: Own) -> Iterator[Section]:
    clusters = own.tables["clusters"]["cluster"].sort_values()
    members = pd.DataFrame({"samples": clusters.index.to_series().groupby(clusters).agg(", ".join)})
    note = f"See sites/{own.site}/{step.folder}/clusters.tsv."
    listing = Listing("This site's samples in each cluster", members, note)
    yield Section("Clusters", " ".join(findings(step)), listings=[listing])
