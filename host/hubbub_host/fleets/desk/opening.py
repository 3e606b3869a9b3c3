"""Finding or starting the boards, assigning them to the nodes and checking them, before a run writes any file."""

import glob
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress

from filelock import FileLock
from platformdirs import user_cache_path

from hubbub_board.protocol import BODY_MAX
from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.boards.discovery import Port, candidate_ports, find_ports
from hubbub_host.boards.firmware import firmware_sources, short_hash
from hubbub_host.boards.flash import ensure_firmware
from hubbub_host.boards.installed import as_installed
from hubbub_host.fleets.desk.connecting import ConnectedBoard, PortSearch, connect_all, greet_again
from hubbub_host.fleets.desk.connection import Connection
from hubbub_host.fleets.desk.fleet import BoardFleet
from hubbub_host.fleets.desk.sensors import virtual_volts
from hubbub_host.fleets.desk.setup import named_macs
from hubbub_host.fleets.own_checks import check_for_boards
from hubbub_host.planning.plan import Plan
from hubbub_host.planning.sensing import without_stand_ins
from hubbub_host.virtual.boards import BOARDS_MAX, VirtualBoards
from hubbub_host.virtual.conditions import STAND_INS_KB
from hubbub_host.virtual.interpreters import board_interpreter

_NUMBERS_MAX = (BODY_MAX - 1) // 4  # Of 32 bits, in one message or record.
IMAGES_KEPT = 4


@contextmanager
def open_boards(plan: Plan, ports: Sequence[str] = ()) -> Iterator[BoardFleet]:
    """Without `ports`, it finds the boards itself."""
    with closing(Desk(False, ports)) as desk, desk.open(plan) as fleet:
        yield fleet


@contextmanager
def open_virtual(plan: Plan) -> Iterator[BoardFleet]:
    with closing(Desk(True)) as desk, desk.open(plan) as fleet:
        yield fleet


class Desk:
    """The boards of one run after another. Their ports stay open in between, since opening one can reset its board."""

    def __init__(self, is_virtual: bool, ports: Sequence[str] = ()) -> None:
        self._is_virtual, self._names = is_virtual, ports
        self._list_ports: Callable[[], Collection[Port]] = candidate_ports  # Where an unplugged board may return.
        self._connections: list[Connection] = []
        self._virtual = ExitStack()
        self._virtual_kind = 0, 0  # How many virtual boards there are, and their heap.

    @contextmanager
    def open(self, plan: Plan) -> Iterator[BoardFleet]:
        _check(plan)
        if self._is_virtual:
            self._start_virtual(plan)
        if plan.scenario.keys.sensor:
            plan = without_stand_ins(plan)
        boards = self._connect(plan, {} if self._is_virtual else named_macs(plan))
        with closing(PortSearch(self._list_ports, [board.connection.port for board in boards])) as search:
            fleet = BoardFleet(plan, boards, search, "virtual" if self._is_virtual else "boards")
            try:
                with closing(fleet):
                    fleet.check()
                    yield fleet
            finally:
                self._connections = [board.connection for board in fleet.boards if board.connection]

    def close(self) -> None:
        self._disconnect()
        self._virtual.close()
        self._virtual_kind = 0, 0

    def _disconnect(self) -> None:
        while self._connections:
            self._connections.pop().close()

    def _start_virtual(self, plan: Plan) -> None:
        count, heap_kb = len(plan.configs), plan.scenario.keys.boards.heap_kb + STAND_INS_KB
        if count > BOARDS_MAX:
            cause = f"{count} nodes are more than the {BOARDS_MAX} virtual boards that can be started."
            raise plan.scenario.source.error("network", cause, "Use fewer nodes, or the emulator: --on sim.")
        if (count, heap_kb) != self._virtual_kind:
            self.close()
            boards = self._virtual.enter_context(VirtualBoards(count, flash_image=flashed_image(), heap_kb=heap_kb))
            self._virtual_kind, self._names, pattern = (count, heap_kb), boards.ports, boards.port_pattern
            self._list_ports, self._boards = lambda: list(map(Port, glob.glob(pattern))), boards
        for node, adc_uv in enumerate(virtual_volts(plan)):
            self._boards[node].set(adc_uv=adc_uv)

    def _connect(self, plan: Plan, macs: dict[int, str]) -> list[ConnectedBoard]:
        """In the order of the nodes."""
        connected, failures = greet_again(self._connections), list[HubbubError]()
        with ExitStack() as stack:
            if len(connected) != len(plan.configs) or {*macs.values()} - {board.about.mac for board in connected}:
                self._disconnect()
                connected, failures = connect_all(find_ports(self._names), stack)
            if failures and self._names:
                raise failures[0]
            found = {board.about.mac: board for board in connected}
            boards = [found.pop(mac) for mac in _assign(plan, macs, found, failures)]
            stack.pop_all()
        for unused in {*self._connections, *(board.connection for board in connected)} - {b.connection for b in boards}:
            unused.close()
        self._connections = [board.connection for board in boards]
        return boards


def _check(plan: Plan) -> None:
    check_for_boards(plan)
    named_macs(plan)  # Refuses an unknown name.
    if (numbers := max(plan.samples.shape[1], plan.setup.estimate_words)) > _NUMBERS_MAX:
        cause = f"a row or an estimate has {numbers} numbers, but a board's line carries {_NUMBERS_MAX}."
        raise plan.scenario.source.error("measurements", cause, "Use fewer regressors, or the emulator: --on sim.")


def _assign(plan: Plan, given: dict[int, str], found: Collection[str], failures: list[HubbubError]) -> list[str]:
    """Each node's MAC. Ports play no part, so the same boards get the same nodes however they are plugged in."""
    names = plan.problem.names
    reasons = "".join(f"\n  {failure.place}: {failure.cause} {failure.mend}" for failure in failures)
    for node, mac in given.items():
        if mac not in found:
            cause = f"node {names[node]} is board {mac}, but the boards that answer are: {', '.join(found) or 'none'}."
            raise plan.scenario.source.error("boards.macs", cause + reasons, "Plug it in, or name another board.")
    if len(found) < len(names):
        cause = f"it has {len(names)} nodes, but the number of boards that answer is {len(found)}.{reasons}"
        kind = HubbubError if failures else InputError
        raise kind(plan.scenario.source.path, cause, "Plug in more boards, use fewer nodes, or try --on virtual.")
    spare = iter(sorted(set(found) - set(given.values())))
    return [given.get(node) or next(spare) for node in range(len(names))]


def flashed_image() -> bytes:
    """The flash of a virtual board with the firmware. It is cached, since installing takes ten seconds."""
    interpreter = board_interpreter()
    name = short_hash(f"{as_installed(firmware_sources())} {interpreter} {interpreter.stat().st_mtime_ns}".encode())
    path = user_cache_path("hubbub") / "flashed" / f"{name}.image"
    with ExitStack() as stack:
        with suppress(OSError):  # Programs that start together wait for one of them to install it.
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        with suppress(OSError, zlib.error):  # zlib's checksum also refuses a file that is half written.
            return zlib.decompress(path.read_bytes())
        with VirtualBoards(1) as boards:
            ensure_firmware(boards.ports)
            image = boards[0].flash_image()
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(zlib.compress(image))
            for old in sorted(path.parent.glob("*.image"), key=lambda each: each.stat().st_mtime)[:-IMAGES_KEPT]:
                old.unlink()
                old.with_suffix(".lock").unlink(missing_ok=True)
    return image
