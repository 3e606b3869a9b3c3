"""The `hubbub` command."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from hubbub_host.base.errors import HubbubError
from hubbub_host.cli import boards, experiments, field, results, sweeps

PANELS: dict[str, list[Callable[..., None]]] = {
    "Experiments": [experiments.demo, experiments.run, sweeps.sweep, experiments.paper, experiments.replay],
    "Results": [results.report, results.why, results.compare, results.export, results.figure, results.play],
    "Boards": [boards.boards, boards.flash, boards.doctor, boards.virtual],
    "In the field": [field.survey, field.deploy, field.gateway, field.collect, field.deployments],
}

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("hubbub", version("hubbub"))
        raise typer.Exit


@app.callback()
def hubbub(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Distributed estimation on ESP32 sensor boards, and in an emulator that runs the same node code."""


def main() -> None:
    # Else each of OpenBLAS's threads spins for a tenth of a second after its start, and after each product.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # It would search every installed package for them.
    gc.set_threshold(500_000)  # Importing numpy, pandas and matplotlib makes many objects and no garbage.
    atexit.register(gc.freeze)  # Skip the collection at exit, too.
    try:
        app()
    except HubbubError as error:
        print(f"hubbub: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
