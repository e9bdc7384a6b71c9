"""Everything that a run found."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fedomics.boundary.ledger import Ledger
from fedomics.correction import Correction
from fedomics.methods.outcome import reasons_table
from fedomics.model import Model
from fedomics.report.annotated import corrected_anndata
from fedomics.report.folder import write_folder
from fedomics.report.page import render_page, render_site_page
from fedomics.report.portrait import Portrait
from fedomics.report.reproduce import reproduce_script
from fedomics.report.summary import summarize
from fedomics.report.tsv import to_tsv


@dataclass(frozen=True)
class SiteResult:
    """What exists only at one site."""

    tables: dict[str, dict[str, pd.DataFrame]]  # by step, then by name
    ledger: Ledger
    notes: list[str]
    left_out: dict[str, str]  # its features that no step saw, and why
    corrections: dict[str, Correction]  # by step, or by "step/matrix"
    portrait: Portrait  # its samples, for its own report

    def to_anndata(self, step: str | None = None, like: Any = None) -> Any:
        """The values from one of `corrections`, by default the last, with `obs` and `var` from the AnnData `like`."""
        return corrected_anndata(self.tables, step, like)


@dataclass(frozen=True, repr=False)
class Result:
    """`result["lrt"]["basal"]` is the table that the command line writes to `lrt/basal.tsv`."""

    tables: dict[str, dict[str, pd.DataFrame]]
    sites: dict[str, SiteResult]
    run: dict[str, Any]  # as in run.json
    models: dict[str, Model] = field(default_factory=dict)  # by step

    def __getitem__(self, step: str) -> dict[str, pd.DataFrame]:
        return self.tables[step]

    def __repr__(self) -> str:
        return "\n".join(self.summary())

    def summary(self) -> list[str]:
        """What was found, in a sentence or two per step, and any notices."""
        return summarize(self.run, self.tables)

    def save(self, out: str | PathLike[str], tell: Callable[[str], object] | None = None) -> Path | None:
        """Write the output folder, whole or not at all. Returns where an earlier run in it was moved to, if any."""
        if (archive := write_folder(Path(out), self.files())) and tell:
            tell(f"Moved the earlier run in that folder to {archive}")
        return archive

    def files(self) -> dict[str, bytes]:
        files = {
            f"{step}/{name}.tsv": to_tsv(table) for step, named in self.tables.items() for name, table in named.items()
        }
        files |= {f"{step}/model.json": model.to_json() for step, model in self.models.items()}
        for site, own in self.sites.items():
            page = render_site_page(self.run, self.tables, site, own.tables, own.portrait, own.ledger, own.notes)
            files[f"sites/{site}/report.html"] = page.encode()
            for step, named in own.tables.items():
                files |= {f"sites/{site}/{step}/{name}.tsv": to_tsv(table) for name, table in named.items()}
            files[f"sites/{site}/ledger.jsonl"] = own.ledger.text().encode()
            files |= {f"sites/{site}/{step}/correction.json": c.to_json() for step, c in own.corrections.items()}
            if own.left_out:
                files[f"sites/{site}/dropped.tsv"] = to_tsv(reasons_table(own.left_out))

        files["report.html"] = render_page(self.run, self.tables).encode()
        files["reproduce.R"] = reproduce_script(self.run).encode()
        files["run.json"] = json.dumps(self.run, indent=2, ensure_ascii=False).encode() + b"\n"
        return files
