"""Nodes' outputs in the emulator, and a trial of the user's file before any run."""

from collections.abc import Iterator
from traceback import walk_tb
from typing import Any

from hubbub_host.fleets.emulated_pins import run_board_file
from hubbub_host.planning.board_files import FUNCTION, BoardFile
from hubbub_host.planning.own.file import describe
from hubbub_host.planning.plan import Plan
from hubbub_node.maths.fixed import COUNTER_MASK
from hubbub_node.outputs.control import Outputs
from hubbub_sim.emulator import Emulator
from hubbub_sim.events import Event, nothing
from hubbub_sim.station import Station

_AFTER_SWITCH_US = 1000  # A node's start may be this much later than its boot, and its clock must not run back.


def attach_outputs(plan: Plan, emulator: Emulator) -> None:
    """A replay has only the log, which never gives code to run. Its outputs would not change it."""
    for station, config in zip(emulator.stations, plan.configs, strict=False):
        if "outputs" in config and (plan.outputs_file or not config["outputs"]["module"]):
            station.on_switch = _Watcher(station, plan.outputs_file).on_switch


def trial_warnings(plan: Plan, is_emulated: bool) -> Iterator[str]:
    """Load the file and tell it that there is no estimate, as each boot does. Only a board can run any file."""
    if (file := plan.outputs_file) is None:
        return
    try:
        function = run_board_file(file, lambda: 0)[FUNCTION]
    except (Exception, SystemExit) as error:
        cause = f"loading it with stand-ins for a board's devices raised {describe(error)}."
        mend = "Mend that line. If it needs a real device, move the outputs into a file without it, or use boards."
        if is_emulated or isinstance(error, NameError):
            raise file.error(_line_in(file, error), cause, mend) from None
        return
    try:
        function(None)
    except (Exception, SystemExit) as error:
        yield (
            f"Warning: {file.path}, line {_line_in(file, error)}: {FUNCTION}(None) raises {describe(error)}. Without a "
            "fresh estimate the pins will go back to their first levels. Test for None."
        )


def _line_in(file: BoardFile, error: BaseException) -> int:
    lines = [line for frame, line in walk_tb(error.__traceback__) if frame.f_code.co_filename == str(file.path)]
    return lines[-1] if lines else 0


class _EmulatedOutputs(Outputs):
    def __init__(self, station: Station, file: BoardFile | None) -> None:
        node: Any = station.node
        super().__init__(getattr(node, "node", node))
        self._file: Any = file
        self._events, self._booted_us = station.events, station.events.now_us

    def up_ms(self) -> int:
        return round((self._events.now_us - self._booted_us) / 1000)

    def load_file(self) -> dict[str, Any]:
        return run_board_file(self._file, self.up_ms)

    def line_of(self, error: BaseException) -> int:
        return _line_in(self._file, error)


class _Watcher:
    """As a board's driver: it looks at intervals while the radio is on, and once more before the chip sleeps."""

    def __init__(self, station: Station, file: BoardFile | None) -> None:
        self._station, self._file = station, file
        self._outputs: _EmulatedOutputs | None = None
        self._next: Event = [0.0, 0, nothing]

    def on_switch(self, is_stopping: bool) -> None:
        """The radio may be switched in the middle of a call of the node, so the look comes after that."""
        self._next[2] = nothing
        if not is_stopping:
            self._next = self._station.events.at(self._station.events.now_us + _AFTER_SWITCH_US, self._look)
        elif self._outputs:
            self._outputs.stop()
            self._outputs = None

    def _look(self) -> None:
        station = self._station
        self._outputs = outputs = self._outputs or _EmulatedOutputs(station, self._file)
        outputs.look(outputs.up_ms() & COUNTER_MASK)
        if station.listens:
            self._next = station.events.at(station.events.now_us + 1000 * outputs.settings["every_ms"], self._look)
