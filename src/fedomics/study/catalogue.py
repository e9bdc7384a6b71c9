"""The methods that a study may name, and the orders in which they may come."""

from typing import Any, NamedTuple

from fedomics.study.learning import KMeans, Pca, RandomForest
from fedomics.study.steps import RAW_COUNTS, Correction, CountTesting, Edger, EdgerQl, Limma, Log2, LogCpm, Step


class Method(NamedTuple):
    keys: type[Step]
    module: str  # under `fedomics.methods`, with `run` and `RELEASES`
    purpose: str  # for the form that builds a study, and for the person who approves it


CATALOGUE = {
    "edger-lrt": Method(Edger, "edger.lrt", "test genes for differential expression (edgeR, likelihood ratio)"),
    "edger-ql": Method(EdgerQl, "edger.ql", "test genes for differential expression (edgeR, quasi-likelihood)"),
    "voom": Method(CountTesting, "linear.voom", "test genes for differential expression (limma-voom)"),
    "logcpm": Method(LogCpm, "edger.logcpm", "turn counts into normalised log counts per million"),
    "limma": Method(Limma, "linear.limma", "test features for differential abundance (limma)"),
    "log2": Method(Log2, "log2", "take logarithms"),
    "remove-batch-effect": Method(Correction, "linear.remove_batch_effect", "remove batch effects (limma)"),
    "combat": Method(Correction, "linear.combat", "remove batch effects (ComBat)"),
    "pca": Method(Pca, "learning.pca", "find principal components"),
    "kmeans": Method(KMeans, "learning.kmeans", "cluster the samples (k-means)"),
    "random-forest": Method(RandomForest, "learning.forest", "train and validate a classifier (random forest)"),
}


def to_step(table: Any) -> Step:
    if isinstance(table, Step):
        return table
    method = table.get("method") if isinstance(table, dict) else None
    if not isinstance(method, str):
        raise ValueError(f"each step needs a method, one of: {', '.join(CATALOGUE)}")
    if method.strip().casefold() not in CATALOGUE:
        raise ValueError(f"the method {method!r} is not available. The choices are: {', '.join(CATALOGUE)}.")
    return CATALOGUE[method.strip().casefold()].keys.model_validate(table)


def check_order(steps: list[Step]) -> None:
    """Each step must get the scale that it takes."""
    logged_by = None
    for step in steps:
        wanted = f"step {step.name!r} takes {'counts' if step.takes == 'counts' else 'unlogged values'}"
        if logged_by and step.takes != "logs":
            raise ValueError(f"{wanted}, and {logged_by!r} before it gives logs")
        if steps[0].takes == "logs" and step.takes != "logs":
            raise ValueError(f"{wanted}, and {steps[0].name!r} before it takes logs")
        if not logged_by and step.takes == "logs" and steps[0].takes == "counts":
            raise ValueError(f"step {step.name!r}: {RAW_COUNTS}")
        logged_by = logged_by or (step.name if step.gives_logs else None)
