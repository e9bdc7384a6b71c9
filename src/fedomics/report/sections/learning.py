"""Principal components, clusters and classifiers."""

from collections.abc import Iterator

import pandas as pd

from fedomics.report import charts
from fedomics.report.charts import Figure
from fedomics.report.sections.correction import ELLIPSES, OWN_POINTS
from fedomics.report.sections.section import Listing, Own, Section, StepView, listed, names_of
from fedomics.report.summary import METRIC_NAMES

_TOP_FEATURES, _MOST_SITES = 20, 40
_PLANE = ("PC1", "PC2")
_HIDDEN = " Hidden cells are small, or would give a small one away."
_LEAKED, _CLEAN = "label leaked", "clean"


def findings(step: StepView) -> Iterator[str]:
    keys, figures = step.keys, step.figures
    if keys["method"] == "pca":
        yield (
            f"{figures['components']} principal components explain {figures['explained']:.0%} of the variance of "
            f"{figures['features']:,} features, and the first alone {step.tables['variance']['explained'].iloc[0]:.0%}."
        )
    elif keys["method"] == "kmeans":
        line = (
            f"K-means split the samples into {figures['k']} clusters, with a silhouette of {figures['silhouette']:.2f}."
        )
        if keys["label"]:
            line += f" Their agreement with {keys['label']} is {_score(step, 'ari'):.2f}, and with site"
            line += f" {figures['ari_site']:.2f} (adjusted Rand index: 1 is perfect, 0 is chance)."
        yield line + _leaked(step, "ari", f"agreement with {keys['label']}")
    else:
        where = "in held-out samples" if keys["validation"] == "split" else "at a site that it has not seen"
        scores = [
            f"{name} {_score(step, key):.2f}" for key, name in METRIC_NAMES.items() if key in figures and key != "f1"
        ]
        line = f"A random forest predicts {keys['target']} {where} with {listed(scores)}."
        line += " These are means over the sites, where they can be found." * (keys["validation"] != "split")
        yield line + _leaked(step, "balanced_accuracy", METRIC_NAMES["balanced_accuracy"])


def sections(step: StepView) -> Iterator[Section]:
    section = {"pca": _pca, "kmeans": _kmeans, "random-forest": _forest}[step.keys["method"]](step)
    section.lead = " ".join(findings(step))
    yield section


def own_sections(step: StepView, own: Own) -> Iterator[Section]:
    lead, folder = " ".join(findings(step)), f"sites/{own.site}/{step.folder}"
    if "scores" in own.tables and own.tables["scores"].shape[1] > 1:
        figures = [*_planes(step, own)]
        if not figures:
            points = own.points("scores", _PLANE, "site")
            svg = charts.group_plot("This site's samples", _axes(step), [], points, step.levels("site"))
            figures.append(Figure(svg, "On the components of all sites."))
        yield Section("Principal components", lead, figures)
    if "clusters" in own.tables:
        clusters = own.tables["clusters"]["cluster"].sort_values()
        members = pd.DataFrame({"samples": clusters.index.to_series().groupby(clusters).agg(", ".join)})
        listing = Listing("This site's samples in each cluster", members, f"See {folder}/clusters.tsv.")
        yield Section("Clusters", lead, listings=[listing])
    if (table := own.tables.get("predictions")) is not None:
        guesses = [name for name in ("predicted", "predicted_clean") if name in table]
        wrong = table.loc[table[guesses].ne(table["true"], axis=0).any(axis=1), ["true", *guesses]]
        heading = f"Misclassified here: {len(wrong):,} of {len(table):,} held-out samples"
        yield Section("Classifier", lead, listings=[Listing(heading, wrong, f"See {folder}/predictions.tsv.")])


def _score(step: StepView, key: str) -> float:
    return step.figures.get(f"{key}_clean", step.figures[key])


def _leaked(step: StepView, key: str, name: str) -> str:
    if f"{key}_clean" not in step.figures:
        return ""
    leaked = f"With the label leaked, the {name} is {step.figures[key]:.2f}"
    return f" The label was scored after a correction that did not know it. {leaked}."


def _axes(step: StepView) -> list[str]:
    return [f"{name} ({step.tables['variance'].at[name, 'explained']:.0%})" for name in _PLANE]


def _planes(step: StepView, own: Own | None) -> Iterator[Figure]:
    for by, stages in step.ellipses.items():
        (ellipses,) = stages.values()
        points = own.points("scores", _PLANE, by) if own else None
        svg = charts.group_plot(f"PCA by {by}", _axes(step), ellipses, points, step.levels(by))
        yield Figure(svg, OWN_POINTS if own else ELLIPSES)


def _pca(step: StepView) -> Section:
    shares = step.tables["variance"][["explained"]].head(_TOP_FEATURES)
    svg = charts.bars("Variance explained", "Share of all variance", shares, ".1%", ".0%")
    return Section(
        "Principal components", figures=[*_planes(step, None), Figure(svg, f"See {step.folder}/variance.tsv.")]
    )


def _kmeans(step: StepView) -> Section:
    tables, label, section = step.tables, step.keys["label"], Section("Clusters")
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
    return section


def _forest(step: StepView) -> Section:
    tables, section = step.tables, Section("Classifier")
    has_leaked = "confusion-clean" in tables
    runs = {"_clean": _CLEAN, "": _LEAKED} if has_leaked else {"": ""}
    for suffix, name in runs.items():
        table = tables["confusion" + suffix.replace("_", "-")]
        svg = charts.heatmap("Confusion matrix" + (name and f", {name}"), "Predicted", "True", table)
        captions = {_CLEAN: " The correction did not know the labels.", _LEAKED: " These can be too good.", "": ""}
        section.figures.append(Figure(svg, f"Held-out samples by {step.keys['target']}.{captions[name]}"))
    if "site-metrics" in tables:
        suffix, shown = next(iter(runs)), tables["site-metrics"].head(_MOST_SITES)
        scores = pd.DataFrame({METRIC_NAMES[key]: shown[key + suffix] for key in ("balanced_accuracy", "mcc", "auc")})
        svg = charts.bars("Held-out scores per site" + ", clean" * has_leaked, "Score", scores, ".2f", most=1)
        caption = "Each site is predicted by a forest grown without it. A site with one class has no MCC or AUC."
        section.figures.append(Figure(svg, caption))
    top = tables["importance"].head(_TOP_FEATURES)
    top = top[["importance"]].set_axis(names_of(top))
    svg = charts.bars("Top features", "Share of the decrease in Gini impurity", top, ".2%", ".1%")
    section.figures.append(Figure(svg, f"All features are in {step.folder}/importance.tsv."))

    names = {
        key + suffix: title + (name and f", {name}")
        for suffix, name in runs.items()
        for key, title in METRIC_NAMES.items()
    }
    metrics = tables["metrics"][list(names)].rename(columns=names).rename_axis("held out")
    section.listings.append(Listing("Validation", metrics, f"See {step.folder}/metrics.tsv."))
    return section
