"""The driver of a deployed board, which needs no host. Ctrl-C closes its log and leaves it at the prompt."""

import gc
import io
import json
import os
import select
import sys
from struct import pack
from time import sleep_ms, ticks_add, ticks_diff, ticks_ms

import machine

import micropython
from hubbub_board import chip
from hubbub_board.chip import CRASHES, DOING, IN_SENSOR, LOGGED, OFF, RAISED, RETRYING, RUNNING, STATE_BYTES
from hubbub_board.kernels import CRC_STEPS, append_crc, encode_line
from hubbub_board.loop import UNSET, Driver
from hubbub_board.protocol import ABOUT_MARK, COMMAND_MARK
from hubbub_board.radio import EspNowRadio
from hubbub_node.compat import TYPE_CHECKING, const, load
from hubbub_node.core.frames import EVERYONE, SENDER
from hubbub_node.core.layout import copy
from hubbub_node.core.port import Frame
from hubbub_node.field.log_records import (
    BACKED_OFF,
    BY_CRASH,
    BY_HOST,
    CORE,
    CRASHED,
    NO_ALGORITHM,
    NO_NODE,
    NO_RADIO,
    NO_SENSOR,
    RADIO_COUNTS,
    RADIO_RESTARTED,
)
from hubbub_node.field.logging_node import LoggingNode
from hubbub_node.field.naps import ATTENDED_MS, FIRST_GAP_MS, GAP_GROWTH, GAP_MS_MAX, GLANCE_MS, LISTEN_MS

if TYPE_CHECKING:
    from typing import Any

_UNKNOWN = b"\xff\xff\xff\xff\xff\xff"  # No board's MAC begins with an odd byte.
_NAP_MS_MIN = const(20)
# On native USB, a waking that is longer than a call lasts until a computer can have noticed the board.
_CALL_MS = const(180)
_USB_MS = const(360)
_READS_AT_ONCE = const(32)
_WELL_MS = const(1_800_000)  # After running this long with all its parts, a board forgets its crashes.

# Left for `hubbub collect` to read at the prompt: [boot number, ms since that boot, ticks then]. A reset forgets it.
stopped: "list[Any]" = []


