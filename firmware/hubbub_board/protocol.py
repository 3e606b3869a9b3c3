"""The serial protocol's numbers and layouts, for board and host alike. docs/serial-protocol.md explains them."""

from hubbub_node.compat import const
from hubbub_node.layout import Layout

COMMAND_MARK = const(35)  # "#", which makes a command a comment at MicroPython's prompt.
LOG_MARK = const(36)  # "$"
ABOUT_MARK = const(33)  # "!"
PIECE_BYTES_MAX = const(176)  # Makes a command of 246 characters, and the input ring holds 259.
BODY_MAX = const(255)  # Of a message or a record.
CERTAIN = const(0x8000)  # A link's chance of 1.

# Messages from the host.
TEXT = const(1)
SAVE = const(2)
CONFIGURE = const(3)
SET_LINK = const(4)
PREPARE = const(5)
GO = const(6)
SAMPLE = const(7)
ASK = const(8)
STOP = const(9)
RELEASE = const(10)

# The driver's records, beside the node's own. The bodies of the first two are plain bytes.
SENT = const(128)
CRASHED = const(129)
HEARD = const(130)  # The frame's own sender, boot and seq, then minus its RSSI.
ASKED = Layout("asked", 131, "ask:i")
WANTED = Layout("wanted", 132, "life:B total:i")
DROPPED = Layout("dropped", 133, "heard:i sent:i records:i")
RESTARTED = Layout("radio_restart", 134, "error:i")
STOPPED = Layout("radio", 135, "unsent:i refused:i unacknowledged:i overruns:i")

NO_COMPLETION = const(0)  # Errors that have no number of ESP-NOW's.
RING_OUT_OF_STEP = const(1)
