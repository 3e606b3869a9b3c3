"""Loading the attached boards with a scenario's nodes."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import partial
from threading import Event
from typing import NamedTuple

from hubbub_host.base.errors import HubbubError
from hubbub_host.base.wording import printable
from hubbub_host.boards.chips import CHIPS
from hubbub_host.boards.compile import firmware_files
from hubbub_host.boards.console import SerialConsole
from hubbub_host.boards.discovery import Port
from hubbub_host.boards.firmware import IN_PART, firmware_digest
from hubbub_host.boards.flash import Flashed, flash_boards
from hubbub_host.boards.identity import HASH, Identity, probe
from hubbub_host.boards.install import remove_desk_modules, verify
from hubbub_host.boards.parallel import on_each
from hubbub_host.boards.wifi_memory import measure_memory
from hubbub_host.field.fetching import Progress, deployment_of, fetch_log, note_visit
from hubbub_host.field.package import Package
from hubbub_host.field.program import PROGRAM
from hubbub_host.field.roster import BOOTS_PER_BOARD, Board, Deployment, all_deployments
from hubbub_host.field.stopped_board import CONFIG, FOLDER, StoppedBoard, open_stopped, stop_board
from hubbub_host.field.under_way import other_protocol
from hubbub_host.fleets.desk.setup import USER_MODULE, config_json, named_macs, users_files
from hubbub_host.planning.board_files import OUTPUTS_MODULE
from hubbub_host.planning.sensing import check_adc_pins, check_sensor_code

_TRIAL_FOLDER = "/hubbub_board"  # A deployed node imports nothing from there by its bare name.
_SPARE_BLOCKS = 12  # littlefs copies a block before it changes it.
# The sensor's code gets a copy of `machine` that notes each ADC's pin. As MicroPython cannot make a new module, the
# copy is made in hubbub_board.sensors.
_TRY_SENSOR = """
import json,machine,sys
import hubbub_board.sensors as s
pins=[]
class A(machine.ADC):
 def __new__(c,pin,*a,**k):pins.append(str(pin));return machine.ADC(pin,*a,**k)
for n in dir(machine):
 if n[0]!='_':setattr(s,n,getattr(machine,n))
s.ADC=A;sys.modules['machine']=s
from hubbub_node.field.sampler import Sampler
c=json.load(open('{config}'))['source'];m=Sampler(c,s.reader({pin}))
if c['battery']:m.read_battery=s.reader(c['battery'][0])
r=[bool(m.sample()),m.failure.decode(),m.names,[v if v==v else None for v in m.values]]
sys.modules['machine']=machine
"""


_TRY_OUTPUTS = """
import machine,sys
sys.path.insert(0,'{folder}');r=None
try:
 for p in {lights}:machine.Pin(p,machine.Pin.OUT)
 if {module!r}:__import__({module!r})
