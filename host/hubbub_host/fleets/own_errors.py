"""An exception or an interrupt in a user's algorithm, reported with the user's own line, the node and the time."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from traceback import walk_tb

from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.fleets.emulated import EmulatedFleet
from hubbub_host.fleets.fleet import Fleet
from hubbub_host.fleets.rounds.fleet import RoundsFleet
from hubbub_host.planning.own.file import OwnFile, describe
from hubbub_host.planning.plan import Plan
from hubbub_host.questions.own.recording import record_answers
from hubbub_host.runlog.log import RunLog
from hubbub_node.core.algorithm import BaseAlgorithm
from hubbub_node.core.inbox import Inbox
from hubbub_node.core.node import Node
from hubbub_node.user import Algorithm, Misuse
from hubbub_sim.emulator import Emulator

_BOARD_FRAME = re.compile(r'File "/?hubbub_user\.py", line (\d+)(?:, in (\S+))?')


def file_of(plan: Plan) -> OwnFile | None:
    if own := plan.setup.meta.get("own"):
        return OwnFile(Path(own["path"]), own["source"])
    source = plan.setup.module_source
    return None if source is None else OwnFile(Path(plan.scenario.algorithm.name), source)


@contextmanager
def explaining_own_errors(plan: Plan, fleet: Fleet, log: RunLog) -> Iterator[None]:
    """Around a run: explains the user's exceptions in the emulator, and completes the log with the user's targets."""
    file = file_of(plan)
    try:
        with locating_interrupts(plan):
            yield
    except (Exception, SystemExit) as error:
        if file is None:
            raise
        with suppress(InputError):  # The first fault is the one to report.
            record_answers(log)
        frames, node = file.frames_of(error), _node_at_work(error)
        if isinstance(error, HubbubError) or node is None or not (frames or isinstance(error, Misuse)):
            raise
        time_s = _time_s(fleet) or 0.0
        fault = file.fault(frames, _circumstance(plan, node, time_s), describe(error))
        log.events.log(time_s, node, "exception", text=f"{fault.place}: {fault.cause}")
        raise fault from None
    if file is not None:
        record_answers(log)


@contextmanager
def locating_interrupts(plan: Plan) -> Iterator[None]:
    """Around any emulation of a plan: says where in the user's code Ctrl-C came, if it did."""
    try:
        yield
    except KeyboardInterrupt as error:
        file, node = file_of(plan), _node_at_work(error)
        if file is None or node is None or not (frames := file.frames_of(error)):
            raise
        holders = (value for frame, _ in walk_tb(error.__traceback__) for value in frame.f_locals.values())
        time_s = next((found for found in map(_time_s, holders) if found is not None), 0.0)
        raise file.interruption(frames, _circumstance(plan, node, time_s)) from None


def fault_on_board(plan: Plan, node: int, time_s: float, traceback: str) -> InputError | None:
    """None unless the user's algorithm is what crashed."""
    file, exception = file_of(plan), traceback.rstrip().rpartition("\n")[2]
    frames = [(int(line), function or "<module>") for line, function in _BOARD_FRAME.findall(traceback)]
    if file is None or not (frames or exception.startswith(f"{Misuse.__name__}:")):
        return None
    fault = file.fault(frames, _circumstance(plan, node, time_s), exception)
    if exception.startswith("MemoryError"):
        return InputError(fault.place, fault.cause, "A board has some tens of kilobytes: keep less, or use --on sim.")
    return fault


def _time_s(holder: object) -> float | None:
    """The emulated time, if this object has it."""
    if isinstance(holder, RoundsFleet):
        return holder.time_s
    emulator = holder.emulator if isinstance(holder, EmulatedFleet) else holder
    return emulator.events.now_us / 1e6 if isinstance(emulator, Emulator) else None


def _circumstance(plan: Plan, node: int, time_s: float) -> str:
    number = math.ceil(round(1000 * time_s / plan.scenario.algorithm.period_ms, 9))
    in_round = f", in round {number:,}" * bool(plan.scenario.keys.network.is_in_rounds and number)
    return f"on node {plan.problem.names[node]} at {time_s:.3f} s{in_round}"


def _node_at_work(error: BaseException) -> int | None:
    """From the stack, so that the calls that do not fail cost nothing."""
    for frame, _ in walk_tb(error.__traceback__):
        holder = frame.f_locals.get("self")
        holder = getattr(holder, "_bridge", None) if isinstance(holder, Algorithm) else holder
        node = holder.node if isinstance(holder, BaseAlgorithm | Inbox) else holder
        if isinstance(node, Node):
            return node.id
    return None
