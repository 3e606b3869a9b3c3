"""What a node's outputs log."""

from hubbub_node.compat import const
from hubbub_node.core.layout import Layout

OUTPUT = Layout("output", 20, "state:B", "level:H")  # At each change. A level for each pin, from 0 to HIGH.
OUTPUT_FAILED = Layout("output_failed", 21, "line:H", "text:B")  # The line is 0 if it is not known.
OUTPUT_RECORDS = (OUTPUT, OUTPUT_FAILED)  # Host only.

HIGH = const(0xFFFF)
# States.
NOT_FRESH = const(0)
FRESH = const(1)
AGREED = const(2)  # Only a node with a light can tell.
