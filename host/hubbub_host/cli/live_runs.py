"""`hubbub run --live`: a run on a page, and another on the same page whenever the user saves their code."""

import sys
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path

from hubbub_host.base.errors import HubbubError
from hubbub_host.base.files import writing_in
from hubbub_host.cli.running import print_results, run_watched
from hubbub_host.cli.terminal import console
from hubbub_host.fleets.fleet import OpenFleet
from hubbub_host.fleets.runner import Runner
from hubbub_host.live.saves import Saves, code_files
from hubbub_host.live.server import PageServer
from hubbub_host.live.session import LiveWatcher, announce
from hubbub_host.live.stuck import ending_endless_calls
from hubbub_host.planning.own.file import InterruptError
from hubbub_host.planning.plan import Plan
from hubbub_host.runlog.log import LOG_NAME, RUN_FILES

EARLIER = "earlier"  # The folder, within the run's, of those that a save replaced.
_LOOK_EVERY_S = 0.03


class LiveRuns:
    """The latest run is always in `folder`. `prepare` loads and checks the scenario afresh."""

    def __init__(
        self, server: PageServer, scenario: Path, prepare: Callable[[], Plan], folder: Path, report: bool
    ) -> None:
        self._server, self._scenario, self._prepare = server, scenario, prepare
        self._folder, self._report = folder, report
        self._saves = Saves([])
        self._saved: Path | None = None
        self._watcher: LiveWatcher | None = None
        self._is_announced = self._has_restarted = self._is_interrupted = False

    def serve(self, open_fleet: OpenFleet) -> int:
        """Return the exit status of the last run."""
        while True:
            code = code_files(self._scenario) or self._saves.files[:-1]
            self._saves, self._saved = Saves([*code, self._scenario] if code else []), None
            try:
                with ending_endless_calls(code):
                    status, notice = self._run(open_fleet)
            except HubbubError as error:
                if isinstance(error, InterruptError) or self._is_interrupted or not self._is_attended():
                    raise
                print(f"hubbub: {error}", file=sys.stderr, flush=True)
                status, notice = error.exit_status, str(error)
            if not self._saved and (self._is_interrupted or not self._is_attended() or not self._await_save(notice)):
                return status
            assert self._saved
            self._has_restarted = True
            self._server.hold(f"{self._saved.name} was saved. Starting again…")
            print(f"{self._saved} was saved, so the run starts again.", flush=True)

    def _run(self, open_fleet: OpenFleet) -> tuple[int, str]:
        """Return the exit status, and what the page should say afterwards."""
        plan = self._prepare()
        browser_opening = self._announce()
        if not self._has_restarted:
            restarts = f" Saving {self._names()} starts it again." * bool(self._saves.files)
            print(f"The run lasts {plan.problem.duration_s:g} s. Ctrl-C ends it early.{restarts}", flush=True)
        speed = self._watcher.pace.speed if self._watcher else 1.0
        self._watcher = watcher = LiveWatcher(self._server, self._folder, browser_opening, speed, self._is_saved)
        earlier = self._set_aside()
        try:
            finished = run_watched(plan, self._folder, open_fleet, self._watch, self._note_interrupt)
        finally:
            if earlier and not (self._folder / LOG_NAME).exists():
                _move_run(earlier, self._folder)
                earlier.rmdir()
        if self._saved and not self._is_interrupted:
            return 1, ""
        self._saved = None
        watcher.serve_last_view(bool(self._saves.files) and not self._is_interrupted)
        print_results(plan, self._folder, self._report, finished)
        return int(not finished), f"The run has ended. To play it back:\nhubbub play {self._folder}"

    def _watch(self, runner: Runner) -> bool:
        assert self._watcher
        self._watcher(runner)
        return self._is_saved()

    def _note_interrupt(self) -> None:
        self._is_interrupted = True

    def _is_saved(self) -> bool:
        self._saved = self._saved or self._saves.saved()
        return self._saved is not None

    def _is_attended(self) -> bool:
        """Whether someone is there to save a file. A script that only runs the command gets its exit status."""
        return bool(self._saves.files) and (self._has_restarted or self._server.is_watched or sys.stdout.isatty())

    def _announce(self) -> bool:
        is_first, self._is_announced = not self._is_announced, True
        return is_first and announce(self._server)

    def _await_save(self, notice: str) -> bool:
        """Return False on Ctrl-C."""
        try:
            self._server.hold(f"{notice}\n\nSave {self._names()} to run again.")
            self._announce()
            console.print(f"Save {self._names()} to run again, or press Ctrl-C to end.")
            while not self._is_saved():
                time.sleep(_LOOK_EVERY_S)
        except KeyboardInterrupt:
            return False
        return True

    def _names(self) -> str:
        return " or ".join(path.name for path in self._saves.files)

    def _set_aside(self) -> Path | None:
        """Move the last run, if there is one, and return where to."""
        if not self._has_restarted or not (self._folder / LOG_NAME).exists():
            return None
        place = next(path for number in count(1) if not (path := self._folder / EARLIER / str(number)).exists())
        _move_run(self._folder, place)
        return place


def _move_run(folder: Path, to: Path) -> None:
    with writing_in(to):
        for name in RUN_FILES:
            if (folder / name).exists():
                (folder / name).rename(to / name)
