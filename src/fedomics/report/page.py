"""`report.html`: one page for every participant, with nothing in it about a single sample; and each site's own."""

import base64
import hashlib
import html
import math
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pandas as pd
from markupsafe import Markup

from fedomics.boundary.ledger import Ledger
from fedomics.boundary.releases import DECLARED
from fedomics.report.portrait import Portrait
from fedomics.report.prose import count_samples, methods_paragraph
from fedomics.report.sections import correction, expression, forest, kmeans, pca, samples
from fedomics.report.sections.section import Own, StepView, Tables, of_matrix

if TYPE_CHECKING:
    import jinja2

_SHOWN_BY: dict[str, ModuleType] = {
    **dict.fromkeys(("edger-lrt", "edger-ql", "voom", "limma"), expression),
    **dict.fromkeys(("remove-batch-effect", "combat"), correction),
    "pca": pca,
    "kmeans": kmeans,
    "random-forest": forest,
}


class Pages:
    """It is made from nothing that belongs to one site, so its shared page cannot show a sample."""

    def __init__(self, run: Mapping[str, Any], tables: Tables) -> None:
        self._run, self._steps = run, [*StepView.all_of(run, tables)]
        self._shown = [(step, kind) for step in self._steps if (kind := _SHOWN_BY.get(step.keys["method"]))]
        self._on_every_page = {
            "run": run,
            "samples": count_samples(self._steps),
            "findings": [(step.folder, line) for step, kind in self._shown for line in kind.findings(step)],
            "notices": [(step, notice) for step, details in run["steps"].items() for notice in details["notices"]],
        }

    def shared(self) -> str:
        run, steps = self._run, self._steps
        sections = [replace(one, step=step.folder) for step, kind in self._shown for one in kind.sections(step)]
        methods, works = methods_paragraph(run, steps)
        seconds: dict[str, float] = {}
        for phase, spent in run["seconds"].items():
            seconds[phase.partition(":")[0]] = seconds.get(phase.partition(":")[0], 0) + spent
        dropped = {
            step.folder: step.tables["dropped"]["reason"].value_counts() for step in steps if "dropped" in step.tables
        }
        return self._render(
            "shared.html",
            sections=sections,
            methods=methods,
            works=[*map(tomllib.loads(asset("works.toml")).__getitem__, works)],
            seconds=seconds,
            dropped={folder: counts for folder, counts in dropped.items() if len(counts)},
            releases=[release for name, release in DECLARED.items() if name in run["releases"]],
            sources=[listing.source for section in sections for listing in section.listings if listing.source],
        )

    def of_site(self, site: str, own: Tables, portrait: Portrait, ledger: Ledger, notes: Sequence[str]) -> str:
        sections = [*samples.sections(self._run["study"], portrait)]
        for step, kind in self._shown:
            here = Own(site, of_matrix(own[step.keys["name"]], step.matrix), portrait)
            sections += [replace(section, step=step.folder) for section in kind.own_sections(step, here)]
        released = Counter[str]()
        for entry in ledger.entries:
            released[entry.release] += entry.values
        return self._render(
            "site.html",
            site=site,
            notes=notes,
            sections=sections,
            outliers=[*samples.findings(portrait)],
            released=[(DECLARED[name], values) for name, values in released.items() if name in DECLARED],
            sources=[],
        )

    def _render(self, template: str, **content: object) -> str:
        return _templates().get_template(template).render(**self._on_every_page, **content)


def asset(name: str) -> str:
    return files(__package__).joinpath("pages", name).read_text("utf-8")


@cache
def _templates() -> "jinja2.Environment":
    import jinja2  # a caller that writes no report need not wait for it

    loader, script = jinja2.FunctionLoader(asset), asset("report.js")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.globals |= {
        "style": Markup(asset("style.css")),
        "script": Markup(script),
        "script_digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "rows": _rows,
    }
    return templates


def _rows(table: pd.DataFrame) -> Markup:
    """A site lists all its samples, which is too many for a loop in the template."""
    columns = [map(_cell, cells.tolist()) for cells in (table.index, *(cells for _, cells in table.items()))]
    return Markup("\n".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in zip(*columns, strict=True)))


def _cell(value: Any) -> str:
    if isinstance(value, float) and not math.isnan(value):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return html.escape(str(value)) if isinstance(value, str) or not pd.isna(value) else ""
