"""The command that serves the web page."""

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def ui(
    folder: Annotated[Path, typer.Option(help="Where the page keeps its studies and results.")] = Path("fedomics-ui"),
    port: Annotated[int, typer.Option(min=0, max=65535, help="On this computer only. 0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Try fedomics, coordinate a study or take part in one, in a web page."""
    from fedomics.web.server import serve

    serve(folder, port, browser)
