"""Everything that a run found."""

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fedomics.boundary.ledger import Ledger
from fedomics.correction import Correction
from fedomics.methods.outcome import reasons_table
from fedomics.report.folder import write_folder
from fedomics.report.page import render_page
from fedomics.report.reproduce import reproduce_script
from fedomics.report.tsv import to_tsv

FDR_LEVEL = 0.05


@dataclass(frozen=True)
class SiteResult:
    """What exists only at one site."""

    tables: dict[str, dict[str, pd.DataFrame]]  # by step, then by name
    ledger: Ledger
    notes: list[str]
    left_out: dict[str, str]  # its features that no step saw, and why
    corrections: dict[str, Correction]  # by step


@dataclass(frozen=True, repr=False)
class Result:
    """`result["lrt"]["basal"]` is the table that the command line writes to `lrt/basal.tsv`."""

    tables: dict[str, dict[str, pd.DataFrame]]
    sites: dict[str, SiteResult]
    run: dict[str, Any]  # as in run.json

    def __getitem__(self, step: str) -> dict[str, pd.DataFrame]:
        return self.tables[step]

    def __repr__(self) -> str:
        return "\n".join(self.summary())

    def summary(self) -> list[str]:
        """What was found, in a sentence per test, and then any notices."""
        lines = []
        for step, details in self.run["steps"].items():
            for name, comparison in details["comparisons"].items():
                table = self.tables[step][name]
                called = table[table["FDR" if "FDR" in table else "adj.P.Val"] < FDR_LEVEL]
                line = f"{step}/{name} ({comparison}): {len(called):,} of {len(table):,} features at FDR < {FDR_LEVEL}"
                if "logFC" in table:
                    line += f", {(called['logFC'] > 0).sum():,} up and {(called['logFC'] < 0).sum():,} down"
                lines.append(line + ".")
            if "variance" in self.tables[step] and not details["comparisons"]:
                line = f"{step}: corrected {details['features']:,} features, on the log scale that they came in."
                if "batch_before" in details:
                    before, after = details["batch_before"], details["batch_after"]
                    line += f" The median share of variance due to batch went from {before:.1%} to {after:.1%}."
                lines.append(line)
            lines += [f"{step}: {notice}" for notice in details["notices"]]
        return lines

    def save(self, out: str | PathLike[str]) -> Path | None:
        """Write the output folder, whole or not at all. Returns where an earlier run in it was moved to, if any."""
        return write_folder(Path(out), self.files())

    def files(self) -> dict[str, bytes]:
        files = {
            f"{step}/{name}.tsv": to_tsv(table) for step, named in self.tables.items() for name, table in named.items()
        }
        for site, own in self.sites.items():
            for step, named in own.tables.items():
                files |= {f"sites/{site}/{step}/{name}.tsv": to_tsv(table) for name, table in named.items()}
            files[f"sites/{site}/ledger.jsonl"] = own.ledger.text().encode()
            files |= {f"sites/{site}/{step}/correction.json": c.to_json() for step, c in own.corrections.items()}
            if own.left_out:
                files[f"sites/{site}/dropped.tsv"] = to_tsv(reasons_table(own.left_out))

        files["report.html"] = render_page(self.run, self.tables, self.summary()).encode()
        files["reproduce.R"] = reproduce_script(self.run).encode()
        files["run.json"] = json.dumps(self.run, indent=2, ensure_ascii=False).encode() + b"\n"
        return files
