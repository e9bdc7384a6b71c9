"""`report.html`: one page for every participant, with nothing in it about a single sample."""

from collections.abc import Collection, Mapping
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd

from fedomics.boundary.releases import DECLARED

_TOP_GENES = 25


def render_page(
    run: Mapping[str, Any],
    tables: Mapping[str, Mapping[str, pd.DataFrame]],
    summary: list[str],
    released: Collection[str],
) -> str:
    tests = [
        (f"{step}/{name}", comparison, tables[step][name].nlargest(_TOP_GENES, "LR"))
        for step, details in run["steps"].items()
        for name, comparison in details["comparisons"].items()
    ]
    template = jinja2.Template(files(__package__).joinpath("page.html").read_text("utf-8"), autoescape=True)
    releases = [release for name, release in DECLARED.items() if name in released]
    return template.render(run=run, summary=summary, tests=tests, releases=releases)
