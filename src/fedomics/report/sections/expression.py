"""Differential expression: a section for each test, and one for the model."""

import base64
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fedomics.report import charts
from fedomics.report.charts import Figure
from fedomics.report.plot import BLUE, GREY, INK, RED, Axis, Key, Plot
from fedomics.report.sections.section import Listing, Own, Section, StepView, name_column, names_of
from fedomics.report.summary import FDR_LEVEL
from fedomics.stats.arrays import Floats

_FIRST_ROWS, _LABELS = 15, 5
_P_VALUES = ("PValue", "P.Value", "FDR", "adj.P.Val")
_SMALLEST = 5e-324
_SCORE = "\N{MINUS SIGN}log10 p-value"


class _Test:
    def __init__(self, step: StepView, name: str) -> None:
        self.step, self.name, self.table = step, name, step.tables[name]
        table, is_edger = self.table, "PValue" in self.table
        self.p, self.mean = ("PValue", "logCPM") if is_edger else ("P.Value", "AveExpr")
        self.fdr = "FDR" if is_edger else "adj.P.Val"
        self.called = (table[self.fdr] < FDR_LEVEL).to_numpy()
        self.unit = "features" if step.keys["method"] == "limma" else "genes"
        self.abundance = "Average log intensity" if self.unit == "features" else "Average log2 counts per million"
        self.name_column = name_column(table)
        self.has_errors = "t" in table and not step.keys["tests"][name]["lfc"]  # as logFC over t
        self.up, self.down = self._directions()

    @cached_property
    def ranking(self) -> np.ndarray:
        return np.argsort(self.table[self.p].to_numpy(), kind="stable")

    def column(self, name: str) -> Floats:
        """P-values as their negative logs."""
        values = self.table[name].to_numpy(float)
        return -np.log10(np.maximum(values, _SMALLEST)) if name in _P_VALUES else values

    def _directions(self) -> tuple[str, str]:
        keys = self.step.keys["tests"][self.name]
        kind = self.step.run["study"]["variables"].get(keys["term"].strip(" `"))
        if keys["contrast"] is None and kind == "number":
            return f"rising with {keys['term']}", f"falling with {keys['term']}"
        if keys["contrast"] is None and isinstance(kind, list):
            kept = self.step.run["study"]["samples"]["keep"].get(keys["term"].strip(" `"), kind)
            levels = [level for level in kind if level in kept]
            return f"higher in {keys['level'] or levels[-1]}", f"higher in {keys['versus'] or levels[0]}"
        return "up", "down"


def findings(step: StepView) -> Iterator[str]:
    for name, comparison in step.comparisons.items():
        yield f"{_title(comparison)}. {_finding(_Test(step, name))}"


def sections(step: StepView) -> Iterator[Section]:
    tests = [_Test(step, name) for name in step.comparisons]
    plainest = max(tests, key=lambda test: test.has_errors)
    for test in tests:
        figures = [_volcano(test), _mean_difference(test)] if "logFC" in test.table else [_significance(test)]
        figures += [_p_values(test), *(_dispersions(test) if test is plainest else ())]
        note = f"Fold changes are log2. The full digits are in {step.folder}/{test.name}.tsv."
        first = test.table.iloc[test.ranking[:_FIRST_ROWS]]
        listing = Listing(f"All {len(test.table):,} {test.unit}", first, note, _packed(test))
        yield Section(_title(step.comparisons[test.name]), _finding(test), figures, [listing])


def own_sections(step: StepView, own: Own) -> Iterator[Section]:
    """A test says nothing about single samples."""
    yield from ()


def _title(comparison: str) -> str:
    return comparison[0].upper() + comparison[1:]


def _finding(test: _Test) -> str:
    count, threshold = int(test.called.sum()), test.step.keys["tests"][test.name]["lfc"]
    beyond = f" by more than {2**threshold:.3g}-fold" if threshold else ""
    line = f"{f'{count:,}' if count else 'None'} of {len(test.table):,} {test.unit} differ{beyond}"
    line += f" at a false discovery rate of {FDR_LEVEL:.0%}"
    if count and "logFC" in test.table:
        changes = test.column("logFC")[test.called]
        line += f": {np.sum(changes > 0):,} {test.up} and {np.sum(changes < 0):,} {test.down}"
    return line + "."


def _scatter(
    test: _Test, title: str, x: tuple[str, str], y: tuple[str, str], named: bool
) -> tuple[Plot, dict[str, Any]]:
    """`x` and `y` are a column and its title."""
    xs, ys, called = test.column(x[0]), test.column(y[0]), test.called
    if "logFC" in test.table:
        up = test.column("logFC") > 0
        layers = [(test.down, BLUE, called & ~up), (test.up, RED, called & up)]
    else:
        layers = [(f"FDR < {FDR_LEVEL}", RED, called)]
    keys = [Key(f"{name} ({chosen.sum():,})", colour) for name, colour, chosen in layers]
    axes = (Axis.over(title, values, [0] * (title == _SCORE)) for (_, title), values in ((x, xs), (y, ys)))
    plot = Plot(title, next(axes), next(axes), [*keys, Key("not significant", GREY)])
    for _, colour, chosen in [("", GREY, ~called), *layers]:
        plot.cloud(xs[chosen], ys[chosen], colour)
    for row in (row for *_, chosen in layers for row in test.ranking[chosen[test.ranking]][: _LABELS * named]):
        plot.label(xs[row], ys[row], *names_of(test.table.iloc[[row]]))
    return plot, {"source": _source_id(test), "x": x[0], "y": y[0]}