except OSError:pass
except Exception as e:r='%s: %s'%(type(e).__name__,e)
"""


class SpareError(HubbubError):
    """Every node has a board already, so this one is not needed."""


class Inspection(NamedTuple):
    mac: str
    is_current: bool  # It has this hubbub's firmware.
    is_loaded: bool  # It runs as a node of this deployment already.
    has_crashed: bool = False
    note: str = ""  # On its new settings, if it was given any.


class Loaded(NamedTuple):
    board: Board
    note: str


def load_boards(
    package: Package, deployment: Deployment, ports: Sequence[Port], node: int | None, renew: bool, progress: Progress
) -> dict[Port, Loaded | HubbubError]:
    """With `node`, the one board becomes that node. With `renew`, boards of earlier deployments are taken over."""
    known = {found.roster.id: found for found in all_deployments()} | {deployment.roster.id: deployment}
    refusal = other_protocol(deployment, package)
    outcomes: dict[Port, Loaded | HubbubError] = {}
    numbers: dict[Port, int] = {}  # Of the boards to load: their places in the roster.
    outdated = []
    inspect = partial(_inspect, package, deployment, known, node, renew, refusal, progress)
    for port, board in on_each(ports, inspect).items():
        if isinstance(board, HubbubError):
            outcomes[port] = board
        elif board.is_loaded:
            held = next(entry for entry in reversed(deployment.roster.boards) if entry.mac == board.mac)
            crashes = ", but has crashed: `hubbub collect` shows why" * board.has_crashed
            outcomes[port] = Loaded(held, (board.note or "was loaded already") + crashes)
        else:
            try:
                chosen = _choose_node(package, deployment, port, board.mac, numbers.values()) if node is None else node
            except SpareError as error:
                outcomes[port] = error
                continue
            if refusal:
                outcomes[port] = HubbubError(port, *refusal)
            else:
                numbers[port] = _enrol(deployment, port, board.mac, chosen)
                outdated += [] if board.is_current else [port]
    flashed = flash_boards([port.confirmed() for port in outdated], progress=progress).values()
    outcomes |= {port: error for port, error in zip(outdated, flashed, strict=True) if isinstance(error, HubbubError)}
    # Native USB may have come back from flashing under another name.
    moved = {port: done.board.port for port, done in zip(outdated, flashed, strict=True) if isinstance(done, Flashed)}

    def load(port: Port, cancelled: Event) -> Loaded:
        with open_stopped(moved.get(port, port).confirmed(), cancelled) as stopped:
            return _load(package, deployment, stopped, numbers[port], progress)

    outcomes |= on_each([port for port in numbers if port not in outcomes], load)
    return {port: outcomes[port] for port in ports}


def _inspect(
    package: Package,
    deployment: Deployment,
    known: dict[str, Deployment],
    node: int | None,
    renew: bool,
    refusal: tuple[str, str] | None,
    progress: Progress,
    port: Port,
    cancelled: Event,
) -> Inspection:
    def keeps_its_node(identity: str, number: int) -> bool:
        boards = deployment.roster.boards
        if identity != deployment.roster.id or number >= len(boards) or node not in (None, boards[number].node):
            return False
        return deployment.successor_of(number) is None

    def is_ready(board: Board) -> bool:
        return board.is_loaded and not _news_for(deployment, board)

    with SerialConsole(port, cancelled) as console:
        about = probe(console)
        held = about and about.deployed
        if about and (not held or (keeps_its_node(*held[:2]) and is_ready(deployment.roster.boards[held[1]]))):
            return Inspection(about.mac, _is_current(about.firmware), bool(held), about.has_crashed)
        with stop_board(console) as stopped:
            mac, is_current = stopped.identity.mac, _is_current(stopped.identity.installed_digest)
            if stopped.assignment is None:
                return Inspection(mac, is_current, False)
            if keeps_its_node(*stopped.assignment):  # It has news, or a command was stopped before it had started it.
                board = deployment.roster.boards[stopped.assignment.number]
                note = _update(package, deployment, stopped, board) if _news_for(deployment, board) else ""
                _start(deployment, stopped, board)
                return Inspection(mac, is_current, True, note=note)
            earlier = deployment_of(stopped, known)
            if not renew and earlier is not deployment:
                name = earlier.names[earlier.roster.boards[stopped.assignment.number].node]
                stopped.resume(earlier.run_time_s(0))
                cause = f"Board {mac} is still node {name} of {earlier.roster.scenario}."
                raise HubbubError(port, cause, "Run `hubbub collect --erase`, or add --new, which saves its log too.")
            if refusal:  # Before the board is erased for a node that it cannot become.
                stopped.resume(earlier.run_time_s(0))
                raise HubbubError(port, *refusal)
            fetch_log(stopped, earlier, progress, erase=True)
            stopped.resume(None)
            return Inspection(mac, is_current, False)


def _news_for(deployment: Deployment, board: Board) -> str:
    words = {"columns": "calibration", "every_ms": "interval", "outputs": "outputs"}
    return " and ".join(word for setting, word in words.items() if deployment.lags(board, setting))


def _update(package: Package, deployment: Deployment, stopped: StoppedBoard, board: Board) -> str:
    """Give a running board its new settings and outputs. It keeps its log, and the old ones until the rename."""
    repl, news, wanted = stopped.repl, _news_for(deployment, board), package.plan.configs[board.node]
    note_visit(stopped, deployment, board)
    repl.clear()
    config = json.loads(bytes.fromhex(repl.evaluate(f"open('{CONFIG}','rb').read().hex()")))
    config["source"] |= {key: wanted["source"][key] for key in ("columns", "every_ms") if package.is_sensed}
    files = {f"{CONFIG}.new": config_json(config | {"intervals": wanted.get("intervals", 0)})}
    renamed = {}
    if deployment.lags(board, "outputs"):  # The new code waits elsewhere until it has been tried.
        for path, content in users_files(
            package.plan, _TRIAL_FOLDER, stopped.identity.mpy, stopped.identity.micropython
        ).items():
            if OUTPUTS_MODULE in path:
                files[path], renamed[path] = content, path.replace(_TRIAL_FOLDER, FOLDER)
    repl.put_all(files, lambda _: None)
    repl.run(HASH)
    verify(repl, files)
    note = f" It {_try_sensor(package, stopped, board.node)}" if package.is_sensed else ""
    if renamed:
        _try_outputs(package, stopped, board.node, _TRIAL_FOLDER)
    for paths in (*renamed.items(), (f"{CONFIG}.new", CONFIG)):
        repl.run(f"import os\nos.rename{paths!r}")
    board.revision = deployment.revision
    deployment.save()
    return f"has its new {news}.{note}"


def _choose_node(package: Package, deployment: Deployment, port: Port, mac: str, assigned: Iterable[int]) -> int:
    """A board that comes again gets the node that it had. Others go first to nodes that never had a board."""
    boards, named = deployment.roster.boards, named_macs(package.plan)
    nodes = range(len(deployment.names))
    taken = {boards[number].node for number in assigned}
    for number in nodes:
        holder = next((old for old in reversed(boards) if old.node == number and old.has_run), None)
        if holder and holder.mac != mac and not (holder.is_erased or holder.is_scrubbed):
            taken.add(number)
    free = [number for number in nodes if number not in taken and named.get(number, mac) == mac]
    free.sort(key=lambda number: deployment.board_of(number) is not None)
    promised = [number for number in named if named[number] == mac]
    earlier = [old.node for old in reversed(boards) if old.mac == mac]
    node = next((number for number in (*promised, *earlier, *free) if number in free), None)
    if node is None:
        cause = f"Board {mac} is spare: every node has its board, or is promised one in boards.macs."
        mend = f"To replace a node's board, add --port {port} --node NAME. To add a node, put it in the scenario."
        raise SpareError(port, cause, mend)
    return node


def _enrol(deployment: Deployment, port: Port, mac: str, node: int) -> int:
    """Return the board's place in the roster."""
    boards = deployment.roster.boards
    boards.append(Board(mac=mac, node=node, firmware=firmware_digest(), is_native_usb=port.is_native_usb))
    boards[-1].revision = deployment.revision
    deployment.save()
    return len(boards) - 1


