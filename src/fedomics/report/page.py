"""`report.html`: one page for every participant, with nothing in it about a single sample; and each site's own."""

import base64
import hashlib
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from types import ModuleType
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from fedomics.boundary.ledger import Ledger
from fedomics.boundary.releases import DECLARED
from fedomics.report.portrait import Portrait
from fedomics.report.prose import count_samples, methods_paragraph
from fedomics.report.sections import correction, expression, learning, samples
from fedomics.report.sections.section import Own, StepView, Tables, of_matrix

_SHOWN_BY: dict[str, ModuleType] = {
    **dict.fromkeys(("edger-lrt", "edger-ql", "voom", "limma"), expression),
    **dict.fromkeys(("remove-batch-effect", "combat"), correction),
    **dict.fromkeys(("pca", "kmeans", "random-forest"), learning),
}


def render_page(run: Mapping[str, Any], tables: Tables) -> str:
    """It is given nothing that belongs to one site, so it cannot show a sample."""
    steps = [*StepView.all_of(run, tables)]
    sections = [replace(section, step=step.folder) for step, kind in _shown(steps) for section in kind.sections(step)]
    methods, works = methods_paragraph(run, steps)
    seconds: dict[str, float] = {}
    for phase, spent in run["seconds"].items():
        seconds[phase.partition(":")[0]] = seconds.get(phase.partition(":")[0], 0) + spent
    dropped = {
        step.folder: step.tables["dropped"]["reason"].value_counts() for step in steps if "dropped" in step.tables
    }
    return _render(
        "shared.html",
        run,
        steps,
        sections=sections,
        methods=methods,
        works=[*map(tomllib.loads(asset("works.toml")).__getitem__, works)],
        seconds=seconds,
        dropped={folder: counts for folder, counts in dropped.items() if len(counts)},
        releases=[release for name, release in DECLARED.items() if name in run["releases"]],
        sources=[listing.source for section in sections for listing in section.listings if listing.source],
    )


def render_site_page(
    run: Mapping[str, Any],
    tables: Tables,
    site: str,
    own: Tables,
    portrait: Portrait,
    ledger: Ledger,
    notes: Sequence[str],
) -> str:
    steps = [*StepView.all_of(run, tables)]
    sections = [*samples.sections(run["study"], portrait)]
    for step, kind in _shown(steps):
        if kind is not expression:
            here = Own(site, of_matrix(own[step.keys["name"]], step.matrix), portrait)
            sections += [replace(section, step=step.folder) for section in kind.own_sections(step, here)]
    released: dict[str, int] = {}
    for entry in ledger.entries:
        released[entry.release] = released.get(entry.release, 0) + entry.values
    return _render(
        "site.html",
        run,
        steps,
        site=site,
        notes=notes,
        sections=sections,
        outliers=[*samples.findings(portrait)],
        released=[(DECLARED[name], values) for name, values in released.items() if name in DECLARED],
        sources=[],
    )


def asset(name: str) -> str:
    return files(__package__).joinpath("pages", name).read_text("utf-8")


def _shown(steps: list[StepView]) -> list[tuple[StepView, ModuleType]]:
    return [(step, kind) for step in steps if (kind := _SHOWN_BY.get(step.keys["method"]))]


def _render(template: str, run: Mapping[str, Any], steps: list[StepView], **content: object) -> str:
    findings = [(step.folder, line) for step, kind in _shown(steps) for line in kind.findings(step)]
    notices = [(step, notice) for step, details in run["steps"].items() for notice in details["notices"]]
    page = _templates().get_template(template)
    return page.render(run=run, findings=findings, notices=notices, samples=count_samples(steps), **content)


@cache
def _templates() -> jinja2.Environment:
    loader, script = jinja2.FunctionLoader(asset), asset("report.js")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.globals |= {
        "style": Markup(asset("style.css")),
        "script": Markup(script),
        "script_digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "cell": _cell,
    }
    return templates


def _cell(value: Any) -> str:
    if isinstance(value, float) and not pd.isna(value):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return "" if pd.isna(value) else str(value)
