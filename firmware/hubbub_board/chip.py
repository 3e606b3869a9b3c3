"""What outlives the program: the boot counter, the last crash and the watchdog."""

import esp32
import machine

from hubbub_board.protocol import BODY_MAX
from hubbub_node.compat import const

_WATCHDOG_MS = const(15_000)  # A send can block for 2 s, and an import from source for longer.
_WATCHDOG_AT_REST_MS = const(86_400_000)

store = esp32.NVS("hubbub")


def next_boot() -> int:
    try:
        boot = (store.get_i32("boot") + 1) & 0xFFFF
    except OSError:
        boot = 1
    store.set_i32("boot", boot)
    store.commit()
    return boot


def take_crash() -> bytearray:
    """The end of the last traceback, once."""
    traceback = bytearray(BODY_MAX)
    try:
        size = store.get_blob("crash", traceback)
    except OSError:
        return bytearray()
    store.erase_key("crash")
    store.commit()
    return traceback[:size]


def watchdog(alert: bool) -> machine.WDT:
    """It cannot be stopped and outlives Ctrl-C, but making it again changes its timeout."""
    return machine.WDT(timeout=_WATCHDOG_MS if alert else _WATCHDOG_AT_REST_MS)
