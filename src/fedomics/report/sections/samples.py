"""A site's own samples, before any step."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fedomics.report import charts
from fedomics.report.charts import Figure, Points
from fedomics.report.plot import BLUE, RED, Axis, Key, Plot
from fedomics.report.portrait import Portrait
from fedomics.report.sections.section import Listing, Section, listed

_MOST_NAMED, _MOST_GROUPS, _MOST_COLOURINGS = 10, 12, 3
_KEYS = {False: Key("typical", BLUE), True: Key("outlier", RED, 1)}


def findings(portrait: Portrait) -> Iterator[str]:
    for matrix, samples in portrait.matrices.items():
        reasons = samples.outliers
        names = [f"{sample} ({why})" for sample, why in reasons.items()][:_MOST_NAMED]
        names += [f"{len(reasons) - _MOST_NAMED} more"] * (len(reasons) > _MOST_NAMED)
        among = f"{len(samples.table):,} samples here{matrix and ' in '}{matrix}"
        yield f"Outliers among the {among}: {listed(names)}." if names else f"None of the {among} is an outlier."


def sections(study: Mapping[str, Any], portrait: Portrait) -> Iterator[Section]:
    sheet = portrait.sheet
    kinds = {name: kind for name in sheet if (kind := study["variables"].get(name, "number")) != "number"}
    orders = {name: kind if isinstance(kind, list) else sorted(set(sheet[name])) for name, kind in kinds.items()}
    colourings = [(name, order) for name, order in orders.items() if len(order) <= _MOST_GROUPS][:_MOST_COLOURINGS]
    for matrix, (table, explained, outliers) in portrait.matrices.items():
        axes = [f"PC{number} ({share:.0%})" for number, share in enumerate(explained, start=1)]
        ids, scores, figures = table.index.tolist(), np.array([table["PC1"].to_numpy(), table["PC2"].to_numpy()]), []
        for by, order in colourings or [("", [""])]:
            points = Points(ids, scores, sheet[by].tolist() if by else [""] * len(ids), [*outliers])
            svg = charts.group_plot("PCA of this site alone" + (by and f", by {by}"), axes, [], points, order)
            figures.append(Figure(svg, "Log values, before any correction. Outliers are named."))
        rows = pd.concat([sheet, table.drop(columns=["PC1", "PC2"])], axis=1).rename_axis("sample")
        note = "Outliers were not left out. To leave one out, list it under exclude in site.toml before a new study."
        listing = Listing("Samples, the most distant first", rows.sort_values("distance", ascending=False), note)
        yield Section(
            "This site's samples" + (matrix and f": {matrix}"), "", [*figures, _quality(table, outliers)], [listing]
        )


def _quality(table: pd.DataFrame, outliers: Mapping[str, str]) -> Figure:
    if "missing" in table:
        values = 100 * table["missing"].to_numpy()
        x = Axis.over("Missing values, of the features measured here (%)", values, -0.1)
    else:
        values = table["library size"].to_numpy() / 1e6
        x = Axis.over("Library size (millions)", values, 0)
    ids, distances = table.index.tolist(), table["distance"].to_numpy()
    plot = Plot("Sample quality", x, Axis.over("Distance from similar samples", distances, 0), [*_KEYS.values()])
    plot.markers(values, distances, [_KEYS[sample in outliers] for sample in ids], ids)
    for at in (at for at, sample in enumerate(ids) if sample in outliers):
        plot.label(values[at], distances[at], ids[at])
    return Figure(plot.svg(), "Distance is the typical log difference from the median of the sample's own group.")
