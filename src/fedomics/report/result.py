"""Everything that a run found."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from fedomics.boundary.ledger import Ledger
from fedomics.correction import Correction
from fedomics.methods.outcome import reasons_table
from fedomics.model import Model
from fedomics.report.annotated import corrected_anndata
from fedomics.report.folder import top_names, write_folder
from fedomics.report.page import Pages
from fedomics.report.portrait import Portrait
from fedomics.report.reproduce import reproduce_script
from fedomics.report.summary import summarize
from fedomics.report.tsv import tsv_pieces
from fedomics.storage import Content, pieces_of

if TYPE_CHECKING:
    from anndata import AnnData  # type: ignore[import-untyped, unused-ignore]


@dataclass(frozen=True, eq=False, repr=False)
class SiteResult:
    """What exists only at one site. `site["combat"]["corrected"]` is its table `combat/corrected.tsv`.

    Attributes:
        tables: By step, then by name.
        ledger: What the site released.
        notes: What was left out, merged or chosen while its tables were read.
        left_out: Its features that no step saw, and why.
        corrections: To apply to new samples; by step, or by "step/matrix".
        portrait: Its samples, for its own report.
    """

    tables: dict[str, dict[str, pd.DataFrame]]
    ledger: Ledger
    notes: list[str]
    left_out: dict[str, str]
    corrections: dict[str, Correction]
    portrait: Portrait

    def __getitem__(self, step: str) -> dict[str, pd.DataFrame]:
        return self.tables[step]

    def __repr__(self) -> str:
        """Names alone: the tables are about patients."""
        return f"SiteResult({ {step: list(named) for step, named in self.tables.items()} })"

    def to_anndata(self, step: str | None = None, like: "AnnData | None" = None) -> "AnnData":
        """The values from one of `corrections`, by default the last, with `obs` and `var` from `like`."""
        return corrected_anndata(self.tables, step, like)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What a run found. `result["lrt"]["basal"]` is the table that the command line writes to `lrt/basal.tsv`.

    Attributes:
        tables: The shared results, by step and then by name.
        sites: Each site's own results. Over a network, a site has only its own and the hub has none.
        run: The study, versions, traffic and each step's figures, as in `run.json`.
        models: The classifiers, by step.
    """

    tables: dict[str, dict[str, pd.DataFrame]]
    sites: dict[str, SiteResult]
    run: dict[str, Any]
    models: dict[str, Model] = field(default_factory=dict)

    def __getitem__(self, step: str) -> dict[str, pd.DataFrame]:
        return self.tables[step]

    def __repr__(self) -> str:
        return "\n".join(self.summary())

    def summary(self) -> list[str]:
        """What was found, in a sentence or two per step, and any notices."""
        return summarize(self.run, self.tables)

    def save(self, out: str | PathLike[str], tell: Callable[[str], object] | None = None) -> Path | None:
        """Write the output folder, whole or not at all.

        An earlier run in it is moved aside. Returns where to, and says so in words to `tell`.
        """
        return write_folder(Path(out), contents(self), tell)

    def files(self) -> dict[str, bytes]:
        """What `save` writes, by path."""
        return {name: b"".join(pieces_of(content)) for name, content in contents(self).items()}


def contents(result: Result, more: Mapping[str, Content] | None = None) -> dict[str, Content]:
    """The output folder, with any `more` files. Each table is turned into text only while it is written."""
    run, pages = result.run, Pages(result.run, result.tables)
    files = _tables(result.tables) | {f"{step}/model.json": model.to_json() for step, model in result.models.items()}
    for site, own in result.sites.items():
        local = _tables(own.tables) | {f"{step}/correction.json": c.to_json() for step, c in own.corrections.items()}
        page = pages.of_site(site, own.tables, own.portrait, own.ledger, own.notes)
        local |= {"report.html": page.encode(), "ledger.jsonl": own.ledger.text().encode()}
        if own.left_out:
            local["dropped.tsv"] = tsv_pieces(reasons_table(own.left_out))
        files |= {f"sites/{site}/{name}": content for name, content in local.items()}
    files |= {"report.html": pages.shared().encode(), "reproduce.R": reproduce_script(run).encode()}
    files |= more or {}
    # The same list at the hub, which has no site's files, as at every site.
    record = run | {"written": sorted(top_names([*files, "sites", "run.json"]))}
    return files | {"run.json": json.dumps(record, indent=2, ensure_ascii=False).encode() + b"\n"}


def _tables(by_step: Mapping[str, Mapping[str, pd.DataFrame]]) -> dict[str, Content]:
    return {f"{step}/{name}.tsv": tsv_pieces(table) for step, named in by_step.items() for name, table in named.items()}
