"""Reading a sensor when the host asks. The host calibrates and checks the reading, and sends the node its row."""

import json
import sys

from hubbub_board import protocol
from hubbub_board.log import SerialLog
from hubbub_board.sensors import reader
from hubbub_node.compat import TYPE_CHECKING, const

if TYPE_CHECKING:
    from typing import Any

_PIECE_BYTES = const(200)
_FAILURE_CHARACTERS = const(120)


def report(log: SerialLog, pin: int, battery_pin: int, is_first: int) -> None:
    """It goes as JSON in pieces, each of which begins with the number of those that follow."""
    answer: dict[str, Any] = {"chip": sys.implementation._machine} if is_first else {}
    try:
        if battery_pin != protocol.NO_PIN:
            answer["battery"] = reader(battery_pin)()
        reading = reader(None if pin == protocol.NO_PIN else pin)()
        is_named = isinstance(reading, dict)
        answer["reading"] = {str(name): _plain(reading[name]) for name in reading} if is_named else _plain(reading)
    except (Exception, SystemExit) as error:
        answer["failure"] = type(error).__name__, str(error)[:_FAILURE_CHARACTERS]
    text = json.dumps(answer).encode()
    for at in range(0, len(text), _PIECE_BYTES):
        log.add_bytes(protocol.SENSED, bytes(((len(text) - at - 1) // _PIECE_BYTES,)) + text[at : at + _PIECE_BYTES])


def _plain(value: "Any") -> "Any":
    """As JSON can hold it."""
    return value if value is None or (isinstance(value, (int, float)) and value - value == 0) else str(value)[:20]
