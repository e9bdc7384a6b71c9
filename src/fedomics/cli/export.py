"""The command that writes site folders as plain tables."""

from pathlib import Path
from typing import Annotated

import typer

from fedomics.cli.arguments import StudyFile

commands = typer.Typer()


@commands.command()
def export(
    study: StudyFile,
    sites: Annotated[list[Path], typer.Argument(metavar="SITE_DIR...", help="The site folders.")],
    out: Annotated[Path, typer.Option(help="A new folder, which gets one folder per site.")],
) -> None:
    """Write site folders as a run reads them, in plain tables for reproduce.R.

    They hold patients' data. Nothing leaves this machine.
    """
    from fedomics.evaluation import export

    export.export(study, sites, out)
    print(f"Wrote {out}. Give its folders to a run's reproduce.R.")
