"""From what the parties found to a `Result`. A real run has one site's own results, or at the hub none."""

import platform
import sys
from collections.abc import Sequence

import pandas as pd

from fedomics.boundary.ledger import Ledger
from fedomics.boundary.traffic import Traffic
from fedomics.correction import Correction
from fedomics.methods.outcome import Outcome
from fedomics.model import Model
from fedomics.report.portrait import Portrait
from fedomics.report.result import Result, SiteResult
from fedomics.run import Findings
from fedomics.study.schema import Study
from fedomics.version import VERSION

RUN_FORMAT = 1

_LIBRARIES = ("numpy", "scipy", "numba", "pandas")


def site_result(study: Study, name: str, findings: Findings, ledger: Ledger, notes: Sequence[str]) -> SiteResult:
    left_out, outcomes = findings.left_out, findings.steps
    notes = [*notes, *[f"left out {len(left_out):,} features: see its dropped.tsv"] * bool(left_out)]
    corrections = {
        f"{step}/{matrix}" if matrix else step: Correction(
            study.name, name, study.takes(matrix), study.features, [*transforms], matrix
        )
        for (step, matrix), transforms in findings.corrections.items()
    }
    own = {step: outcome.own for step, outcome in outcomes.items()}
    return SiteResult(own, ledger, notes, left_out, corrections, Portrait(study, findings.glimpses))


def assemble(
    study: Study,
    findings: Findings,
    sites: dict[str, SiteResult],
    traffic: Traffic,
    annotation: pd.DataFrame | None,
    seconds: dict[str, float],
) -> Result:
    """Only the shared part of `findings` is read, so they may be any party's."""

    def annotated(table: pd.DataFrame) -> pd.DataFrame:
        if annotation is None or table.index.name != "feature":
            return table
        return table.join(annotation.rename(columns=lambda name: f"{name}.annotation" if name in table else name))

    steps = findings.steps
    for outcome in steps.values():
        if annotation is not None and outcome.shared and not _any_annotated(outcome, annotation):
            outcome.notices.append("no feature id is in the annotation table's first column.")
    tables = {step: {name: annotated(table) for name, table in done.shared.items()} for step, done in steps.items()}

    libraries = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    record = {
        "format": RUN_FORMAT,
        "study": study.model_dump(mode="json"),
        "versions": {"fedomics": VERSION, "python": platform.python_version(), **libraries},
        "sites": list(traffic.bytes_sent),
        **traffic._asdict(),
        "seconds": {phase: round(spent, 4) for phase, spent in seconds.items()},
        "steps": {step: _details(outcome) for step, outcome in steps.items()},
    }
    models = {
        step: Model(study.name, study.features, {name: study.takes(name) for name, *_ in learnt.inputs}, learnt)
        for step, outcome in steps.items()
        if (learnt := outcome.classifier)
    }
    return Result(tables, sites, record, models)


def _any_annotated(outcome: Outcome, annotation: pd.DataFrame) -> bool:
    return any(table.index.isin(annotation.index).any() for table in outcome.shared.values())


def _details(outcome: Outcome) -> dict[str, object]:
    """A step's entry in run.json."""
    matrices = {name: _plain(figures) for name, figures in outcome.matrix_figures.items()}
    figures = {**_plain(outcome.figures), **({"matrices": matrices} if matrices else {})}
    return {**figures, "comparisons": outcome.comparisons, "notices": outcome.notices}


def _plain(figures: dict[str, float]) -> dict[str, float | str]:
    """JSON has no infinity, which prior degrees of freedom can be."""
    return {key: value if value != float("inf") else "Inf" for key, value in figures.items()}
