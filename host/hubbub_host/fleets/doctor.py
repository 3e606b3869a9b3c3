"""The self-test behind `hubbub doctor`: each board's arithmetic, memory and speed, and the radio between them."""

import contextlib
import json
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from hubbub_board.selftest import Pair
from hubbub_host.base.errors import HubbubError
from hubbub_host.boards.console import SerialConsole
from hubbub_host.boards.discovery import Port
from hubbub_host.boards.firmware import IN_PART, firmware_digest, firmware_sources
from hubbub_host.boards.identity import Identity, NotABoardError, read_identity, require_signs_of_a_board
from hubbub_host.boards.kernel_checks import kernel_fault
from hubbub_host.boards.parallel import on_each
from hubbub_host.boards.repl import DEPLOYED_CONFIG, RESTART, RawRepl, with_retries
from hubbub_host.boards.wifi_memory import measure_memory
from hubbub_host.fleets.feeder import Feeder
from hubbub_host.planning.algorithms import known_algorithms
from hubbub_host.planning.load import check_scenario
from hubbub_host.planning.plan import make_plan
from hubbub_host.scenario.source import Source

HEAP_NEEDED_KB = 92  # By a deployed node that holds 80 KB, which no default algorithm passes.
CALLS = 300
SLOW_US = 20_000  # A token's default period.
_REPORT_IT = "Run `hubbub flash --erase`. If it stays so, report it with this output: results would be wrong."

_KEY = "2b7e151628aed2a6abf7158809cf4f3c"

BROADCASTS = 40
LEAST_SHARE = 0.5  # Boards on one desk should lose next to nothing.
_GAP_MS_PER_BOARD = 4
_GAP_MS = (20, 150)


class CheckResult(NamedTuple):
    check: str
    observed: str
    mend: str | None = None  # Only where the check failed.


@dataclass
class CheckedBoard:
    port: Port
    identity: Identity | None = None
    results: list[CheckResult] = field(default_factory=list)
    error: HubbubError | None = None  # What ended its checks early.

    @property
    def is_other_device(self) -> bool:
        return self.port.is_guess and isinstance(self.error, NotABoardError)

    @property
    def has_failed(self) -> bool:
        return not self.is_other_device and any(result.mend for result in self.results)


def check_boards(ports: Sequence[Port], channel: int, tx_power_dbm: float | None) -> list[CheckedBoard]:
    """This stops each board's program, and starts it again. A board that fails one stage skips the later ones."""
    checked_boards = {port: CheckedBoard(port) for port in ports}
    repls: dict[Port, RawRepl] = {}
    macs: dict[Port, str] = {}
    working = list(ports)
    self_tests()

    def run_stage(check: str, work: Callable[[Port, Event], object]) -> None:
        for port, outcome in on_each(working, work).items():
            if isinstance(outcome, HubbubError):
                checked_boards[port].results.append(CheckResult(check, outcome.cause, outcome.mend))
                checked_boards[port].error = outcome
                working.remove(port)

    def identify(port: Port, _: Event) -> None:
        console = stack.enter_context(SerialConsole(port))  # It stays open for the later stages.
        require_signs_of_a_board(console)
        repls[port] = with_retries(lambda: RawRepl(console))
        stack.callback(_restart, repls[port])
        repls[port].hold_watchdog(DEPLOYED_CONFIG)
        repls[port].clear()
        checked_boards[port].identity = identity = read_identity(repls[port])
        macs[port] = identity.mac
        _require_firmware(identity)

    def check_chip(port: Port, cancelled: Event) -> None:
        results, repl = checked_boards[port].results, repls[port]
        results.append(_check_memory(repl))
        identity = checked_boards[port].identity
        if identity and identity.firmware and identity.firmware.digest.endswith(IN_PART):
            results.append(CheckResult("kernels", "not checked: this board's log has taken the room of their files"))
            return
        results.append(_check_kernels(repl))
        for result in _check_algorithms(repl):
            results.append(result)
            if cancelled.is_set():
                return

    with contextlib.ExitStack() as stack:
        run_stage("board", identify)
        run_stage("self-test", check_chip)
        radio = RadioCheck([macs[port] for port in working], channel, tx_power_dbm)
        for step in (radio.switch_on, radio.broadcast, radio.collect):
            run_stage("radio", lambda port, _, step=step: step(macs[port], repls[port]))  # type: ignore[misc]
    for port in working:
        checked_boards[port].results.append(radio.result(macs[port]))
    return list(checked_boards.values())


def _require_firmware(board: Identity) -> None:
    if board.unfit_because:
        raise HubbubError(board.port, board.unfit_because, "Run `hubbub flash`.")
    if board.installed_digest != firmware_digest():
        raise HubbubError(board.port, "It does not have this hubbub's firmware.", "Run `hubbub flash`.")


def _restart(repl: RawRepl) -> None:
    with contextlib.suppress(HubbubError):
        repl.console.write(RESTART)


def _check_memory(repl: RawRepl) -> CheckResult:
    memory = measure_memory(repl, HEAP_NEEDED_KB)
    mend = "See what its boot.py imports, or use a chip with more RAM."
    return CheckResult("memory", str(memory), None if memory.is_enough else mend)


