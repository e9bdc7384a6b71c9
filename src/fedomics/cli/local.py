"""Commands that run on one machine."""

import shlex
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

import fedomics
from fedomics.cli.arguments import Precision, PublicData, StudyFile

commands = typer.Typer()


@commands.command()
def simulate(
    study: StudyFile,
    sites: Annotated[list[Path], typer.Argument(metavar="SITE_DIR...", help="One folder per site, named after it.")],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    precision: Precision = None,
    public_data: PublicData = False,
) -> None:
    """Run a study with every site on this machine.

    The masks, policies and code are the same as over a network.
    """
    result = fedomics.simulate(study, sites, out=out, precision=precision, public_data=public_data, progress=True)
    print_result(result, out)


@commands.command()
def fedrbe(
    sites: Annotated[list[Path], typer.Argument(metavar="SITE_DIR...", help="Folders with fedRBE's config.yml.")],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    public_data: PublicData = False,
    zeros: Annotated[str, typer.Option(help="Whether zeros are missing or values. By default, check.")] = "check",
) -> None:
    """Correct batch effects in folders that were prepared for fedRBE.

    Also writes the equivalent study, which runs on the same folders, to OUT/study.toml.
    """
    from fedomics.fedrbe import run_fedrbe

    print_result(run_fedrbe(sites, out, public_data, zeros), out)


@commands.command()
def apply(
    correction: Annotated[Path, typer.Argument(metavar="CORRECTION.json", help="From this site's results.")],
    site: Annotated[Path, typer.Argument(metavar="SITE_DIR", help="A folder with the new samples.")],
    out: Annotated[Path, typer.Option(help="A new file for the corrected values.")],
) -> None:
    """Apply a saved correction to new samples of the same batches. Nothing leaves the site."""
    from fedomics.report.tsv import to_tsv
    from fedomics.storage import write_file

    saved = fedomics.Correction.load(correction)
    table = saved.apply(site)
    for reason, count in Counter(table.attrs.pop("left_out").values()).items():
        print(f"note: {count:,} features: {reason}", file=sys.stderr)
    write_file(out, to_tsv(table))
    print(f"Wrote {len(table):,} features of {table.shape[1]:,} samples to {out}, corrected as for site {saved.site}")


def print_result(result: "fedomics.Result", out: Path) -> None:
    for name, site in result.sites.items():
        for note in site.notes:
            print(f"note: site {name}: {note}", file=sys.stderr)
    print(*result.summary(), f"Report: {out / 'report.html'}", sep="\n")


@commands.command()
def demo(out: Annotated[Path, typer.Option(help="The folder for the study.")] = Path("fedomics-demo")) -> None:
    """Write a simulated study of three hospitals, and run it."""
    from fedomics.demo import write_demo

    study, sites = write_demo(out)
    command = ["fedomics", "simulate", study, *sites, "--out", out / "results"]
    print(f"Wrote a simulated study to {out}. Running:\n  {shlex.join(map(str, command))}", flush=True)
    simulate(study, sites, out / "results")
