"""Commands that get a site or a study ready. They use no network."""

from pathlib import Path
from typing import Annotated

import typer

from fedomics.cli.arguments import StudyFile
from fedomics.errors import InputError, StudyError

commands = typer.Typer()


@commands.command()
def check(
    study: StudyFile,
    site: Annotated[Path, typer.Argument(metavar="SITE_DIR", help="This site's folder.")],
) -> None:
    """Find what is wrong with a site's files, and list what would leave it.

    Nothing is written or sent.
    """
    from fedomics.checking import check_site
    from fedomics.report.consent import describe
    from fedomics.study.schema import Study
    from fedomics.text import printable

    loaded = Study.read(study, StudyError)
    review, summary = check_site(loaded, site)
    count = len(review.problems)
    if count:
        lines = [f"error: {count} problem{'s' * (count > 1)}", *review.numbered().split("\n"), ""]
        typer.echo("\n".join(map(printable, lines)), err=True)
    if summary:
        print("What was read and left out:", *(f"  {printable(line)}" for line in summary), sep="\n")
    if count:
        raise typer.Exit(1)
    print("", describe(loaded), "", sep="\n")
    print("No problems here. A run begins by checking feature overlap, group sizes, rank and scale across the sites.")


@commands.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="SITE_DIR", help="A folder with a matrix and a sample sheet.")],
    site: Annotated[bool, typer.Option("--site", help="Draft the folder's site.toml, not a study.")] = False,
    study: Annotated[Path | None, typer.Option(help="Draft a site.toml that fits the folder to this study.")] = None,
    out: Annotated[Path | None, typer.Option(help="The new file: study.toml, or SITE_DIR/site.toml.")] = None,
) -> None:
    """Draft a study file, or a site.toml, from a site's folder.

    No file is ever replaced.
    """
    import shlex

    from fedomics.drafts.site import draft_site
    from fedomics.drafts.study import draft_study
    from fedomics.drafts.survey import survey
    from fedomics.storage import write_file
    from fedomics.study.schema import Study

    for_site = site or study is not None
    out = out or (folder / "site.toml" if for_site else Path("study.toml"))
    if out.exists():
        raise InputError(f"{out} exists already. Name a new file with --out.")
    rules = Study.read(study, StudyError).input_rules if study else None
    found = survey(folder, rules)
    write_file(out, (draft_site(found, rules) if for_site else draft_study(found)).encode())

    study = study if for_site else out
    following = [["fedomics", "check", study or "STUDY.toml", folder]]
    if not for_site and found.needs_settings:
        following.insert(0, ["fedomics", "init", folder, "--study", out])
    print(f"Wrote {out}. Read it, mend what it guessed, and then run:")
    print(*(f"  {shlex.join(map(str, command))}" for command in following), sep="\n")