class DeployedDriver(Driver):
    """A board that keeps crashing does without some parts for a while, as recovery.py decides."""

    watchdog_at_prompt_ms = chip.STOPPED_MS

    def __init__(self) -> None:
        gc.collect()  # Loading the program has left many small gaps, which the small objects should fill.
        super().__init__()
        self.line = ProbeLine(self)
        self._attended_at: Any = ticks_ms()
        self._announced_at = self._woke_at = ticks_ms()
        self._announces = False
        self._gap_ms = self._listen_in_ms = 0  # Of sleep: between two listens on the cable, and until the next.
        self._identity: Any = None
        self._usb_registers: Any = ()
        self._state = bytearray(STATE_BYTES)
        self._review_at: Any = None  # When to try the parts that are off again, or to forget the crashes.

    def run(self) -> None:
        try:
            super().run()
        except (Exception, SystemExit) as error:
            self._close_after(error)
            if isinstance(error, SystemExit):  # It would end the program, or restart it at once.
                raise RuntimeError("the node's code called sys.exit()") from None
            raise

    def step(self) -> None:
        if self.radio is None:
            self._start()
        line = self.line
        if line.read():
            self._attended_at = ticks_ms()
        if line.is_probed:
            line.write()
        if self.run_node():
            return
        now = ticks_ms()
        if self._review_at is not None and ticks_diff(now, self._review_at) >= 0:
            self._review()
        if self._announces and not 0 <= ticks_diff(now, self._announced_at) < FIRST_GAP_MS - 100:
            self._announced_at = now
            print("hubbub")  # So that a host can recognise the board without resetting it.
        if self._attended_at is not None and ticks_diff(now, self._attended_at) > ATTENDED_MS:
            self._attended_at, self._gap_ms, self._listen_in_ms = None, FIRST_GAP_MS, FIRST_GAP_MS
        if self.radio.is_on or self._attended_at is not None:
            sleep_ms(1)
        else:
            self._nap()

    def on_frame(self, frame: bytearray, now: "Any") -> None:
        opened = self.node.receive(frame)
        if opened:
            self.radio.learn(opened[SENDER])

    def about(self) -> bytes:
        if self._identity:
            crashes = self._state[CRASHES] + (self._state[DOING] != RUNNING)
            self.deployed = self._identity + [self.node.flash_log.up_ms() if self.node else 0, crashes]
        return super().about()

    def release(self) -> None:
        micropython.kbd_intr(-1)  # Tools repeat their Ctrl-C. The prompt turns it on again.
        machine.RTC().memory(b"")  # The next boot follows no crash.
        node, self.node = self.node, None
        if node:
            if self.outputs:
                self.outputs.stop()
            node.flash_log.add_bytes(CORE, RADIO_COUNTS, pack("<4i", *self.radio.counts()))
            node.close(BY_HOST)
            stopped[:] = node.flash_log.boot, node.flash_log.up_ms(), ticks_ms()
        super().release()
        micropython.kbd_intr(3)

    def keep_highest(self, name: str, number: int) -> int:
        try:
            with open("/hubbub_field/" + name) as file:
                kept = int(file.read())
        except (OSError, ValueError):
            kept = 0
        if number > kept:
            with open("/hubbub_field/" + name, "w") as file:
                file.write(str(number))
        return max(number, kept)

    def _start(self) -> None:
        self.watchdog = chip.watchdog(chip.ALERT_MS)
        pause_ms, crash, trouble = self._recover()
        off = self._state[OFF]
        with open("/hubbub_field/config.json") as file:
            config = json.load(file)
        board = config.pop("board")
        self._identity, self._announces = board["identity"], board["announces"]
        self._usb_registers = board.get("usb", ())
        given_time = _take_time()
        LearningRadio.is_barred = bool(off & NO_RADIO)
        self.radio = LearningRadio(config["nodes"], board["channel"], board["tx_power_dbm"])
        self.radio.take_key(config)
        self.send, self.radio.on_restart = self.radio.send, self._log_restart
        if off & NO_NODE:
            self.deadlines.append(self._review_at)
            return
        if off & NO_ALGORITHM:  # There is then nothing to replay.
            config["module"], config["deployed"]["boots_bytes"], config["deployed"]["windows_ms"] = None, 0, ()
        sys.path.insert(0, "/hubbub_field")  # For the user's files, before any that a run on a desk has left.
        if "columns" in config["source"]:
            self._read = load("hubbub_board.sensors").reader(board["pin"])
            source: Any = self._read_sensor
        else:
            source = FlashFile("/hubbub_field/rows", self.watchdog)
        gc.collect()
        self.running = True
        port: Any = self  # A FieldPort without `log` and `want_rows`, which a LoggingNode serves itself.
        self.node = LoggingNode(config, port, FlashFile("/hubbub_field/log", self.watchdog), source)
        if self.node.sampler and config["source"]["battery"]:
            self.node.sampler.read_battery = load("hubbub_board.sensors").reader(config["source"]["battery"][0])
        if given_time:
            self.node.anchor(given_time[0] + ticks_diff(ticks_ms(), given_time[1]))
        self.node.trouble, self.node.counts_radio_off = trouble, True
        if crash:
            self.node.log_event(CRASHED, crash)
        if off & NO_ALGORITHM:
            self.node.node.receive = lambda frame: None  # The algorithm's frames are not malformed.
        if off:
            self.node.flash_log.add(CORE, BACKED_OFF, (off, pause_ms // 1000))
        self.node.start()
        if "outputs" in config:
            self.outputs = load("hubbub_board.outputs").BoardOutputs(self)

    def _recover(self) -> "Any":
        """A boot that ends in any way but Ctrl-C or a power cut leaves its state in the RTC's memory."""
        kept, found = machine.RTC().memory(), (0, b"", ())
        if len(kept) == STATE_BYTES and machine.reset_cause() != machine.SOFT_RESET:
            self._state = bytearray(kept)
            found = load("hubbub_board.recovery").after_reset(self._state)
            self._review_at = ticks_add(ticks_ms(), found[0] or _WELL_MS)
        self._note(RUNNING)
        return found

    def _note(self, doing: int) -> None:
        self._state[DOING] = doing
        machine.RTC().memory(self._state)

    def _review(self) -> None:
        if self._state[OFF]:
            if self.node:
                self.node.close(BY_CRASH)
            self._note(RETRYING)
            machine.reset()
        self._state, self._review_at = bytearray(STATE_BYTES), None
        self._note(RUNNING)

    def _read_sensor(self) -> "Any":
        if self._state[OFF] & NO_SENSOR:
            raise RuntimeError("the sensor is left alone for a while, since reading it ended in a reset")
        self._note(IN_SENSOR)
        try:
            return self._read()
        finally:
            self._note(RUNNING)

    def _log_restart(self, error: int) -> None:
        if self.node:
            self.node.log_event(RADIO_RESTARTED, pack("<i", error))

    def _nap(self) -> None:
        """Listen for a host, and without one sleep. Native USB does not outlast a nap, so a silent host counts too."""
        now = ticks_ms()
        idle_ms = min(ticks_diff(deadline, now) for deadline in self.deadlines if deadline != UNSET)
        awaits_usb = not self._announces and _CALL_MS < ticks_diff(now, self._woke_at) < _USB_MS
        if idle_ms < _NAP_MS_MIN or awaits_usb:
            sleep_ms(1)
            return
        listen_ms = GLANCE_MS
        if not self._listen_in_ms:
            listen_ms = LISTEN_MS
            self._gap_ms = self._listen_in_ms = min(self._gap_ms + self._gap_ms // GAP_GROWTH, GAP_MS_MAX)
        usb_frame = self._usb_frame()
        sleep_ms(listen_ms)
        if self.line.read() or self._usb_frame() != usb_frame:
            self._attended_at = now
            return
        nap_ms = min(idle_ms - listen_ms, self._listen_in_ms)
        self._listen_in_ms -= nap_ms
        self._note_sleep(nap_ms)
        machine.lightsleep(nap_ms)
        self._note_sleep(0)
        self._woke_at = ticks_ms()

    def _note_sleep(self, nap_ms: int) -> None:
        """Before a nap, and with 0 after it. The watchdog may count on during it."""
        chip.watchdog(chip.ALERT_MS + nap_ms)
        if self.outputs:
            self.outputs.hold(nap_ms > 0)
        if self.node:
            self.node.count_time()
            self.node.counts_radio_off = not nap_ms

    def _usb_frame(self) -> "Any":
        """A computer on the chip's own USB changes this every millisecond. A charger does not."""
        return [machine.mem32[register] for register in self._usb_registers]

    def _close_after(self, error: BaseException) -> None:
        self._note(RAISED)
        node, self.node = self.node, None
        if node:
            try:
                self.radio.switch_off()  # Its ring may be the only memory left.
                gc.collect()
                node.flash_log.flush()
                traceback = io.StringIO()
                sys.print_exception(error, traceback)
                text = traceback.getvalue().encode()
                for at in range(0, len(text), 255):
                    node.log_event(CRASHED, text[at : at + 255])
                node.flash_log.flush()
                self._note(LOGGED)
                node.close(BY_CRASH)
            except Exception:  # The first error is the one to report.
                pass


def _take_time() -> "list[Any] | None":
    """A host leaves the run time at a reading of the ticks, which only a soft reset keeps running."""
    try:
        with open("/hubbub_field/time.json") as file:
            given: list[Any] = json.load(file)
        os.remove("/hubbub_field/time.json")
    except (OSError, ValueError):
        return None
    return given if machine.reset_cause() == machine.SOFT_RESET else None


class ProbeLine:
    """The serial line of a board that serves no host. It only tells who the board is: at the start, and when asked."""

    session = 0

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._poller = select.poll()
        self._poller.register(sys.stdin, select.POLLIN)
        self._byte = bytearray(1)
        self.is_probed = True

    def read(self) -> bool:
        """Take some input, and return whether there was any."""
        count = 0
        while count < _READS_AT_ONCE:
            for _ in self._poller.ipoll(0):
                break
            else:
                break
            sys.stdin.buffer.readinto(self._byte)  # type: ignore[attr-defined,unused-ignore]
            self.is_probed |= self._byte[0] == COMMAND_MARK
            count += 1
        return count > 0

    def write(self) -> None:
        if self.is_probed:
            self.is_probed = False
            about = self._driver.about()
            out = bytearray(about + bytes(len(about) // 3 + 12))
            end = encode_line(out, append_crc(out, len(about), CRC_STEPS))
            out[0], out[end] = ABOUT_MARK, 10
            sys.stdout.buffer.write(memoryview(out)[: end + 1])


class FlashFile:
    """A FlashStore. Reading a long one must not wake the watchdog."""

    def __init__(self, path: str, watchdog: "Any") -> None:
        self._path = path
        self._watchdog = watchdog
        self._reader: Any = None

    def size(self) -> int:
        try:
            return os.stat(self._path)[6]
        except OSError:
            return 0

    def read(self, at: int, count: int) -> bytes:
        self._watchdog.feed()
        self._reader = self._reader or open(self._path, "rb")  # noqa: SIM115
        self._reader.seek(at)
        data: bytes = self._reader.read(count)
        return data

    def append(self, data: memoryview) -> None:
        """littlefs keeps all of it or none: a file changes only as it is closed."""
        if self._reader:
            self._reader.close()
            self._reader = None
        with open(self._path, "ab") as file:
            file.write(data)


class LearningRadio(EspNowRadio):
    """Boards are loaded a few at a time, so none is given the others' MACs. It broadcasts to unknown ones."""

    is_barred = False  # It then stays off.

    def __init__(self, nodes: int, channel: int, tx_power_dbm: float | None) -> None:
        self._learnt = bytearray(_UNKNOWN * nodes)
        super().__init__(self._learnt, channel, tx_power_dbm)  # type: ignore[arg-type]

    def switch_on(self) -> None:
        if self.is_barred:
            self.is_on = False
        else:
            super().switch_on()

    def learn(self, node: int) -> None:
        """The frame just heard came from this node, so note its MAC."""
        if not self.macs.startswith(self.heard[0], 6 * node) and self.mac_of(node):
            copy(self._learnt, 6 * node, self.heard[0], 0, 6)
            if node in self._peers:  # Its board has been replaced.
                self.switch_on()

    def send(self, receiver: int, frame: Frame) -> None:
        mac = self.mac_of(receiver)
        if self.is_on:
            super().send(receiver if mac and not mac[0] & 1 else EVERYONE, frame)
