"""The serial protocol's numbers, for board and host alike. docs/formats.md explains them."""

from hubbub_node.compat import const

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
SENSE = const(11)  # The sensor's pin, the battery's, and whether to name the chip.
NO_PIN = const(255)

# The driver's records, beside the node's own.
SENT = const(128)  # The frame.
CRASHED = const(129)  # The end of a traceback.
HEARD = const(130)  # The frame's own sender, boot and seq, then minus its RSSI.
# These hold 32-bit integers.
ASKED = const(131)  # The request's number.
WANTED = const(132)  # PREPARE's number, and the rows wanted since.
DROPPED = const(133)  # Totals: receptions, sends, other records.
RESTARTED = const(134)  # The radio's error.
STOPPED = const(135)  # Totals of frames: unsent, refused, unacknowledged, overruns.
# For a replay.
FIRED = const(136)  # The timer's number.
TOOK = const(137)  # A row. It holds PREPARE's number.
BROKEN = const(138)  # A record was dropped here, for the first time since the node's boot.
SENSED = const(139)  # A piece of the answer to SENSE.

NO_COMPLETION = const(0)  # Errors that have no number of ESP-NOW's.
RING_OUT_OF_STEP = const(1)
BACK_FROM_CHANNEL = const(256)  # Plus the channel to which the radio had been moved.
STUCK_ON_CHANNEL = const(512)  # Likewise, if the restart did not bring it back.
