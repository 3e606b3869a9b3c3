"""A progress bar for each port, where a person is watching."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from hubbub_host.boards.discovery import Port


@contextmanager
def port_bars(ports: Sequence[Port]) -> Iterator[Callable[[Port, str, float], None]]:
    console = Console(stderr=True)
    stage = TextColumn("{task.fields[stage]}", markup=False)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), stage
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        tasks = {port.name: bars.add_task(port.name, total=1, stage="knocking") for port in ports}
        yield lambda port, stage, share: bars.update(tasks[port.name], stage=stage, completed=share)
