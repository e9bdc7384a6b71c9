"""Commands for a data protection officer."""

from pathlib import Path
from typing import Annotated

import typer

import fedomics
from fedomics.cli.arguments import Precision, StudyFile

commands = typer.Typer()


@commands.command()
def audit(
    study: StudyFile,
    sites: Annotated[list[Path], typer.Argument(metavar="SITE_DIR...", help="Public data, or your own pilot.")],
    others: Annotated[list[Path] | None, typer.Option("--with", help="Another study on the same folders.")] = None,
    precision: Precision = None,
    out: Annotated[Path | None, typer.Option(help="A new file for every sample's figures.")] = None,
    features: Annotated[int, typer.Option(help="How many features to watch.")] = 250,
    draws: Annotated[int, typer.Option(help="How many simulated cohorts the adversary learns from.")] = 200,
    seed: int = 0,
) -> None:
    """Run a study on data at hand, and measure what its totals give away about each sample."""
    from fedomics.report.tsv import to_tsv
    from fedomics.storage import check_new, write_file

    if out is not None:
        check_new(out)
    studies = [study, *(path for path in sites if path.suffix == ".toml" and path.is_file()), *(others or [])]
    folders = [path for path in sites if path not in studies]
    found = fedomics.audit(
        studies, folders, precision=precision, features=features, draws=draws, seed=seed, progress=True
    )
    print(found)
    if out is not None:
        write_file(out, to_tsv(found.samples.reset_index().set_index("study")))


@commands.command()
def ledger(
    place: Annotated[Path, typer.Argument(metavar="PATH", help="A ledger.jsonl, a site folder or an output folder.")],
) -> None:
    """Verify a site's ledgers, and say what it has released."""
    from fedomics.report.ledger import find_ledgers, summarize

    faults = []
    for path in find_ledgers(place):
        try:
            print(summarize(path), end="\n\n")
        except fedomics.FedomicsError as fault:
            faults.append(str(fault))
    if faults:
        raise fedomics.FedomicsError("\n".join(faults))
