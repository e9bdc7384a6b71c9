"""The command that compares federation and meta-analysis with the pooled analysis."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from fedomics.cli.arguments import Precision, PublicData, StudyFile

commands = typer.Typer()

_LIST = re.compile(r"[^\s,;]+")


@commands.command()
def evaluate(
    study: StudyFile,
    data: Annotated[list[Path], typer.Argument(metavar="DIR...", help="One folder of pooled data, or site folders.")],
    out: Annotated[Path, typer.Option(help="The folder for the table and the figure.")],
    sites: Annotated[str, typer.Option(help="The numbers of sites to try, each from 2 to 10.")] = "2,3,5,10",
    splits: Annotated[str, typer.Option(help="The kinds of split to try.")] = "balanced,unequal-sizes,unequal-ratios",
    seed: Annotated[int | None, typer.Option(min=0, help="For the splits. By default, the study's.")] = None,
    precision: Precision = None,
    public_data: PublicData = False,
) -> None:
    """Compare federation and meta-analysis with the pooled analysis.

    Deals the samples out to simulated sites in several ways. Nothing leaves this machine.
    """
    if not all(map(str.isdecimal, _LIST.findall(sites))):
        raise typer.BadParameter("write numbers, such as 3,5,10", param_hint="--sites")
    from fedomics.evaluation import run

    evaluation = run.evaluate(
        study,
        data,
        out=out,
        sites=[int(count) for count in _LIST.findall(sites)],
        kinds=_LIST.findall(splits.casefold()),
        seed=seed,
        precision=precision,
        public_data=public_data,
        progress=lambda phase: print(phase, file=sys.stderr, flush=True),
    )
    print(evaluation, f"\nTable: {out / 'evaluation.tsv'}\nFigure: {out / 'evaluation.svg'}", sep="\n")
