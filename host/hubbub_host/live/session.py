"""Serving the page: beside a run as it goes, or on a finished one."""

import math
import os
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from pathlib import Path

from hubbub_host.base.errors import InputError
from hubbub_host.fleets.runner import Runner
from hubbub_host.live import calls
from hubbub_host.live.actions import act
from hubbub_host.live.pace import PULSE_S, Pace
from hubbub_host.live.playback import Playback
from hubbub_host.live.server import Answer, PageServer, open_server
from hubbub_host.runlog.log import open_log

_BROWSER_START_S = 15.0  # The emulator waits this long for the browser that it opened, so the start is not missed.
_SERIAL_LAG_S = 0.4  # What a board's estimate may take to reach the log.
_NAP_S = 0.1
_WATCHED_WITHIN_S = 10.0
_LAST_VIEW_S = 5.0


class LiveWatcher:
    """Answers the page between pulses, on the runner's thread."""

    def __init__(
        self, server: PageServer, folder: Path, browser_opening: bool, speed: float, is_outdated: Callable[[], bool]
    ) -> None:
        """`is_outdated` ends a wait, such as a pause."""
        self._is_outdated = is_outdated
        self._server, self._folder = server, folder
        self._hold_until = time.monotonic() + _BROWSER_START_S * browser_opening
        self._viewed = -math.inf
        self.pace = Pace()
        self.pace.speed = speed
        self._playback: Playback | None = None

    def __call__(self, runner: Runner) -> None:
        self._runner, pace = runner, self.pace
        emulated = runner.fleet.platform == "sim"
        if self._playback is None:
            self._playback = Playback(runner.log)
            self._server.resume()
            while emulated and self._viewed < 0 and time.monotonic() < self._hold_until and not runner.ended:
                self._server.serve(self._answer, _NAP_S)
            pace.restart(runner.time_s)
        if not emulated:  # Boards keep their own time.
            runner.pulse_ms = 1000 * PULSE_S
            self._server.serve(self._answer)
            return
        pace.arrive(runner.time_s)
        self._server.serve(self._answer)
        while not runner.ended and (wait_s := _NAP_S if pace.paused else pace.wait_s(runner.time_s)) > 0:
            self._server.serve(self._answer, min(wait_s, _NAP_S))
            runner.ended |= self._is_outdated()
        runner.pulse_ms = pace.leave()

    def serve_last_view(self, may_restart: bool) -> None:
        """Give a page that is watching its last picture. It is done when it has asked for the history as well."""
        if self._playback is None or time.monotonic() - self._viewed > _WATCHED_WITHIN_S:
            return
        playback, asked = self._playback, list[str]()

        def answer(call: calls.Call) -> Answer:
            asked.append(call.do)
            return playback.answer(call) | {"folder": str(self._folder), "may_restart": may_restart}

        with open_log(self._folder) as log:
            playback.finish(log)
            deadline = time.monotonic() + _LAST_VIEW_S
            while time.monotonic() < deadline and asked[-2:] != ["view", "history"]:
                self._server.serve(answer, _NAP_S)
        time.sleep(_NAP_S)  # For the last answer to leave.

    def _answer(self, call: calls.Call) -> Answer:
        playback, runner, pace = self._playback, self._runner, self.pace
        assert playback is not None
        emulated = runner.fleet.platform == "sim"
        playback.catch_up(runner.time_s, 0.0 if emulated else _SERIAL_LAG_S)
        if isinstance(call, calls.Query):
            self._viewed = time.monotonic() if isinstance(call, calls.ViewQuery) else self._viewed
            paced = {"paused": pace.paused, "speed": pace.speed, "reached": pace.reached_speed()}
            return playback.answer(call) | {"live": True, "pace": paced if emulated else None}
        if runner.time_s >= runner.plan.problem.duration_s:
            raise InputError(call.do, "the run is at its end.", "Raise duration_s for a longer one.")
        if isinstance(call, calls.Action):
            act(runner, playback, call)
        elif not emulated:
            raise InputError(call.do, "boards run in real time.", "Use --on sim to pause or change speed.")
        elif isinstance(call, calls.Speed):
            pace.speed = call.speed
            pace.restart(runner.time_s)
            runner.log.events.log(runner.time_s, None, "speed", speed=call.speed)
        else:
            pace.paused = call.do == "pause"
            pace.restart(runner.time_s)
            runner.log.events.log(runner.time_s, None, call.do)
        runner.log.commit_unless_read()  # A paused run has no pulse to do it.
        return {}


def announce(server: PageServer) -> bool:
    """Print the page's address. Return whether a browser is opening it."""
    print(f"Live view: {server.address}", flush=True)
    return _open_browser(server.address)


def play_back(folder: Path, port: int = 0) -> None:
    """Serve a finished run until interrupted."""
    with open_log(folder) as log, open_server(port) as server:
        playback = Playback(log)
        playback.finish(log)
        print(f"Playback: {server.address}")
        print("Ctrl-C ends it.", flush=True)
        _open_browser(server.address)
        while True:
            server.serve(playback.answer, _NAP_S)


def _open_browser(address: str) -> bool:
    """Only for a person at a terminal with a desktop: without one, a text browser would take the terminal over."""
    desktop = sys.platform in ("win32", "darwin") or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys()
    if not (desktop and sys.stdout.isatty()):
        return False
    threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()  # Some return only when closed.
    return True
