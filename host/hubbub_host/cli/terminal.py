"""What the commands share in the terminal: the console, summaries, progress bars and the default folder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, TextColumn

from hubbub_host.base.files import unused

if TYPE_CHECKING:  # `hubbub --help` loads this module, and should not wait for pyserial.
    from hubbub_host.boards.discovery import Port

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def fresh_folder(name: str) -> Path:
    return unused(Path("runs", f"{name}-{datetime.now():%Y%m%d-%H%M%S}"))


def print_summary(headline: str, *details: str, is_bad: bool = False) -> None:
    console.print(headline, style="bold red" if is_bad else "bold")
    for line in details:
        console.print("  " + line)


def progress_bars(*columns: str | ProgressColumn, refresh_per_second: float = 10) -> Progress:
    """On standard error, only if that is a terminal, and removed when they are done."""
    stderr = Console(stderr=True)
    return Progress(
        *columns, console=stderr, transient=True, disable=not stderr.is_terminal, refresh_per_second=refresh_per_second
    )


@contextmanager
def port_bars(ports: Sequence["Port"], at_once: bool = True) -> Iterator[Callable[["Port", str, float], None]]:
    """A bar for each port. Without `at_once` they wait for the first update, so as not to draw over a question."""
    name, stage = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[stage]}"))
    bars = progress_bars(name, BarColumn(), stage)
    tasks = {port.name: bars.add_task(port.name, total=1, stage="waiting") for port in ports}

    def update(port: "Port", stage: str, share: float) -> None:
        bars.update(tasks[port.name], stage=stage, completed=share)
        bars.start()

    if at_once:
        bars.start()
    try:
        yield update
    finally:
        bars.stop()
