"""A classifier: how well it predicts held-out samples, and from which features."""

from collections.abc import Iterator

import pandas as pd

from fedomics.report import charts
from fedomics.report.charts import Figure
from fedomics.report.sections.section import Listing, Own, Section, StepView, listed, names_of
from fedomics.report.summary import METRIC_NAMES

_TOP_FEATURES, _MOST_SITES = 20, 40
_LEAKED, _CLEAN = "label leaked", "clean"


def findings(step: StepView) -> Iterator[str]:
    is_split = step.keys["validation"] == "split"
    where = "in held-out samples" if is_split else "at a site that it has not seen"
    shown = {key: name for key, name in METRIC_NAMES.items() if key in step.figures and key != "f1"}
    scores = [f"{name} {step.clean(key):.2f}" for key, name in shown.items()]
    line = f"A random forest predicts {step.keys['target']} {where} with {listed(scores)}."
    line += "" if is_split else " These are means over the sites, where they can be found."
    yield line + step.leak_sentence("balanced_accuracy", METRIC_NAMES["balanced_accuracy"])


def sections(step: StepView) -> Iterator[Section]:
    tables, section = step.tables, Section("Classifier", " ".join(findings(step)))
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
    yield section


def own_sections(step: StepView, own: Own) -> Iterator[Section]:
    table = own.tables["predictions"]
    guesses = [name for name in ("predicted", "predicted_clean") if name in table]
    wrong = table.loc[table[guesses].ne(table["true"], axis=0).any(axis=1), ["true", *guesses]]
    heading = f"Misclassified here: {len(wrong):,} of {len(table):,} held-out samples"
    listing = Listing(heading, wrong, f"See sites/{own.site}/{step.folder}/predictions.tsv.")
    yield Section("Classifier", " ".join(findings(step)), listings=[listing])
