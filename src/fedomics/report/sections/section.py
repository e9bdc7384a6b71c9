"""What a section is made from, and what it holds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from fedomics.report.charts import Ellipse, Figure, Points
from fedomics.report.portrait import Portrait
from fedomics.study.names import table_prefix

Tables = Mapping[str, Mapping[str, pd.DataFrame]]


class Listing(NamedTuple):
    heading: str
    rows: pd.DataFrame
    note: str
    source: dict[str, Any] | None = None  # all rows, packed for the page's script

    @property
    def is_words(self) -> bool:
        return not any(kind.kind in "iuf" for kind in self.rows.dtypes)


@dataclass
class Section:
    heading: str
    lead: str = ""
    figures: list[Figure] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    step: str = ""


class Own(NamedTuple):
    """What only one site has of a step."""

    site: str
    tables: Mapping[str, pd.DataFrame]
    portrait: Portrait

    def points(self, table: str, components: Sequence[str], by: str) -> Points:
        scores = self.tables[table]
        groups = [self.site] * len(scores) if by == "site" else self.portrait.sheet[by].tolist()
        places = np.array([scores[name].to_numpy(float) for name in components])
        return Points(scores.index.tolist(), places, groups, self.portrait.outliers)


@dataclass(frozen=True)
class StepView:
    """One step's results, for one matrix if it took several in turn."""

    run: Mapping[str, Any]
    keys: Mapping[str, Any]
    matrix: str
    figures: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame]
    comparisons: Mapping[str, str]

    @classmethod
    def all_of(cls, run: Mapping[str, Any], tables: Tables) -> Iterator["StepView"]:
        for keys in run["study"]["steps"]:
            details = run["steps"][keys["name"]]
            for matrix, figures in details.get("matrices", {"": details}).items():
                shared, comparisons = (
                    of_matrix(each, matrix) for each in (tables[keys["name"]], details["comparisons"])
                )
                yield cls(run, keys, matrix, figures, shared, comparisons)

    @property
    def folder(self) -> str:
        return f"{self.keys['name']}/{self.matrix}".rstrip("/")

    @cached_property
    def ellipses(self) -> dict[str, dict[str, list[Ellipse]]]:
        """By what the samples are grouped by, and then by stage. Every site's page draws them."""
        found: dict[str, dict[str, list[Ellipse]]] = {}
        table = self.tables.get("pca-groups", self.tables.get("groups"))
        for row in () if table is None else table.itertuples():
            found.setdefault(row.by, {}).setdefault(row.Index, []).append(Ellipse.of(row))
        return found

    def clean(self, figure: str) -> float:
        """From the clean values, if the label leaked."""
        return self.figures.get(f"{figure}_clean", self.figures[figure])

    def leak_sentence(self, figure: str, name: str) -> str:
        """Empty unless the label leaked."""
        if f"{figure}_clean" not in self.figures:
            return ""
        leaked = f"With the label leaked, the {name} is {self.figures[figure]:.2f}"
        return f" The label was scored after a correction that did not know it. {leaked}."

    def levels(self, variable: str) -> Sequence[str]:
        return self.run["sites"] if variable == "site" else self.run["study"]["variables"][variable]


def of_matrix(named: Mapping[str, Any], matrix: str) -> dict[str, Any]:
    prefix = table_prefix(matrix)
    return {name.removeprefix(prefix): entry for name, entry in named.items() if name.startswith(prefix)}


def name_column(table: pd.DataFrame) -> str | None:
    """The column of the study's annotation that names the features."""
    return next(
        (
            name
            for name in table
            if re.search(r"symbol|name|^genes?$", name, re.IGNORECASE) and not is_numeric_dtype(table[name])
        ),
        None,
    )


def names_of(table: pd.DataFrame) -> list[str]:
    """Each feature's name, or else its id."""
    names = table[column] if (column := name_column(table)) else table.index
    return [name if isinstance(name, str) and name else id_ for name, id_ in zip(names, table.index, strict=True)]


def listed(words: Sequence[str]) -> str:
    """
    >>> listed(["a", "b", "c"]), listed(["a"])
    ('a, b and c', 'a')
    """
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
