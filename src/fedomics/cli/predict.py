"""Applying a saved classifier."""

import sys
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL.json", help="From a random-forest step.")],
    site: Annotated[Path, typer.Argument(metavar="SITE_DIR", help="A folder with the new samples.")],
    out: Annotated[Path, typer.Option(help="A new file for the predictions.")],
    correction: Annotated[
        list[Path] | None, typer.Option(help="This site's correction.json from the same study; one per matrix.")
    ] = None,
    centre: Annotated[
        bool, typer.Option(help="Centre each batch on the study's means, if the study corrected.")
    ] = True,
) -> None:
    """Classify a site's samples with a saved model. Nothing leaves the site."""
    from fedomics.correction import Correction
    from fedomics.model import Model
    from fedomics.report.tsv import to_tsv
    from fedomics.storage import write_file
    from fedomics.text import printable

    saved = Model.load(model / "model.json" if model.is_dir() else model)
    table = saved.predict(site, map(Correction.load, correction or []), centre)
    for note in table.attrs.pop("notes"):
        print(printable(f"note: {note}"), file=sys.stderr)
    write_file(out, to_tsv(table))
    counts = ", ".join(f"{count:,} {name}" for name, count in table["predicted"].value_counts().items())
    print(printable(f"Wrote predictions of {saved.classifier.target} to {out}: {counts}"))
