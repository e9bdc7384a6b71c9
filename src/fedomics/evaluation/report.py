"""An evaluation's table, figure and files."""

from dataclasses import dataclass
from importlib import resources
from os import PathLike
from pathlib import Path

import jinja2
import pandas as pd

from fedomics.errors import FedomicsError, some
from fedomics.evaluation.meta_analysis import METHODS
from fedomics.report.folder import check_folder
from fedomics.report.plot import GREEN, ORANGE, PINK, SKY
from fedomics.report.tsv import to_tsv
from fedomics.storage import write_file
from fedomics.text import printable

POOLED, FEDERATED = "pooled", "federated"
SCORES = {
    "r_log_p": "r of log p",
    "top_100": "Top 100 shared",
    "precision": "Precision",
    "recall": "Recall",
    "F1": "F1",
}
COLUMNS = ["test", "split", "sites", "method", "calls", *SCORES, "seconds", "rounds", "bytes", "note"]
FILES = ("evaluation.tsv", "evaluation.svg", "splits.tsv")

_COLOURS = dict(zip((FEDERATED, *METHODS), ("#000000", ORANGE, SKY, GREEN, PINK), strict=True))


@dataclass(frozen=True, repr=False)
class Evaluation:
    study: str
    table: pd.DataFrame  # a row for each test, split and method
    splits: pd.DataFrame  # a row for each test, split and site
    skipped: list[str]  # the splits that could not be made, and why

    def __repr__(self) -> str:
        lines = []
        for (test, split, sites), rows in self.table.groupby(["test", "split", "sites"], sort=False):
            lines += ["", f"{test}: {split}, {sites} sites"]
            lines.append(f"  {'':15}{'calls':>7}{''.join(f'{name:>10}' for name in SCORES)}  seconds rounds  MB sent")
            for row in rows.to_dict("records"):
                scores = "".join(_cell(row[name], 10, 4) for name in SCORES)
                cost = _cell(row["seconds"], 9, 2) + _cell(row["rounds"], 7, 0) + _cell(row["bytes"] / 1e6, 9, 2)
                lines.append(f"  {row['method']:15}{_cell(row['calls'], 7, 0)}{scores}{cost}")
            noted = rows[rows["note"].fillna("") != ""].groupby("note", sort=False)["method"]
            lines += [f"  {_subject(list(methods))}: {note}." for note, methods in noted]
        return "\n".join([*lines, *[""] * bool(self.skipped), *self.skipped][1:])

    def figure(self) -> str:
        """SVG: for each test, a panel per score with a row per split."""
        tests = {
            test: [
                (f"{split}, {sites} sites", {row["method"]: row for row in rows.to_dict("records")})
                for (split, sites), rows in of_test.groupby(["split", "sites"], sort=False)
            ]
            for test, of_test in self.table.groupby("test", sort=False)
        }
        text = resources.files(__package__).joinpath("figure.svg.jinja").read_text("utf-8")
        template = jinja2.Template(text, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        return template.render(
            study=printable(self.study), tests=tests, scores=SCORES, colours=_COLOURS, federated=FEDERATED
        )

    def save(self, out: str | PathLike[str]) -> None:
        check_free(Path(out))
        table = self.table.astype(dict.fromkeys(("calls", "rounds", "bytes"), "Int64") | {"note": object})
        splits = self.splits.reindex(columns=["test", "split", "sites", "site", "samples", "classes", "did"])
        tables = [to_tsv(rows.set_index("test")) for rows in (table.fillna({"note": ""}), splits)]
        for name, content in zip(FILES, (tables[0], self.figure().encode(), tables[1]), strict=True):
            write_file(Path(out, name), content)


def check_free(out: Path) -> None:
    """Say so before the work, if its results would have nowhere to go."""
    if taken := [name for name in FILES if (out / name).exists()]:
        raise FedomicsError(f"{out} already has {some(taken)}. Choose another folder.")
    check_folder(out / FILES[0], ())  # that it can be made


def _cell(value: float, width: int, digits: int) -> str:
    return f"{'-':>{width}}" if pd.isna(value) else f"{value:{width},.{digits}f}"


def _subject(methods: list[str]) -> str:
    return "For the meta-analyses" if methods == list(METHODS) else f"For {', '.join(methods)}"