def _load(package: Package, deployment: Deployment, stopped: StoppedBoard, number: int, progress: Progress) -> Loaded:
    """The configuration is written last, so a board that is left half done runs nothing."""
    board, repl, port = deployment.roster.boards[number], stopped.repl, stopped.port
    if stopped.identity.mac != board.mac or stopped.assignment:
        raise HubbubError(port, "The board was changed meanwhile.", "Run `hubbub deploy` again.")
    if stopped.log_bytes:
        mend = "Save it with `hubbub collect --erase`, or give it up with `hubbub flash --erase`."
        raise HubbubError(port, f"Board {board.mac} runs nothing, but still holds a log.", mend)
    stopped.wipe()
    _check_memory(package, stopped)
    stopped.take_crash()  # It is not this run's.
    files = node_files(package, deployment, number, stopped.identity)
    _fit_log(package, stopped, files)
    repl.put_all(files, partial(progress, port, f"node {deployment.names[board.node]}"))
    repl.run(HASH)
    verify(repl, files)
    note = _try_sensor(package, stopped, board.node) if package.is_sensed else ""
    _try_outputs(package, stopped, board.node)
    boot = deployment.generation_of(number) * BOOTS_PER_BOARD % (1 << 16)
    repl.run(f"import esp32,os\nn=esp32.NVS('hubbub');n.set_i32('boot',{boot});n.commit()")
    board.may_run = True
    board.loaded_s = round(deployment.run_time_s(repl.read_clock()[1]), 3)
    deployment.save()
    repl.run(f"os.rename('{CONFIG}.new','{CONFIG}')")
    _start(deployment, stopped, board)
    return Loaded(board, note)


