"""Identifying the board on a port. A board is known by its MAC, since its port's name can change."""

import json
import time
from dataclasses import dataclass
from threading import Event

from hubbub_host.base.errors import HubbubError
from hubbub_host.boards.chips import CHIPS, chip_name
from hubbub_host.boards.console import BOOT_MARK, SerialConsole
from hubbub_host.boards.discovery import Port
from hubbub_host.boards.firmware import IN_PART, MANIFEST, Manifest
from hubbub_host.boards.repl import DEPLOYED_CONFIG, RawRepl, with_retries
from hubbub_host.boards.sleepers import longest_nap_s
from hubbub_host.boards.wire import PROBE, PROMPT, About, about_in

OLDEST_MICROPYTHON = (1, 23)
BANNER_TIMEOUT_S = 2.0
ANNOUNCE_S = 4.5  # A deployed board that is awake prints "hubbub" more often than this, and after each nap.
ANSWER_S = 5.0
WAKE_S = 30.0  # For a board that announces itself. One of version 0.1.0 listens so briefly that it often misses a host.
_NAPS_AWAITED = 4
_ANNOUNCEMENT = b"hubbub\r\n"

HASH = """
import binascii,hashlib
def _hash(path):
 h=hashlib.sha256()
 with open(path,'rb') as f:
  while h.update(b:=f.read(512)) or b:pass
 return binascii.hexlify(h.digest()[:8]).decode()
"""
TRY = """
def _try(f):
 try:return f()
 except Exception:pass
"""
# Kept short, because a watchdog may be running while it is sent.
_QUERY = f"""{HASH}{TRY}import os,sys
def _mac():
 import network
 return list(network.WLAN(0).config('mac'))
i=sys.implementation
r=[sys.platform,os.uname().machine,i.version[:3],getattr(i,'_mpy',0),_try(_mac),_try(lambda:bool(__import__('espnow'))),
_try(lambda:os.statvfs('/')[2]),_try(lambda:open('{MANIFEST}').read()),_try(lambda:_hash('/main.py')),
_try(lambda:os.stat('{DEPLOYED_CONFIG}')[6])]
"""
_SIGNS_OF_A_BOARD = (BOOT_MARK, b"ESP-ROM:", b"invalid header: 0x", b"Brownout detector", b"MicroPython")


class NotABoardError(HubbubError):
    """The device is no ESP32 with ESP-NOW, or shows no sign of being one."""


@dataclass(frozen=True)
class Identity:
    port: Port
    mac: str
    chip: str
    micropython: tuple[int, ...]
    mpy: int  # sys.implementation._mpy: which compiled code the board loads.
    has_espnow: bool
    has_file_system: bool
    firmware: Manifest | None
    main_hash: str | None
    is_deployed: bool = False

    @property
    def micropython_version(self) -> str:
        return ".".join(map(str, self.micropython))

    @property
    def installed_digest(self) -> str | None:
        """The digest of hubbub's firmware, if the board has it and main.py starts it."""
        if not self.firmware or self.firmware.main != self.main_hash:
            return None
        return str(self.firmware.digest).removesuffix(IN_PART * self.is_deployed)

    @property
    def unfit_because(self) -> str | None:
        """Why this MicroPython cannot run the firmware."""
        if self.micropython < OLDEST_MICROPYTHON:
            return f"MicroPython {self.micropython_version} is too old."
        if not self.has_espnow:
            return "Its build of MicroPython has no ESP-NOW."
        return None if self.has_file_system else "It has no working file system."


def identify(port: Port, cancelled: Event | None = None) -> Identity:
    """Stop the board's program, read its identity, and start the program again."""
    with SerialConsole(port, cancelled) as console:
        if _nap_s(console):  # Or a board in a long nap would be reset.
            probe(console)
        else:
            require_signs_of_a_board(console)

        def attempt() -> Identity:
            repl = RawRepl(console)
            try:
                repl.hold_watchdog(DEPLOYED_CONFIG)
                return read_identity(repl)
            finally:
                repl.restart()

        return with_retries(attempt)


def require_signs_of_a_board(console: SerialConsole) -> None:
    """A guessed port may be another device. Send it nothing until it has printed an ESP32's boot text."""
    if not console.port.is_guess or console.read_through(*_SIGNS_OF_A_BOARD, timeout_s=BANNER_TIMEOUT_S / 10):
        return
    console.pulse_reset()
    if not console.read_through(*_SIGNS_OF_A_BOARD, timeout_s=BANNER_TIMEOUT_S):
        mend = f"If it is one, name it: --port {console.port}"
        raise NotABoardError(console.port, "It shows no sign of being an ESP32, and was sent nothing.", mend)


def read_identity(repl: RawRepl) -> Identity:
    identity = _query(repl)
    if not identity.has_file_system:  # A Ctrl-C early in the boot keeps it from being mounted.
        repl.clear()
        identity = _query(repl)
    return identity


def _query(repl: RawRepl) -> Identity:
    platform, machine, version, mpy, mac, has_espnow, blocks, manifest, main_hash, config = repl.evaluate("r", _QUERY)
    port, chip = repl.console.port, chip_name(machine)
    if platform != "esp32" or chip not in CHIPS or not mac:
        raise NotABoardError(port, f"It is a {machine}, not an ESP32 with ESP-NOW.", f"Use an {', '.join(CHIPS)}.")
    try:
        firmware = Manifest(**json.loads(manifest))
    except (TypeError, ValueError):  # It has none, or a damaged one.
        firmware = None
    address = bytes(mac).hex(":")
    return Identity(
        port, address, chip, tuple(version), mpy, bool(has_espnow), bool(blocks), firmware, main_hash, bool(config)
    )


def probe(console: SerialConsole) -> About | None:
    """Ask the running firmware who it is; None if it does not answer. This wakes a board, and disturbs no run."""
    nap_s = _nap_s(console)
    if console.port.is_guess and not console.read_through(_ANNOUNCEMENT, timeout_s=ANNOUNCE_S + nap_s):
        require_signs_of_a_board(console)
    began = time.monotonic()
    while (waited_s := time.monotonic() - began) < _patience_s(console, nap_s):
        console.write(PROBE)
        while line := console.read_through(b"\n", PROMPT, timeout_s=0.1, waking=waited_s > 0.2):
            if about := about_in(line):
                return about
            if line.endswith(PROMPT):
                return None
    return None


def _nap_s(console: SerialConsole) -> float:
    """Native USB has no port during a nap."""
    return 0 if console.port.is_native_usb else longest_nap_s()


def _patience_s(console: SerialConsole, nap_s: float) -> float:
    if _ANNOUNCEMENT in console.output:
        return WAKE_S + _NAPS_AWAITED * nap_s
    return ANSWER_S + (0 if console.output else nap_s)