def _check_kernels(repl: RawRepl) -> CheckResult:
    if fault := kernel_fault(repl, firmware_sources()):
        return CheckResult("kernels", fault, _REPORT_IT)
    return CheckResult("kernels", "arithmetic, frames, AES-CMAC and AES-CCM are right")


def _check_algorithms(repl: RawRepl) -> Iterator[CheckResult]:
    for name, arguments, expected in self_tests():
        repl.clear()  # All algorithms at once would not fit.
        setup = "from hubbub_board.selftest import Pair\nfrom hubbub_board.radiotest import stopwatch"
        checksum, call_us = repl.evaluate(f"Pair(*json.loads({arguments!r}) + [stopwatch]).run({CALLS})", setup)
        if checksum != expected:
            yield CheckResult(name, "its frames differ from the emulator's", _REPORT_IT)
        else:
            mend = "Set a longer algorithm.period_ms, and see that boot.py does not lower machine.freq()."
            observed = f"same bytes as the emulator, {call_us} µs an update"
            yield CheckResult(name, observed, mend if call_us > SLOW_US else None)


@cache
def self_tests() -> list[tuple[str, str, int]]:
    """Each algorithm's name, the arguments in JSON of a Pair that runs it, and its frames' checksum when emulated."""
    found = []
    for name, keys in known_algorithms().items():
        measurements = {"weights": [1.0, -2.0, 0.5], "rows": 6} if keys.question.takes_rows else {}
        tables = {"network": {"kind": "line", "nodes": 2}, "measurements": measurements, "algorithm": {"name": name}}
        plan = make_plan(check_scenario(tables | {"duration_s": 60}, Source(Path("doctor"))))
        configs = [config | {"key": _KEY, "run": 1} for config in plan.configs]
        rows: Any = [list(Feeder(plan).rows_at_boot(node)) for node in range(2)]
        checksum, _ = Pair(configs, rows, _untimed).run(CALLS)
        found.append((name, json.dumps([configs, rows], separators=(",", ":")), checksum))
    return found


def _untimed(function: Callable[..., object], *arguments: object) -> int:
    function(*arguments)
    return 0


class RadioCheck:
    """Whether the boards hear each other. Call `switch_on` for all, then `broadcast`, `collect` and `result`."""

    def __init__(self, macs: Sequence[str], channel: int, tx_power_dbm: float | None) -> None:
        self._macs = list(macs)
        self._channel = channel
        self._tx_power_dbm = tx_power_dbm
        self._nonce = secrets.token_bytes(8)  # Another desk may be testing too.
        self._channels: dict[str, int] = {}
        self._heard: dict[str, list[list[int]]] = {}

    def switch_on(self, mac: str, repl: RawRepl) -> None:
        repl.clear()
        macs = bytes.fromhex("".join(self._macs).replace(":", ""))
        arguments = f"{macs!r},{self._channel},{self._tx_power_dbm}"
        setup = f"from hubbub_board.radiotest import RadioTest\nt=RadioTest({arguments})"
        self._channels[mac] = repl.evaluate("t.radio.channel()", setup)

    def broadcast(self, mac: str, repl: RawRepl) -> None:
        gap_ms = min(max(_GAP_MS_PER_BOARD * len(self._macs), _GAP_MS[0]), _GAP_MS[1])
        repl.run(f"t.call({self._macs.index(mac)},{self._nonce!r},{BROADCASTS},{gap_ms})")

    def collect(self, mac: str, repl: RawRepl) -> None:
        self._heard[mac] = repl.evaluate("t.heard", f"t.listen({self._nonce!r},0)\nt.radio.switch_off()")

    def result(self, mac: str) -> CheckResult:
        if self._channels[mac] != self._channel:
            mend = "See that its boot.py joins no access point, or try another --channel."
            observed = f"it stays on channel {self._channels[mac]}, but was set to {self._channel}"
            return CheckResult("radio", observed, mend)
        others = [other for other in self._heard if other != mac and self._channels[other] == self._channel]
        if not others:
            return CheckResult("radio", f"starts on channel {self._channel}; hearing needs a second working board")
        received = [self._heard[mac][self._macs.index(other)] for other in others]
        heard = [counts for counts in received if counts[0]]  # Each is broadcasts, unicasts and the sum of RSSI.
        is_heard = any(self._heard[other][self._macs.index(mac)][0] for other in others)
        if not heard:
            observed = "it hears nobody, and " + ("others hear it" if is_heard else "nobody hears it")
            mend = "Check its antenna and move it nearer. Some C3 boards need --tx-power 8.5."
            return CheckResult("radio", observed, mend)
        if not is_heard:
            mend = "Unless the others are deaf, check its antenna and power. Some C3 boards need --tx-power 8.5."
            return CheckResult("radio", "it hears others, but nobody hears it", mend)
        broadcasts, unicasts, rssi_sum = map(sum, zip(*heard, strict=True))
        share = broadcasts / (BROADCASTS * len(heard))
        observed = (
            f"channel {self._channel}: hears {len(heard)} of {len(others)} boards, {share:.0%} of their broadcasts"
            f" and {unicasts} unicasts, at {rssi_sum / (broadcasts + unicasts):.0f} dBm"
        )
        mend = "Try another --channel (1, 6 and 11 do not overlap), and keep the boards a hand apart."
        return CheckResult("radio", observed, mend if share < LEAST_SHARE or not unicasts else None)
