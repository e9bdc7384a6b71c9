"""From what the parties found to a `Result`. A real run has one site's own results, or at the hub none."""

import platform
import sys
from collections.abc import Sequence

import pandas as pd

from fedomics import __version__
from fedomics.boundary.ledger import Ledger
from fedomics.boundary.traffic import Traffic
from fedomics.correction import Correction
from fedomics.methods.transforms import Transform
from fedomics.report.result import Result, SiteResult
from fedomics.run import Findings
from fedomics.study import steps as step_keys
from fedomics.study.schema import Study

RUN_FORMAT = 1

_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "formulaic")


def site_result(study: Study, name: str, findings: Findings, ledger: Ledger, notes: Sequence[str]) -> SiteResult:
    left_out, outcomes = findings.left_out, findings.steps
    notes = [*notes, *[f"left out {len(left_out):,} features: see its dropped.tsv"] * bool(left_out)]
    transforms: list[Transform] = []
    corrections = {}
    for step in study.steps:
        transforms += filter(None, [outcomes[step.name].transform])
        if isinstance(step, step_keys.Correction):
            corrections[step.name] = Correction(study.name, name, study.steps[0].takes, study.features, [*transforms])
    own = {step: outcome.own for step, outcome in outcomes.items()}
    return SiteResult(own, ledger, notes, left_out, corrections)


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
        if annotation is None:
            return table
        return table.join(annotation.rename(columns=lambda name: f"{name}.annotation" if name in table else name))

    steps = findings.steps
    for outcome in steps.values():
        if (
            annotation is not None
            and outcome.shared
            and not any(t.index.isin(annotation.index).any() for t in outcome.shared.values())
        ):
            outcome.notices.append("no feature id is in the annotation table's first column.")
    tables = {step: {name: annotated(table) for name, table in done.shared.items()} for step, done in steps.items()}

    libraries = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    record = {
        "format": RUN_FORMAT,
        "study": study.model_dump(mode="json"),
        "versions": {"fedomics": __version__, "python": platform.python_version(), **libraries},
        "sites": list(traffic.bytes_sent),
        **traffic._asdict(),
        "seconds": {phase: round(spent, 4) for phase, spent in seconds.items()},
        "steps": {
            step: {
                # JSON has no infinity, which prior degrees of freedom can be.
                **{key: value if value != float("inf") else "Inf" for key, value in outcome.figures.items()},
                "comparisons": outcome.comparisons,
                "notices": outcome.notices,
            }
            for step, outcome in steps.items()
        },
    }
    return Result(tables, sites, record)
