"""What a deployed node logs beside the node's and the field layer's own records. docs/formats.md explains them."""

from hubbub_node.compat import const
from hubbub_node.core.layout import Layout

ANCHOR = Layout("anchor", 32, "s:i ms:H")  # The true run time, from the host.
STORED = Layout("stored", 34, "first:i count:i")  # The node was given these of its stored rows or logged samples.
RECALLED = Layout("recalled", 35, "count:i")  # It was given the last so many of the samples in this log.
# A clock frame was heard. `sent` counts its sender's broadcasts, and `heard` those of them that arrived here.
CONTACT = Layout("contact", 36, "sender:H boot:H up_s:i up_ms:H sent:i heard:i loss_db:B")
DROPPED = Layout("dropped", 37, "count:i")  # Events that went over their quota.
CLOSED = Layout("closed", 38, "cause:B")
DETAIL = Layout("detail", 39, "quota:B")  # From here on, inputs and frames are charged to it; with 0, not logged.
TIMER = Layout("timer", 40, "timer:B")
ASKED = Layout("asked", 41)
BACKED_OFF = Layout("backed_off", 44, "off:B pause_s:i")  # After crashes, this boot does without these parts.
SAMPLING = Layout("sampling", 45, "every_ms:i")  # A boot with a sensor begins, or has a new interval.
# These hold a 32-bit float for each column of one read, NaN where it has none. Those at the end are left out.
SAMPLE = const(46)
WAITING = const(47)  # The node is given it later, once it has been given the log's earlier ones.
# 33, 42 and 43 were samples in steps of a grid, which the host's merge/samples.py still reads.

# These hold bytes.
HEARD = const(48)  # Minus the RSSI, then the frame.
SENT = const(49)
FAILED = const(50)  # Why the next sample lacks a column, unless the cause is the same as before.
CRASHED = const(51)  # A piece of a traceback, or what else ended the last boot.
STATE = const(52)  # A piece of the node's state, from which a replay can begin.
COLUMN = const(55)  # A sensor's column: its place in a byte, its gain and offset as floats, and its name.
REPLACED_HEARD = const(56)  # A clock frame came from a replaced board: its node and its boot, in 16 bits each.
# These hold 32-bit integers.
RADIO_RESTARTED = const(53)
RADIO_COUNTS = const(54)

# Why a log was closed.
BY_HOST = const(0)
BY_CRASH = const(1)
FULL = const(2)

# The parts that a board does without, as bits.
NO_SENSOR = const(1)
NO_ALGORITHM = const(2)
NO_RADIO = const(4)
NO_NODE = const(8)

# The quota that a record is charged to. The first has no limit but the log's.
CORE = const(0)
EVENTS = const(1)
AFTER_BOOTS = const(2)
IN_WINDOWS = const(3)
