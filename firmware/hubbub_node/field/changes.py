"""What changes in mid-season and all nodes must learn: the interval between samples, and which boards were replaced.

Clock frames carry both. Both only rise, so the highest holds and an old frame changes nothing.
"""

from struct import pack

from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.core.port import Values
from hubbub_node.field.log_records import REPLACED_HEARD

if TYPE_CHECKING:
    from hubbub_node.field.logging_node import LoggingNode

# The words are the sender's generation, how often the interval has changed, and the interval. Then each node that has
# had several boards follows as its number << 8 | its generation. While there is nothing to tell, there are no words.
_HEAD = const(3)
_WORDS_MAX = const(50)
_MS_BITS = const(27)
_MS_MASK = const((1 << 27) - 1)
_GENERATION = const(0x7F)  # How many boards the node had before its present one.
_WAS_HEARD = const(0x80)  # One of those, in this boot.


class Changes:
    def __init__(self, layer: "LoggingNode") -> None:
        config, keep = layer.config, layer.port.keep_highest
        self._layer = layer
        self._own: int = min(config.get("generation", 0), _GENERATION)
        self._generations = bytearray(config["nodes"])
        self._learn(layer.id, keep("generation", self._own))
        count = config.get("intervals")
        self._interval = keep("interval", count << _MS_BITS | config["source"]["every_ms"] if count else 0)
        if self._interval:
            layer.set_interval(self._interval & _MS_MASK)

    def words(self) -> Values:
        words = [self._own, self._interval >> _MS_BITS, self._interval & _MS_MASK]
        for node in range(len(self._generations)):
            if self._generations[node] and len(words) < _WORDS_MAX:
                words.append(node << 8 | self._generations[node] & _GENERATION)
        return words if self._interval or len(words) > _HEAD else ()

    def hear(self, body: Values, at: int) -> bool:
        """Take the words that begin at `at`. Return whether one side had news for the other."""
        layer, end = self._layer, at + body[at - 1]
        interval = body[at + 1] << _MS_BITS | body[at + 2] & _MS_MASK if end >= at + _HEAD else 0
        is_news = interval != self._interval
        if interval > self._interval and interval & _MS_MASK and layer.set_interval(interval & _MS_MASK):
            self._interval = layer.port.keep_highest("interval", interval)
        for word in range(at + _HEAD, end):
            is_news |= self._learn(body[word] >> 8, body[word] & _GENERATION)
        return is_news

    def is_from_replaced(self, sender: int, boot: int, body: Values, at: int) -> bool:
        layer, known = self._layer, self._generations[sender]
        if (body[at] if body[at - 1] else 0) >= known & _GENERATION:
            return False
        layer.replaced_heard = sender + 1
        if known < _WAS_HEARD and layer.log_event(REPLACED_HEARD, pack("<HH", sender, boot)):
            self._generations[sender] |= _WAS_HEARD
        return True

    def _learn(self, node: int, generation: int) -> bool:
        if not 0 <= node < len(self._generations) or generation <= self._generations[node] & _GENERATION:
            return False
        self._generations[node] = generation
        if node == self._layer.id:
            self._layer.is_replaced = self._layer.port.keep_highest("generation", generation) > self._own
        return True
