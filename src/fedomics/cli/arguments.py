"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.")]
Precision = Annotated[str | None, typer.Option(help="Override the study: protected or exact.")]
PublicData = Annotated[bool, typer.Option("--public-data", help="Lift every site's refusals.")]
