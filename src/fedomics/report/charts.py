"""The kinds of figure that several sections use."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from markupsafe import Markup

from fedomics.report.plot import BLUE, GREY, INK, Axis, Key, Plot
from fedomics.stats.arrays import Floats

# Captions for `group_plot`.
ELLIPSES = "A marker is a group's centre, and its ellipse would hold 95% of a normal group."
OWN_POINTS = "Points are this site's samples. Ellipses are the groups over all sites."

_RADIUS_95 = 2.448  # of a normal distribution in the plane, in standard deviations
_CIRCLE = _RADIUS_95 * np.exp(1j * np.linspace(0, 2 * np.pi, 48, endpoint=False))
_MOST_NAMED = 12


class Figure(NamedTuple):
    svg: Markup
    caption: str


class Points(NamedTuple):
    """A site's own samples. Only its own report has them."""

    samples: Sequence[str]
    scores: Floats  # [2, samples]
    groups: Sequence[str]
    named: Sequence[str]


class Ellipse(NamedTuple):
    """A group over all sites, on two components."""

    group: str
    samples: int
    centre: tuple[float, float]
    outline: Floats  # [2, corners]

    @classmethod
    def of(cls, row: Any) -> Self:
        """From a row of a table of groups."""
        variances, axes = np.linalg.eigh([[row.variance1, row.covariance], [row.covariance, row.variance2]])
        outline = axes * np.sqrt(np.maximum(variances, 0)) @ [_CIRCLE.real, _CIRCLE.imag] + [[row.PC1], [row.PC2]]
        return cls(row.group, row.samples, (row.PC1, row.PC2), outline)


def group_plot(
    title: str, axes: Sequence[str], ellipses: Sequence[Ellipse], points: Points | None, order: Sequence[str]
) -> Markup:
    """`order` lists all possible groups, which fixes their colours."""
    sizes = {ellipse.group: f" (n = {ellipse.samples:,})" for ellipse in ellipses}
    present = {*sizes, *(points.groups if points else ())}
    listed = order if len(order) <= _MOST_NAMED else [name for name in order if name in present]
    keys = {name: Key.nth(name, number) for number, name in enumerate(listed)}
    legend = [key._replace(label=name + sizes.get(name, "")) for name, key in keys.items() if name in present and name]

    drawn = np.hstack([points.scores if points else np.empty((2, 0)), *(ellipse.outline for ellipse in ellipses)])
    plot = Plot(title, Axis.over(axes[0], drawn[0]), Axis.over(axes[1], drawn[1]), legend)
    for group, _, _, (xs, ys) in ellipses:
        plot.area(xs, ys, keys[group].colour, group + sizes[group], 0.12)
    if points is None:
        for group, _, (x, y), _ in ellipses:
            plot.markers([x], [y], [keys[group]], [f"Centre of {group}{sizes[group]}"])
    else:
        samples, (xs, ys), groups, named = points
        tips = [f"{sample}{group and ': '}{group}" for sample, group in zip(samples, groups, strict=True)]
        plot.markers(xs, ys, [keys[group] for group in groups], tips)
        for at in map(samples.index, named[:_MOST_NAMED]):
            plot.label(xs[at], ys[at], samples[at])
    return plot.svg()


def histogram(title: str, x: Axis, counted: str, series: Mapping[Key, Floats], edges: Floats) -> Plot:
    """Several series stand side by side in each bin."""
    counts = {key: np.histogram(values[np.isfinite(values)], edges)[0] for key, values in series.items()}
    plot = Plot(title, x, Axis.over(counted, [0, 1], *counts.values()), [key for key in series if key.label], grid="y")
    width = (edges[1] - edges[0]) / len(series)
    for number, (key, heights) in enumerate(counts.items()):
        for left, height in zip(edges[:-1] + number * width, heights, strict=True):
            plot.box(
                [left + 0.05 * width, left + 0.95 * width], [0, height], key.colour, f"{height:,} {counted.lower()}"
            )
    return plot


def bars(title: str, measure: str, table: pd.DataFrame, style: str, ticks: str = ",g", most: float = 0) -> Markup:
    """A row of bars for each row of the table, and a colour for each of its columns."""
    values, several = table.to_numpy(float), table.shape[1] > 1
    keys = [Key.nth(str(name), number)._replace(shape=2) for number, name in enumerate(table)]
    x = Axis.over(measure, [0, most], values, margin=0.13, style=ticks)
    x = x._replace(ticks={at: name for at, name in x.ticks.items() if not most or at <= most + 1e-9})
    height = max(len(table) * max(14 * len(keys) + 6 * several, 14), min(94 * len(table), 280))
    plot = Plot(title, x, Axis.of_names(table.index, downwards=True), keys * several, height, grid="x")
    share = min(0.76, 40 * len(keys) * len(table) / height)
    thickness = share / len(keys)
    for (row, column), value in np.ndenumerate(values):
        top = row - share / 2 + column * thickness
        if np.isfinite(value):
            plot.box([0, value], [top, top + 0.92 * thickness], keys[column].colour, str(table.index[row]))
        text = f"{value:{style}}" if np.isfinite(value) else "not available"
        plot.write(np.fmax(value, 0), top + 0.46 * thickness, text, "start", size=11)
    return plot.svg()


def heatmap(title: str, columns: str, rows: str, table: pd.DataFrame) -> Markup:
    """Of counts. A missing one is hidden."""
    counts = table.to_numpy(float, na_value=np.nan)
    axes = Axis.of_names(table.columns, columns), Axis.of_names(table.index, rows, downwards=True)
    plot = Plot(title, *axes, height=max(min(90 * len(table), 240), 18 * len(table)), grid="")
    for (row, column), count in np.ndenumerate(counts):
        shade = count / max(np.fmax.reduce(counts, axis=None), 1)
        text, colour, opacity = (
            ("hidden", GREY, 0.2) if np.isnan(count) else (f"{count:,.0f}", BLUE, 0.05 + 0.95 * shade)
        )
        tip = f"{table.index[row]}, {table.columns[column]}: {text}"
        plot.box([column - 0.49, column + 0.49], [row - 0.485, row + 0.485], colour, tip, opacity)
        if table.shape[1] <= 10:
            plot.write(column, row, text, colour="white" if shade > 0.7 else INK, size=11 if np.isnan(count) else 15)
    return plot.svg()
