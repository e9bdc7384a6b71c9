"""`report.html`: one page for every participant, with nothing in it about a single sample."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd

from fedomics.boundary.releases import DECLARED

_TOP_FEATURES = 25


def _top(table: pd.DataFrame) -> pd.DataFrame:
    return table.nsmallest(_TOP_FEATURES, "PValue" if "PValue" in table else "P.Value")


def render_page(
    run: Mapping[str, Any],
    tables: Mapping[str, Mapping[str, pd.DataFrame]],
    summary: list[str],
) -> str:
    tests = [
        (f"{step}/{name}", comparison, _top(tables[step][name]))
        for step, details in run["steps"].items()
        for name, comparison in details["comparisons"].items()
    ]
    template = jinja2.Template(files(__package__).joinpath("page.html").read_text("utf-8"), autoescape=True)
    releases = [release for name, release in DECLARED.items() if name in run["releases"]]
    return template.render(run=run, summary=summary, tests=tests, releases=releases)