def _start(deployment: Deployment, stopped: StoppedBoard, board: Board) -> None:
    """Give a loaded board the run's time, and see its node start."""
    about = stopped.resume(deployment.run_time_s(0))
    board.is_loaded = True
    deployment.save()
    if about is None or not about.deployed or about.has_crashed:
        traceback = deployment.in_source_terms(stopped.printed_traceback())
        cause = f"Node {deployment.names[board.node]} was loaded, but does not start.\n{traceback}"
        mend = "Free it with `hubbub collect --erase`. Then mend the cause, or run `hubbub doctor`."
        raise HubbubError(stopped.port, cause.rstrip(), mend)
    if about.channel not in (None, deployment.meta.channel):
        cause = f"It stays on Wi-Fi channel {about.channel}, but the run is on {deployment.meta.channel}."
        raise HubbubError(stopped.port, cause, "See that its boot.py joins no access point, or set boards.channel.")


def node_files(package: Package, deployment: Deployment, number: int, identity: Identity) -> dict[str, bytes]:
    plan, node = package.plan, deployment.roster.boards[number].node
    keys = plan.scenario.keys
    files = users_files(plan, FOLDER, identity.mpy, identity.micropython)
    files |= _program_files(deployment.link_program(package), identity)
    if not package.is_sensed:
        files[f"{FOLDER}/rows"] = package.rows_file(node)
    board = {
        "identity": [deployment.roster.id, number],
        "announces": not identity.port.is_native_usb,  # On native USB, unread output would stall the board.
        "usb": CHIPS[identity.chip].usb_frame_registers,
        "channel": deployment.meta.channel,
        "tx_power_dbm": keys.boards.tx_power_dbm,
        "pin": keys.sensor and keys.sensor.pin,
    }
    config = plan.configs[node] | deployment.secrets | {"board": board, "generation": deployment.generation_of(number)}
    if plan.setup.module_source is not None:
        config["module"] = USER_MODULE
    return files | {f"{CONFIG}.new": config_json(config)}


def _program_files(program: str, identity: Identity) -> dict[str, bytes]:
    """It is too large for a board to compile. So if mpy-cross cannot make its kernels, they stay plain."""
    for plain in (bool(identity.firmware and identity.firmware.plain), True):
        files, _ = firmware_files({PROGRAM: program.encode()}, identity.mpy, identity.micropython, plain)
        if PROGRAM not in files:
            return files
    cause = "A deployed node must be compiled on this computer, but mpy-cross makes nothing that this board can load."
    raise HubbubError(identity.port, cause, "Run `pip install --upgrade mpy-cross`, and see that `mpy-cross` starts.")


