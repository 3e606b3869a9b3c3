"""The envelope of every frame, and the frames of the shared services."""

from hubbub_node.compat import const
from hubbub_node.core.layout import Layout

FORMAT = const(0xB1)  # High half: this is hubbub. Low half: the version.
FRAME_BYTES_MAX = const(250)  # What every ESP-NOW version carries.
TAG_BYTES = const(4)  # Of AES-CMAC or AES-CCM, cut short as in 802.15.4 and LoRaWAN.
EVERYONE = const(0xFFFF)
KINDS = const(33)
FIRST_ALGORITHM_KIND = const(8)

HEADER = Layout("header", 0, "format:B kind:B run:H sender:H receiver:H boot:H seq:i")
KIND_AT = const(1)
SENDER_AT = const(4)
RECEIVER_AT = const(6)
HEADER_BYTES = const(14)
BODY_BYTES_MAX = const(FRAME_BYTES_MAX - HEADER_BYTES - TAG_BYTES)
# Places in an opened frame (port.Opened).
SENDER = const(1)
RECEIVER = const(2)
SEQ = const(4)

HELLO = Layout("hello", 1, "number:B degree:B flags:B epoch:i rank:i leader:H crowd:B", "entry:H")
PING = Layout("ping", 2)
PONG = Layout("pong", 3)
HANDSHAKE = Layout("handshake", 32, "your_boot:H asks:B")  # An algorithm's kinds end before this.
SERVICE_FRAMES = (HELLO, PING, PONG)  # Host only.
