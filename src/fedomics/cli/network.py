"""Commands for a study between real sites."""

import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

import fedomics
from fedomics.cli.arguments import StudyFile
from fedomics.cli.local import print_result

if TYPE_CHECKING:
    from fedomics.network.operator import Terminal

commands = typer.Typer()

SiteNames = Annotated[list[str], typer.Option(metavar="NAME...", help="The sites' names.")]
SiteFolder = Annotated[Path | None, typer.Argument(metavar="[SITE_DIR]", help="The compensator gives none.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Approve, and do not compare the safety code.")]
Wait = Annotated[float, typer.Option(min=0, help="How long to wait for the others to join.")]
Grace = Annotated[float, typer.Option(min=0, help="How long to wait for a party that drops out of the running study.")]


class _SeveralSites(TyperCommand):
    """Reads `--sites A B` as `--sites A --sites B`: an option otherwise takes a fixed number of values."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled: list[str] = []
        for word in args:
            follows_a_name = spelled[-2:-1] == ["--sites"] or "".join(spelled[-1:]).startswith("--sites=")
            is_name = follows_a_name and not word.startswith("-") and not word.endswith(".toml")
            spelled += ["--sites", word] if is_name else [word]
        return super().parse_args(ctx, spelled)


@commands.command(cls=_SeveralSites)
def invite(
    study: StudyFile,
    host: Annotated[str, typer.Option(help="The hub's name or address, as the sites reach it.")],
    port: Annotated[int, typer.Option(help="The one port that the hub opens.")],
    sites: SiteNames,
    out: Annotated[Path, typer.Option(metavar="HUB_DIR", help="A new folder for the hub.")],
) -> None:
    """Write the hub's folder, with an invitation for each site."""
    from fedomics.boundary.policy import Policy

    invitations = fedomics.invite(study, host, port, sites, out)
    print("Send each of these to that party alone. It holds a private key.", *invitations.values(), sep="\n  ")
    print(f"Then run: fedomics coordinate {shlex.quote(str(out))} --out results")
    if len(sites) < Policy().min_sites:
        print(
            f"note: sites refuse a run with fewer than {Policy().min_sites}, unless they lower min_sites",
            file=sys.stderr,
        )


@commands.command()
def coordinate(
    hub: Annotated[Path, typer.Argument(metavar="HUB_DIR", help="The folder that `invite` wrote.")],
    out: Annotated[Path, typer.Option(help="The folder for the shared results.")],
    listen: Annotated[
        str | None, typer.Option(metavar="[HOST:]PORT", help="Where to listen, if not as invited.")
    ] = None,
    wait_hours: Wait = 24,
    grace_minutes: Grace = 15,
) -> None:
    """Start the hub, wait for the sites and run the study.

    After a crash, the same command resumes.
    """
    patience = fedomics.Patience(3600 * wait_hours, 60 * grace_minutes)
    with _at_the_terminal() as terminal:
        result = fedomics.coordinate(hub, out, listen=listen, patience=patience, operator=terminal)
    print_result(result, out)


@commands.command()
def join(
    invitation: Annotated[Path, typer.Argument(metavar="NAME.invite", help="From the coordinator.")],
    site: SiteFolder = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the shared results and this site's own.")] = None,
    yes: Yes = False,
    wait_hours: Wait = 24,
    grace_minutes: Grace = 15,
) -> None:
    """Check this site's files, approve a study and take part in it.

    After a crash, the same command resumes.
    """
    patience = fedomics.Patience(3600 * wait_hours, 60 * grace_minutes)
    with _at_the_terminal(yes) as terminal:
        result = fedomics.join(invitation, site, out, patience=patience, operator=terminal)
    if result is None or out is None:
        print("The study is finished.")
    else:
        print_result(result, out)


@commands.command()
def identity(
    site: Annotated[Path, typer.Argument(metavar="SITE_DIR", help="Or the folder with the compensator's invitation.")],
) -> None:
    """Print this site's public identity, which the others can pin."""
    from fedomics.network.home import Home

    print(Home(site).identity().public)


@commands.command(cls=_SeveralSites)
def job(
    study: StudyFile,
    sites: SiteNames,
    out: Annotated[Path, typer.Option(metavar="JOB_DIR", help="A new folder for the job.")],
) -> None:
    """Write a study as a job, for a consortium that already runs NVIDIA FLARE."""
    from fedomics.network.job_files import write_job

    plan = write_job(study, sites, out)
    print(f"Send {plan} to each site, for `fedomics approve`. Then submit {out} to FLARE.")


@commands.command()
def approve(
    plan: Annotated[Path, typer.Argument(metavar="PLAN.json", help="From the job's folder.")],
    workspace: Annotated[Path, typer.Option(help="This FLARE client's folder, which holds startup and local.")],
    site: SiteFolder = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the shared results and this site's own.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Approve without being asked.")] = False,
) -> None:
    """Check this site's files, and let its FLARE client take part in one job."""
    from fedomics.network.job_files import approve

    with _at_the_terminal(yes) as terminal:
        approval = approve(plan, site, out, workspace, terminal)
    print(f"Approved. To withdraw, delete {approval}. The job's progress and errors will be in the .log beside it.")


@contextmanager
def _at_the_terminal(yes: bool = False) -> Iterator["Terminal"]:
    from fedomics.network.operator import Terminal

    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) == signal.SIG_DFL:  # and not ignored, as under nohup
            signal.signal(stop, lambda number, frame: sys.exit(128 + number))
    terminal = Terminal(yes)
    try:
        yield terminal
    except KeyboardInterrupt:
        terminal.tell("Interrupted. The same command starts again.")
        raise
    finally:
        terminal.clear()