def _change(test: _Test) -> tuple[str, str]:
    return "logFC", "log2 fold change" + " per unit" * test.up.startswith("rising")


def _volcano(test: _Test) -> Figure:
    plot, hover = _scatter(test, "Volcano plot", _change(test), (test.p, _SCORE), named=True)
    if test.called.any():
        plot.level(test.column(test.p)[test.called].min())
    caption = "The size of each change against the evidence for it."
    return Figure(plot.svg(**hover), caption + f" The dashed line is at FDR {FDR_LEVEL}." * bool(test.called.any()))


def _mean_difference(test: _Test) -> Figure:
    plot, hover = _scatter(test, "Mean-difference plot", (test.mean, test.abundance), _change(test), named=False)
    plot.level(0)
    return Figure(plot.svg(**hover), "Change against abundance. The bulk should lie about zero.")


def _significance(test: _Test) -> Figure:
    plot, hover = _scatter(test, "Evidence by abundance", (test.mean, test.abundance), (test.p, _SCORE), named=True)
    return Figure(plot.svg(**hover), "This test has no single fold change, so there is no volcano plot.")


def _p_values(test: _Test) -> Figure:
    values, edges = test.table[test.p].to_numpy(float), np.linspace(0, 1, 41)
    axis = Axis.over("p-value", edges, margin=0)
    plot = charts.histogram("P-value histogram", axis, test.unit.capitalize(), {Key("", BLUE): values}, edges)
    plot.level(np.isfinite(values).sum() / (len(edges) - 1))
    return Figure(plot.svg(), "Real differences make a peak at zero. The dashed line is what chance alone would give.")


def _dispersions(test: _Test) -> Iterator[Figure]:
    tables, means = test.step.tables, test.column(test.mean)
    if "dispersions" in tables:
        own, trend, common = (tables["dispersions"][c].to_numpy(float) ** 0.5 for c in ("tagwise", "trended", "common"))
        measure, clouds = "Biological coefficient of variation", {Key("each gene", GREY): own}
        caption = f"How much replicates differ beyond counting noise: typically by {common[0]:.0%}."
        if test.step.keys.get("dispersion") is not None:
            caption = f"The study fixed this at {common[0]:.0%}. It was not estimated from the data."
    elif "ql-dispersions" in tables:
        raw, trend, own = (tables["ql-dispersions"][c].to_numpy(float) ** 0.25 for c in ("s2", "s2.prior", "s2.post"))
        measure, clouds = "Quarter-root mean deviance", {Key("raw", GREY): raw, Key("squeezed", BLUE): own}
        caption = "Each gene's quasi-dispersion, before and after it is squeezed towards the trend."
    elif test.has_errors:
        statistics, trend = test.column("t"), None
        errors = test.column("logFC") / np.where(statistics == 0, np.nan, statistics)
        measure, clouds = "Moderated standard error of the log2 fold change", {Key("", GREY): errors}
        caption = "How precisely each change is known, after variances are shared between features."
    else:
        return
    keys = [*clouds, Key("trend", RED, 2)] if trend is not None else []
    plot = Plot("Dispersion plot", Axis.over(test.abundance, means), Axis.over(measure, 0, *clouds.values()), keys)
    for key, values in clouds.items():
        plot.cloud(means, values, key.colour if key.label else INK)
    if trend is not None:
        rows = np.argsort(means)[np.linspace(0, len(means) - 1, 300).astype(int)]
        plot.line(means[rows], trend[rows], RED)
    yield Figure(plot.svg(), caption)


def _source_id(test: _Test) -> str:
    return f"{test.step.folder}/{test.name}"


def _packed(test: _Test) -> dict[str, Any]:
    """Numbers as 32-bit floats in base64. A step's tests have the same text columns, so only its first holds them."""
    table, first = test.table, next(iter(test.step.comparisons))
    numeric = list(table.select_dtypes("number"))
    texts = {"feature": table.index, **{name: table[name] for name in table if name not in numeric}}
    return {
        "id": _source_id(test),
        "textsFrom": f"{test.step.folder}/{first}",
        "texts": {name: pd.Index(cells).fillna("").tolist() for name, cells in texts.items() if test.name == first},
        "numbers": {name: base64.b64encode(_as_float32(test.column(name))).decode() for name in numeric},
        "columns": ["feature", *table],
        "logged": [test.p, test.fdr],
        "nameColumn": test.name_column,
        "fdrLevel": FDR_LEVEL,
    }


def _as_float32(values: Floats) -> bytes:
    return np.clip(values, -3e38, 3e38).astype("<f4").tobytes()
