"""The `hubbub` command."""

import atexit
import errno
import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from hubbub_host.base.errors import HubbubError, InputError, WriteError
from hubbub_host.base.files import MAKE_ROOM, NO_ROOM, NOT_ALLOWED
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


@contextmanager
def _explaining_the_disk() -> Iterator[None]:
    """For the files that are no output of their own: locks, temporary files and standard output."""
    try:
        try:
            yield
        finally:
            _flush_output()
    except OSError as error:
        if error.errno in NO_ROOM or "No usable temporary directory" in str(error):
            raise WriteError(error.filename or "output", f"cannot write: {error.strerror}.", MAKE_ROOM) from None
        if error.errno in (*NOT_ALLOWED, errno.EIO) and error.filename:
            mend = "Check its disk, and the permissions of it and its folder."
            raise InputError(error.filename, f"cannot use it: {error.strerror}.", mend) from None
        raise


def _flush_output() -> None:
    try:
        print(end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Else Python tries again as it exits, and prints the exception.
        if not isinstance(error, BrokenPipeError):
            raise


def main() -> None:
    # Else each of OpenBLAS's threads spins for a tenth of a second after its start, and after each product.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # It would search every installed package for them.
    gc.set_threshold(500_000)  # Importing numpy, pandas and matplotlib makes many objects and no garbage.
    atexit.register(gc.freeze)  # Skip the collection at exit, too.
    try:
        with _explaining_the_disk():
            app()
    except HubbubError as error:
        print(f"hubbub: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
