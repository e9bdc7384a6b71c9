"""What a run found, in sentences."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

FDR_LEVEL = 0.05
METRIC_NAMES = {"mcc": "MCC", "f1": "F1", "balanced_accuracy": "balanced accuracy", "auc": "AUC"}

Figures = Mapping[str, Any]


def summarize(run: Mapping[str, Any], tables: Mapping[str, Mapping[str, pd.DataFrame]]) -> list[str]:
    lines = []
    for keys in run["study"]["steps"]:
        step, details = keys["name"], run["steps"][keys["name"]]
        for name, comparison in details["comparisons"].items():
            lines.append(f"{step}/{name} ({comparison}): {_calls(tables[step][name])}")
        if sentence := _SENTENCES.get(keys["method"]):
            for matrix, figures in details.get("matrices", {"": details}).items():
                lines.append(f"{step}{matrix and '/'}{matrix}: {sentence(keys, figures)}")
        lines += [f"{step}: {notice}" for notice in details["notices"]]
    return lines


def _calls(table: pd.DataFrame) -> str:
    called = table[table["FDR" if "FDR" in table else "adj.P.Val"] < FDR_LEVEL]
    line = f"{len(called):,} of {len(table):,} features at FDR < {FDR_LEVEL}"
    if "logFC" in table:
        line += f", {(called['logFC'] > 0).sum():,} up and {(called['logFC'] < 0).sum():,} down"
    return line + "."


def _correction(keys: Figures, figures: Figures) -> str:
    line = f"corrected {figures['features']:,} features, on the log scale that they came in."
    if "batch_before" in figures:
        before, after = figures["batch_before"], figures["batch_after"]
        line += f" The median share of variance due to batch went from {before:.1%} to {after:.1%}."
    return line


def _pca(keys: Figures, figures: Figures) -> str:
    explained, features = figures["explained"], figures["features"]
    return f"{figures['components']} components explain {explained:.1%} of the variance of {features:,} features."


def _kmeans(keys: Figures, figures: Figures) -> str:
    line = f"{figures['k']} clusters, with a silhouette of {figures['silhouette']:.2f}."
    if keys["label"]:
        line += f" Adjusted Rand index against {keys['label']}: {_with_clean(figures, 'ari')}"
        line += f"; against site: {figures['ari_site']:.2f}."
    return line


def _forest(keys: Figures, figures: Figures) -> str:
    how = "on the 30% held out" if keys["validation"] == "split" else "with one site left out"
    found = [f"{name} {_with_clean(figures, key)}" for key, name in METRIC_NAMES.items() if key in figures]
    return f"{keys['target']}, {how}: {', '.join(found)}."


def _with_clean(figures: Figures, key: str) -> str:
    clean = figures.get(f"{key}_clean")
    return f"{figures[key]:.2f}" + ("" if clean is None else f" (label leaked; clean {clean:.2f})")


_SENTENCES = {
    "remove-batch-effect": _correction,
    "combat": _correction,
    "pca": _pca,
    "kmeans": _kmeans,
    "random-forest": _forest,
}
