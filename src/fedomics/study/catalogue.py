"""The methods that a study may name, and the orders in which they may come."""

from typing import Any

from fedomics.study.learning import KMeans, Pca, RandomForest
from fedomics.study.steps import RAW_COUNTS, Correction, CountTesting, Edger, EdgerQl, Limma, Log2, LogCpm, Step

METHODS: dict[str, type[Step]] = {
    "edger-lrt": Edger,
    "edger-ql": EdgerQl,
    "voom": CountTesting,
    "logcpm": LogCpm,
    "limma": Limma,
    "log2": Log2,
    "remove-batch-effect": Correction,
    "combat": Correction,
    "pca": Pca,
    "kmeans": KMeans,
    "random-forest": RandomForest,
}


def to_step(table: Any) -> Step:
    if isinstance(table, Step):
        return table
    method = table.get("method") if isinstance(table, dict) else None
    if not isinstance(method, str):
        raise ValueError(f"each step needs a method, one of: {', '.join(METHODS)}")
    if method.strip().casefold() not in METHODS:
        raise ValueError(f"the method {method!r} is not available. The choices are: {', '.join(METHODS)}.")
    return METHODS[method.strip().casefold()].model_validate(table)


def check_order(steps: list[Step]) -> None:
    """Each step must get the scale that it takes."""
    logged_by = None
    for step in steps:
        if logged_by and step.takes != "logs":
            raise ValueError(f"step {step.name!r} takes {step.takes} values, and {logged_by!r} before it gives logs")
        if not logged_by and step.takes == "logs" and steps[0].takes == "counts":
            raise ValueError(f"step {step.name!r}: {RAW_COUNTS}")
        logged_by = logged_by or (step.name if step.gives_logs else None)