def _check_memory(package: Package, stopped: StoppedBoard) -> None:
    memory = measure_memory(stopped.repl, package.heap_needed_kb)
    if not memory.is_enough:
        cause = f"Board {stopped.identity.mac} was not loaded: {memory}."
        mend = "See what its boot.py imports, use a chip with more RAM, or choose a smaller algorithm or fewer weights."
        raise HubbubError(stopped.port, cause, mend)


def _is_current(digest: str | None) -> bool:
    return digest in (firmware_digest(), firmware_digest() + IN_PART)


def _log_room_kb(stopped: StoppedBoard, files: dict[str, bytes]) -> int:
    block_bytes, _, _, free_blocks = stopped.repl.evaluate("os.statvfs('/')[:4]", "import os")
    blocks = free_blocks - _SPARE_BLOCKS - sum(len(content) // (block_bytes - 16) + 1 for content in files.values())
    return int(blocks * (block_bytes - 16) // 1000)


def _fit_log(package: Package, stopped: StoppedBoard, files: dict[str, bytes]) -> None:
    """The default log gives up some of its margin on a board that has less room, but none of the run."""
    room_kb, budget = _log_room_kb(stopped, files), package.budget
    is_given = "log_kb" in package.plan.scenario.keys.field.model_fields_set
    needed_bytes = budget.limit_bytes if is_given else budget.planned_bytes
    if 1000 * room_kb < needed_bytes and stopped.identity.firmware:
        remove_desk_modules(stopped.repl, stopped.identity.firmware)
        room_kb = _log_room_kb(stopped, files)
    if 1000 * room_kb < needed_bytes:
        cause = f"beside its rows, board {stopped.identity.mac} has room for a log of only {max(room_kb, 0):,} kB."
        mend = "Set field.log_kb to that or less, store fewer rows, or delete the board's other files."
        raise package.plan.scenario.source.error("field.log_kb", cause, mend)
    config = json.loads(files[f"{CONFIG}.new"])
    config["deployed"]["limit_bytes"] = min(budget.limit_bytes, 1000 * room_kb)
    files[f"{CONFIG}.new"] = config_json(config)


def _try_outputs(package: Package, stopped: StoppedBoard, node: int, folder: str = FOLDER) -> None:
    """A device that is not wired yet is allowed, as the node loads the file again. A wrong pin or name is not."""
    plan = package.plan
    if settings := plan.configs[node].get("outputs"):
        lights = [pin for pin in settings.get("lights", ()) if pin is not None]
        if error := stopped.repl.evaluate(
            "r", _TRY_OUTPUTS.format(folder=folder, lights=lights, module=settings["module"])
        ):
            cause = f"on board {stopped.identity.mac}, setting them up raised {error}."
            raise plan.scenario.source.error("outputs", cause, "Correct their file, or name pins that it can drive.")


def _try_sensor(package: Package, stopped: StoppedBoard, node: int) -> str:
    """Return a note on the first reading. An unwired sensor is allowed, but a fault in the user's code raises."""
    scenario, sensor = package.plan.scenario, package.plan.scenario.keys.sensor
    assert sensor is not None
    script = _TRY_SENSOR.format(pin=sensor.pin, config=f"{CONFIG}.new")
    has_row, failure, names, values, pins = stopped.repl.evaluate("r+[pins]", script)
    chip, opened = CHIPS[stopped.identity.chip], (int(found[0]) for text in pins if (found := re.search(r"\d+", text)))
    check_adc_pins(scenario, stopped.identity.mac, chip.name, chip.adc1_pins, opened)
    if not has_row:
        check_sensor_code(scenario, failure)
    readings = [f"{name} {value:.6g}" for name, value in zip(names, values, strict=True) if value is not None]
    notes = [f"reads {', '.join(readings)}"] * bool(readings)
    notes += [f"CANNOT READ {'ALL OF ' * has_row}ITS SENSOR ({failure})"] * bool(failure)
    spare = names[len(package.plan.configs[node]["source"]["columns"]) :]
    return printable(", but ".join(notes) + package.budget.note_on_spare(spare))
