"""Running a plan in a terminal, with a progress bar and Ctrl-C, and printing its results."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rich.progress import BarColumn, TextColumn, TimeRemainingColumn

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.verdict import verdict, warnings
from hubbub_host.cli.terminal import console, print_summary, progress_bars
from hubbub_host.fleets.fleet import OpenFleet
from hubbub_host.fleets.memory import memory_note
from hubbub_host.fleets.runner import Runner, Watcher, run_plan
from hubbub_host.planning.own.file import InterruptError
from hubbub_host.planning.plan import Plan
from hubbub_host.report.results import write_new_results
from hubbub_host.runlog.log import REPORT_NAME


def run_watched(
    plan: Plan,
    folder: Path,
    open_fleet: OpenFleet,
    watcher: Watcher | None = None,
    on_ctrl_c: Callable[[], None] | None = None,
) -> bool:
    """Return whether the run reached its end. Ctrl-C ends it early, with a complete log; a second one gives up."""
    watched: list[Runner] = []

    def on_interrupt(*_: object) -> None:
        watched[0].ended = True
        if on_ctrl_c:
            on_ctrl_c()
        signal.signal(signal.SIGINT, usual_handler)
        with suppress(OSError):  # Unbuffered, since the signal may have come in the middle of a print.
            os.write(2, b"\nStopping the run. Press Ctrl-C again to give up.\n")

    def watch(runner: Runner) -> bool | None:
        if not watched:  # Before the first call, the fleet may ask the user questions, and nothing is logged.
            watched.append(runner)
            signal.signal(signal.SIGINT, on_interrupt)
            progress.start()
        progress.update(task, completed=runner.time_s)
        return watcher(runner) if watcher else None

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.completed:.0f} of {task.total:.0f} s"),
        TimeRemainingColumn(),
    )
    progress = progress_bars(*columns, refresh_per_second=5)
    task = progress.add_task(
        f"{plan.scenario.algorithm.name}, {len(plan.configs)} nodes", total=plan.problem.duration_s
    )
    usual_handler = signal.getsignal(signal.SIGINT)
    try:
        run_plan(plan, folder, open_fleet, watch)
    except KeyboardInterrupt:
        mend = "`hubbub report` reads what it had logged." if watched else "It had not begun."
        raise InterruptError(folder, "the run was given up.", mend) from None
    finally:
        progress.stop()
        signal.signal(signal.SIGINT, usual_handler)
    return watched[0].time_s >= plan.problem.duration_s


def print_results(plan: Plan, folder: Path, report: bool, finished: bool) -> None:
    """Write the files that derive from the run's log, and say how it went."""
    outcome = write_new_results(folder, report)
    if finished and outcome.meta.is_emulated and plan.setup.module_source is not None and (note := memory_note(plan)):
        console.print(note)
    print_verdict(outcome)
    print_results_path(folder, report)


def print_verdict(outcome: Outcome) -> None:
    print_summary(*verdict(outcome), *warnings(outcome), is_bad=bool(outcome.diverged))


def print_results_path(folder: Path, report: bool = True) -> None:
    console.print(f"Report: {folder / REPORT_NAME}" if report else f"Results: {folder}")
