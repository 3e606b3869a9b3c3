"""Start virtual boards, and make them fail as real ones do."""

import dataclasses
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.virtual.air import BROADCAST, Frame
from hubbub_host.virtual.conditions import Conditions
from hubbub_host.virtual.folders import shared_folder
from hubbub_host.virtual.interpreters import board_interpreter

BOARDS_MAX = 100
FOREIGN_MAC = "02:00:00:00:00:fc"


class VirtualBoards:
    """Real MicroPython behind serial ports, with stand-ins for an ESP32's radio, clocks and flash.

        with VirtualBoards(3, drift_ppm=40) as boards:
            serial.Serial(boards.ports[0], 115200)    # or mpremote, or `hubbub flash --port`
            boards[1].set(deaf=True)
            boards[2].unplug()
            new_port = boards[2].replug()

    The boards start blank, at MicroPython's prompt, and lose everything on exit. Like real ones they ignore input
    while they boot, and setting DTR or RTS on their ports raises OSError. Keywords are the fields of `Conditions`,
    for all boards; `VirtualBoard` has what can be done to one. Every method may be called from any thread.
    To spare tests the copying at 115200 baud, flash one board and start others with its `flash_image()`.

    The boards hear only each other, unless `air` is a folder: then they also hear all others that were given it.
    With `public`, they share the air with this user's other public boards, and commands find them without `--port`.
    All ports, present and future, match the glob pattern `port_pattern`.

    A program whose poll finds nothing, and that then sleeps briefly or polls again, is paused for 4 to 20 ms or until
    input arrives. Ctrl-C takes effect at the next call to a stand-in; a loop that makes none is ended after 2 s.
    """

    def __init__(
        self,
        count: int,
        *,
        air: Path | None = None,
        public: bool = False,
        interpreter: Path | str | None = None,
        flash_image: bytes | None = None,
        **conditions: Any,
    ) -> None:
        if not 1 <= count <= BOARDS_MAX:
            raise InputError("virtual boards", f"{count} boards cannot be started.", f"Ask for 1 to {BOARDS_MAX}.")
        if sys.platform == "win32":
            raise HubbubError("virtual boards", "They need Linux or macOS.", "Use WSL, or the emulator: --on sim.")
        self._count = count
        self._air = air
        self._public = public
        self._interpreter = interpreter
        self._flash_image = flash_image
        self._conditions = Conditions(**conditions)
        self._boards: list[VirtualBoard] = []
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        interpreter = Path(self._interpreter or board_interpreter()).absolute()
        air = self._air or (shared_folder() / "air" if self._public else None)
        if air:
            air.mkdir(parents=True, exist_ok=True)
        parent, prefix = (shared_folder(), "boards-") if self._public else (None, "hubbub-boards-")
        folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
        self.port_pattern = str(folder / "tty*")
        ours, theirs = socket.socketpair()
        with theirs:
            # Its own session: Ctrl-C in the terminal must leave the boards running until their owner has stopped them.
            self._hub = subprocess.Popen(
                [sys.executable, "-P", "-m", "hubbub_host.virtual.hub", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        try:
            self._connection.send((str(interpreter), folder, air, self._flash_image))
            self._boards = [VirtualBoard(self, index, self._conditions) for index in range(self._count)]
            boots = self._conditions.program == "micropython" and self._conditions.brownout != "boot"
            while boots and not all(board.status()["pid"] for board in self._boards):
                time.sleep(0.01)  # mpremote fails on a board that is still booting.
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock, socket.fromfd(self._connection.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as link:
            link.shutdown(socket.SHUT_WR)  # Unlike closing, this reaches the hub even if we have since forked.
            self._connection.close()
        self._hub.wait()

    def __getitem__(self, index: int) -> "VirtualBoard":
        return self._boards[index]

    def __iter__(self) -> Iterator["VirtualBoard"]:
        return iter(self._boards)

    def __len__(self) -> int:
        return self._count

    @property
    def ports(self) -> list[str]:
        """The ports of the boards that are plugged in."""
        return [board.port for board in self._boards if board.plugged]

    @property
    def pid(self) -> int:
        """The id of the process that serves the boards."""
        return self._hub.pid

    def transmit(self, payload: bytes, *, channel: int = 1, sender: str = FOREIGN_MAC, to: str | None = None) -> None:
        """Put a foreign frame of up to 1470 bytes on the air: a broadcast, unless `to` is a MAC."""
        if len(payload) > 1470:
            raise ValueError("An ESP-NOW frame holds at most 1470 bytes.")
        self.ask("air.transmit", Frame(channel, _address(sender), _address(to) if to else BROADCAST, payload))

    def frames(self) -> list[Frame]:
        """The last 10,000 frames that these boards sent, oldest first."""
        return list(self.ask("air.sent_frames.copy"))

    def wait(self) -> None:
        """Serve until interrupted."""
        self._hub.wait()
        raise _hub_ended()

    def ask(self, *request: object) -> Any:
        """Call a method of the `Hub` or of one of its parts, by its dotted name, in the hub's process."""
        with self._lock:
            try:
                self._connection.send(request)
                answer = self._connection.recv()
            except (EOFError, OSError) as error:
                raise _hub_ended() from error
        if isinstance(answer, OSError):
            raise HubbubError("virtual boards", f"{answer}.", "Start fewer boards, or raise `ulimit -n`.") from answer
        if isinstance(answer, Exception):
            raise answer
        return answer


class VirtualBoard:
    """One board. `mac` reads like "02:5e:10:aa:00:04"; `port` is its latest port."""

    def __init__(self, boards: VirtualBoards, index: int, conditions: Conditions) -> None:
        self._boards = boards
        self._index = index
        self.conditions = conditions
        self.mac: str = boards.ask("add", conditions)
        self.replug()

    def set(self, **changes: Any) -> None:
        """Change fields of `Conditions`: deaf=True, brownout="radio", reboot_on_open=True, ..."""
        self.conditions = dataclasses.replace(self.conditions, **changes)
        self._call("set", self.conditions)

    def status(self) -> dict[str, Any]:
        """The board's state: powered, boots, reset_cause, asleep, watchdog_ms, channel, txpower, pm,
        joined, interfaces, frames_sent, pins, pixels, nvs and more."""
        return dict(self._call("status"))

    def flash_image(self) -> bytes:
        """The file system as it is now, without NVS."""
        return bytes(self._call("flash_file.read_bytes"))

    def cut_power(self) -> None:
        """At once, even in the middle of a flash write. The port stays; only the flash and NVS survive."""
        self._call("cut_power")

    def restore_power(self) -> None:
        self._call("restore_power")

    def press_reset(self) -> None:
        self._call("press_reset")

    def unplug(self, *, battery: bool = False) -> None:
        """The port vanishes, and whoever has it open gets an error. The board runs on only with a battery."""
        self._call("usb.unplug")
        self.plugged = False
        if not battery:
            self.cut_power()

    def replug(self, port: str | None = None) -> str:
        """Plug in and power the board, under a new name or under `port`, which may be one that another board left."""
        self.port = str(self._boards.ask("plug", self._index, port))
        self.plugged = True
        return self.port

    def panic(self) -> None:
        """Crash with a Guru Meditation Error, and reboot."""
        self._call("panic")

    def expire_watchdog(self) -> None:
        """As if its timeout had passed unfed, which spares a test the wait. Without a watchdog, nothing happens."""
        self._call("expire_watchdog")

    def stall(self, duration_ms: int) -> None:
        """Hold the program up once, while its input ring and its radio's ring go on filling."""
        self._call("update", stall_ms=duration_ms)

    def withhold_completions(self, count: int = 1) -> None:
        """The next frames go out, but the driver never reports them as sent."""
        self._call("radio.withhold_completions", count)

    def run_out_of_memory(self, after_frames: int = 0) -> None:
        """Then each send blocks for 2 s and raises ESP_ERR_ESPNOW_NO_MEM, until a hard reset."""
        self._call("radio.run_out_of_memory", after_frames)

    def upset_receive_ring(self) -> None:
        """The next receive raises "buffer error"; before MicroPython 1.29, so do all until ESP-NOW is restarted."""
        self._call("update", ring_out_of_step=True)

    def leave_joined(self, channel: int = 11) -> None:
        """As an earlier program might: joined to an access point and saving power, so deaf 200 ms in every 300.
        That outlives a soft reset, but not a hard one."""
        self._call("update", interfaces=[True, True], joined=True, channel=channel, pm=1)

    def add_output(self, data: bytes) -> None:
        """Put noise on the line to the host."""
        self._call("line.to_host.put", data)

    def add_input(self, data: bytes) -> None:
        """Put noise, such as a stray Ctrl-C, on the line to the board."""
        self._call("line.to_board.put", data)

    def _call(self, method: str, *arguments: object, **keywords: object) -> Any:
        return self._boards.ask("on_board", self._index, method, arguments, keywords)


def _address(mac: str) -> bytes:
    return bytes.fromhex(mac.replace(":", ""))


def _hub_ended() -> HubbubError:
    return HubbubError("virtual boards", "The process that serves them has ended.", "Start them again.")
