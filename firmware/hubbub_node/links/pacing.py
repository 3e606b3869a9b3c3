"""A longer beacon interval where nodes are crowded. Only a network with enough nodes for that imports this."""

from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.core.frames import HELLO
from hubbub_node.core.node import Node
from hubbub_node.core.port import Values

if TYPE_CHECKING:
    from hubbub_node.links.discovery import Discovery

_CROWD = const(6)  # Its place in a hello.
_UNIT = const(4)  # A hello's crowd counts nodes in fours.
_WINDOW_BITS = const(3)  # Nodes are counted over eight of our own hellos.


class Pacing:
    """A hello's crowd is the most nodes that its sender, or any node of which that has heard, has heard at one time.

    So a group shares one interval, as its timeouts assume, and nodes that cannot hear each other spare their hub.
    """

    def __init__(self, node: Node, discovery: "Discovery", ms_per_node: int) -> None:
        self._discovery = discovery
        self._ms_per_node = ms_per_node
        self._windows = bytearray(node.config["nodes"])  # In which each was last heard.
        self._window = self._count = 0
        node.listen(HELLO, self._on_hello)

    def _on_hello(self, sender: int, body: Values) -> None:
        discovery = self._discovery
        hello = discovery.hello
        crowd, window = body[_CROWD], (hello[0] >> _WINDOW_BITS) + 1
        if self._windows[sender] != window:
            self._count = self._count + 1 if window == self._window else 1
            self._windows[sender] = self._window = window
            crowd = min(max(crowd, self._count // _UNIT), 255)
        if crowd > hello[_CROWD]:
            hello[_CROWD] = crowd
            beacon_ms = self._ms_per_node * min(_UNIT * crowd, len(self._windows))
            if beacon_ms > discovery.beacon_ms:
                discovery.beacon_ms = beacon_ms
                discovery.spread_news()
        discovery.on_hello(sender, body)
