"""The methods paragraph: what was done, with its settings and citations, as a paper would say it."""

from collections.abc import Callable, Mapping
from typing import Any

from fedomics.report.sections.section import StepView, listed
from fedomics.report.summary import FDR_LEVEL
from fedomics.study.catalogue import CATALOGUE

_NORMALIZATIONS = {
    "TMM": "by the trimmed mean of M-values, against the mean profile",
    "RLE": "by relative log expression",
    "upperquartile": "by the upper quartile",
}

Cite = Callable[[str], str]


def methods_paragraph(run: Mapping[str, Any], steps: list[StepView]) -> tuple[str, list[str]]:
    """The text, and the keys in works.toml of what its numbers cite."""
    cited: dict[str, int] = {}

    def cite(work: str) -> str:
        return f"[{cited.setdefault(work, len(cited) + 1)}]"

    sentences = [_opening(run, steps)]
    for step in steps:
        text = _STEPS.get(step.keys["method"], _plain)(step, cite)
        sentences.append(f"For {step.matrix}: {text}" if step.matrix else text)
    if any(step.comparisons for step in steps):
        sentences.append(
            f"P-values were adjusted by the Benjamini-Hochberg method {cite('BH')}, and a false discovery rate below "
            f"{FDR_LEVEL} was called significant."
        )
    return " ".join(sentences), [*cited]


def count_samples(steps: list[StepView]) -> int | None:
    return next((step.figures["samples"] for step in steps if "samples" in step.figures), None)


def _opening(run: Mapping[str, Any], steps: list[StepView]) -> str:
    study, sites, samples = run["study"], len(run["sites"]), count_samples(steps)
    libraries = ", ".join(f"{name} {version}" for name, version in run["versions"].items() if name != "fedomics")
    kept = [f"{name} was {' or '.join(values)}" for name, values in study["samples"]["keep"].items()]
    return (
        f"Data from {f'{samples:,} samples at ' if samples else ''}{sites} site{'s' * (sites != 1)} were analysed with "
        f"fedomics {run['versions']['fedomics']} ({libraries}). The sites exchanged only masked sums "
        f"({study['masking']} masking, {study['precision']} precision, seed {study['seed']})."
        + f" Only samples whose {listed(kept)} were used." * bool(kept)
        + " Samples with a missing covariate were left out." * study["samples"]["drop_missing"]
    )


def _plain(step: StepView, cite: Cite) -> str:
    """For a method without sentences of its own."""
    return f"The step {step.keys['name']} was taken to {CATALOGUE[step.keys['method']].purpose}."


def _counts(step: StepView, cite: Cite) -> str:
    method, genes = step.keys["normalization"], f"{step.figures['features']:,} genes"
    if step.keys["filter"]:
        text = f"Weakly expressed genes were removed as by edgeR's filterByExpr {cite('filter')}, which left {genes}."
    else:
        text = f"No expression filter was applied to the {genes}."
    if method in _NORMALIZATIONS:
        return f"{text} Libraries were normalised {_NORMALIZATIONS[method]} {cite(method)}."
    return f"{text} Libraries were scaled by their size{' and by given factors' * (method == 'given')}."


def _tests(step: StepView, test: str, cite: Cite) -> str:
    text = f" Hyperparameters were estimated robustly {cite('robust')}." if step.keys["robust"] else ""
    tests = [
        comparison + (f" {cite('treat')}" if step.keys["tests"][name]["lfc"] else "")
        for name, comparison in step.comparisons.items()
    ]
    return f"{text} Differences were assessed by {test} ({'; '.join(tests)})."


def _edger(step: StepView, cite: Cite) -> str:
    keys, text = step.keys, _counts(step, cite)
    text += " The sites' own offsets were used." * (
        "offset-means" in step.run["releases"] or keys["offsets"] == "samples"
    )
    text += f" A negative binomial model with the design {keys['formula']} was fitted to each gene as in edgeR "
    text += f"{cite('edgeR')}{cite('GLM')}, with "
    if keys["dispersion"] is not None:
        text += f"the dispersion fixed at {keys['dispersion']:g}."
    else:
        text += f"{'quasi-' * (keys['method'] == 'edger-ql')}dispersions shrunk towards a trend by empirical Bayes."
    test = f"quasi-likelihood F tests {cite('QL')}" if keys["method"] == "edger-ql" else "likelihood-ratio tests"
    return text + _tests(step, test, cite)


def _voom(step: StepView, cite: Cite) -> str:
    text = f"{_counts(step, cite)} Log counts per million were weighted as by voom {cite('voom')}, and fitted with the "
    return text + f"design {step.keys['formula']} as in limma {cite('limma')}." + _tests(step, "moderated tests", cite)


def _limma(step: StepView, cite: Cite) -> str:
    return (
        f"A linear model with the design {step.keys['formula']} was fitted to each of {step.figures['features']:,} "
        f"features as in limma {cite('limma')}, and the variances were moderated by empirical Bayes"
        f"{', with a trend in intensity' * step.keys['trend']}.{_tests(step, 'moderated tests', cite)}"
    )


def _correction(step: StepView, cite: Cite) -> str:
    is_combat = step.keys["method"] == "combat"
    how = f"parametric ComBat {cite('ComBat')}" if is_combat else f"limma's removeBatchEffect {cite('limma')}"
    return (
        f"Batch effects (by {step.keys['batch']}) were removed from {step.figures['features']:,} features as by {how}, "
        f"keeping the design {step.keys['keep']}. Missing values were not imputed."
    )


def _components(step: StepView) -> str:
    figures, keys = step.figures, step.keys
    return (
        f"{figures['components']} principal components of {figures['features']:,} centred"
        f"{' and scaled' * keys['scale']} features "
        f"({'those without missing values' if keys['missing'] == 'omit' else 'missing values set to the mean'})"
    )


def _forest(step: StepView, cite: Cite) -> str:
    keys = step.keys
    how = "on a held-out 30% of the samples" if keys["validation"] == "split" else "by leaving out each site in turn"
    tried = f", {keys['max_features']} features per node" if keys["max_features"] else ""
    return (
        f"A random forest {cite('forest')} (trees = {keys['trees']}, depth at most {keys['max_depth']}{tried}) was "
        f"grown on binned values to predict {keys['target']}, and validated {how}."
        + " Clean figures come from the same correction without that label."
        * ("confusion-clean" in step.tables)
    )


_STEPS: dict[str, Callable[[StepView, Cite], str]] = {
    "edger-lrt": _edger,
    "edger-ql": _edger,
    "voom": _voom,
    "limma": _limma,
    "logcpm": lambda step, cite: (
        f"{_counts(step, cite)} Counts became log2 counts per million, with a prior count of "
        f"{step.keys['prior_count']:g}."
    ),
    "log2": lambda step, cite: (
        "Values were log2-transformed" + (f" after adding {add:g}." if (add := step.keys["add"]) else ".")
    ),
    "remove-batch-effect": _correction,
    "combat": _correction,
    "pca": lambda step, cite: f"Samples were projected on {_components(step)}.",
    "kmeans": lambda step, cite: (
        f"Samples were clustered by k-means with k = {step.figures['k']} and {step.keys['starts']} starts, on "
        f"{_components(step)}."
        + f" k was chosen by silhouette among {listed([*map(str, step.keys['k'])])}."
        * (len(step.keys["k"]) > 1)
    ),
    "random-forest": _forest,
}
