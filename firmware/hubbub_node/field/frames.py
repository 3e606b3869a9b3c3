"""The frames and records of the field layer."""

from hubbub_node.compat import const
from hubbub_node.core.layout import Layout

# An order is a counter that gateways step: odd means run, even means pause, and the highest holds.
BEACON = Layout("beacon", 4, "cycle:i phase_ms:i flags:B order:i")
VOTERS = const(7)  # Each has a bit in a beacon's flags, which says that it keeps the sender's schedule.
MAJORITY = const(0x7F)  # All of those bits are set once more than half are.
GATEWAY_CALLS = const(0x80)  # In this cycle, so windows stay open until its round is over.
# A call offers a route to the gateway in this round, and acknowledges one part of a status from the node `to`.
CALL = Layout("gateway_call", 5, "round:i order:i survey:i probes:H hops:B to:H origin:H part:B")
STATUS = Layout("gateway_status", 6, "round:i via:H origin:H hops:B part:B parts:B", "word:i")
PROBE = Layout("survey_probe", 7, "survey:i probes:H counts:B late:B")
FIELD_FRAMES = (BEACON, CALL, STATUS, PROBE)  # Host only.

NO_ROUTE = const(255)  # As a call's hops.
OVER = const(0xFFFE)  # As a call's `to`: the gateway has all that it waits for, so the nodes may sleep.
PART_WORDS = const(24)
# A status is these words, then `width` of the estimate (-1 where it is spoiled), then a survey's result if any.
# After a crash, `log_percent >> 8` more words come before that result: the crashes, the parts that are off, and the
# cause as text, three bytes in each. A deployed node's `heard >> 16` words on its latest sample follow those: see
# `Relay._sample_bytes`.
HEALTH = "boot order up_s awake_s heard rejected saturations log_percent failed_reads width"

WINDOW = Layout("window", 24, "cycle:i late_ms:i heard:H")  # At its close. `heard` counts nodes.
JOINED = Layout("joined", 25, "neighbour:H cycle:i")  # The node has moved to another schedule.
ORDER = Layout("order", 26, "order:i")
USAGE = Layout(  # Since boot.
    "usage",
    27,
    "up_s:i up_ms:H awake_s:i awake_ms:H wakes:i frames:i bytes:i beacons:i gateway_frames:i gateway_bytes:i",
)
FIELD_RECORDS = (WINDOW, JOINED, ORDER, USAGE)  # Host only.
