"""Batch correction: what it removed, what it kept, and where the values were."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fedomics.report import charts
from fedomics.report.charts import ELLIPSES, OWN_POINTS, Figure
from fedomics.report.plot import BLUE, ORANGE, Axis, Key
from fedomics.report.sections.section import Own, Section, StepView

_STAGES = {"before": ORANGE, "after": BLUE}
_SHARES = np.linspace(0, 1, 21)
_MOST_BARS, _MOST_GROUPS = 12, 12
_LEAST_SHARE, _OVER_NOISE = 0.1, 1.5
_WEAK = (
    " No component stands out from noise, so where a group lies here is no finding.",
    " The vertical axis is too weak to be trusted as a principal component.",
    "",
)


def findings(step: StepView) -> Iterator[str]:
    figures, of = step.figures, step.matrix and f" of {step.matrix}"
    line = f"Differences by {step.keys['batch']} were removed from {figures['features']:,} features{of}."
    if "batch_before" in figures:
        line += f" In the median feature, their share of the variance {_change(step, 'batch')}"
        line += f", and that of {_kept(step)} {_change(step, 'kept')}." if _kept(step) else "."
    yield line


def sections(step: StepView) -> Iterator[Section]:
    figures = [_shares(step, "batch", step.keys["batch"])]
    figures += [_shares(step, "kept", _kept(step))] if _kept(step) else []
    lead = " ".join(findings(step))
    if "pca-groups" not in step.tables:
        lead += " There is no PCA, because too few features are at every site or every site is smaller than a group."
    elif _kept(step) and set(step.ellipses) == {"site"}:
        lead += " The PCA shows sites only. Levels are shown where no few samples could be told from their positions."
    yield Section("Batch correction", lead, [*_pictures(step, None), *figures, *_coverage(step)])


def own_sections(step: StepView, own: Own) -> Iterator[Section]:
    if figures := [*_pictures(step, own)]:
        yield Section("Batch correction", " ".join(findings(step)), figures)


def clear_shares(figures: Mapping[str, Any], stage: str) -> Iterator[float]:
    """Those of the leading components that stand out from the sites' blur, and from chance among so few mixtures."""
    # The largest share that pure noise gives a component: the edge of the Marchenko-Pastur law.
    noise, rest = ((figures["samples"] - 1) ** -0.5 + figures["pca_mixtures"] ** -0.5) ** 2, 1.0
    for number in (1, 2):
        if (share := figures[f"pc{number}_{stage}"]) < max(_LEAST_SHARE, min(_OVER_NOISE * noise, 0.9) * rest):
            return
        rest -= share
        yield share


def _change(step: StepView, part: str) -> str:
    return f"went from {step.figures[f'{part}_before']:.1%} to {step.figures[f'{part}_after']:.1%}"


def _kept(step: StepView) -> str:
    terms = step.keys["keep"].replace("`", "").strip("~ ")
    return "" if terms == "1" else terms


def _pictures(step: StepView, own: Own | None) -> Iterator[Figure]:
    if "pca-groups" not in step.tables:
        return
    for by in dict.fromkeys(["site", *step.ellipses]):
        for stage in _STAGES:
            clear = [
                f"PC{number} (about {share:.0%})" for number, share in enumerate(clear_shares(step.figures, stage), 1)
            ]
            axes = [*clear, *["Weak direction"] * (2 - len(clear))]
            rows = step.ellipses.get(by, {}).get(stage, [])
            largest = sorted(rows, key=lambda ellipse: -ellipse.samples)[:_MOST_GROUPS]
            fewer = f" The {_MOST_GROUPS} largest of {len(rows):,} groups are drawn." * (len(rows) > _MOST_GROUPS)
            points = own.points("pca", [f"PC1_{stage}", f"PC2_{stage}"], by) if own else None
            svg = charts.group_plot(f"PCA by {by}, {stage} correction", axes, largest, points, step.levels(by))
            how = f"An approximate PCA of {step.figures['pca_features']:,} features."
            yield Figure(
                svg, ((OWN_POINTS if own else ELLIPSES) if stage == "before" else how) + _WEAK[len(clear)] + fewer
            )


def _shares(step: StepView, part: str, name: str) -> Figure:
    table = step.tables["variance"]
    series = {Key(stage, colour, 2): table[f"{part}_{stage}"].to_numpy(float) for stage, colour in _STAGES.items()}
    axis = Axis.over("Share of a feature's variance", _SHARES, margin=0, style=".0%")
    title = f"Variance by {'batch' if part == 'batch' else 'biology'}" + f" ({name})" * (name != "batch")
    aim = "moves features to the left here" if part == "batch" else "leaves more of the variance to what was kept"
    return Figure(charts.histogram(title, axis, "Features", series, _SHARES).svg(), f"A good correction {aim}.")


def _coverage(step: StepView) -> Iterator[Figure]:
    coverage, sites = step.tables["coverage"], len(step.run["sites"])
    counts = coverage["sites"].clip(lower=sites - _MOST_BARS + 1).value_counts().sort_index(ascending=False)
    names = [
        f"all {n} sites" if n == sites else f"{n} sites" + " or fewer" * (sites - n == _MOST_BARS - 1)
        for n in counts.index
    ]
    svg = charts.bars("Feature overlap", "Features", pd.DataFrame(counts.to_numpy(), names), ",.0f")
    yield Figure(svg, "How many sites measured each corrected feature.")

    missing = 1 - coverage["values"].to_numpy() / step.figures["samples"]
    axis = Axis.over("Share of samples without a value", _SHARES, margin=0, style=".0%")
    plot = charts.histogram("Missing values", axis, "Features", {Key("", BLUE): missing}, _SHARES)
    caption = (
        f"{np.mean(missing):.1%} of the values are missing, and stay so. {np.sum(missing == 0):,} features have none."
    )
    yield Figure(plot.svg(), caption)
