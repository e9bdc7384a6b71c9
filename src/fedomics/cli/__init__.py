"""The `fedomics` command. Its modules import the numerical stack late, so that `--help` does not wait for it."""

import ctypes
import gc
import io
import os
import sys
from typing import Annotated

import typer

import fedomics
from fedomics.cli import evaluate, evidence, export, local, network, predict, preparing, ui
from fedomics.version import software

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for module in (local, ui, preparing, network, predict, evaluate, evidence, export):
    app.add_typer(module.commands)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"fedomics {software()}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Pooled-quality omics statistics for hospitals that may not pool their data."""


def _tune_process() -> None:
    """Settings that a command may choose for itself, and a library may not."""
    # Our own threads fill the cores. Idle BLAS threads would spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects that never become garbage, and the collector would scan them again and again.
    gc.set_threshold(1_000_000)
    # Each round frees what the next allocates. Keep those pages, which glibc would return and fault in again.
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 28)
        libc.mallopt(_M_TOP_PAD, 1 << 26)
        libc.mallopt(_M_MMAP_THRESHOLD, 1 << 25)


def main() -> None:
    _tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except fedomics.FedomicsError as error:
        sys.exit(f"error: {error}")
    except MemoryError:
        sys.exit("error: this machine has too little memory for the study")
    finally:
        gc.freeze()
