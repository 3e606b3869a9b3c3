"""The link filter. On a desk every board hears every other, so each discards what the scenario would have lost."""

from time import ticks_add, ticks_diff

from hubbub_board.protocol import CERTAIN
from hubbub_node.compat import TYPE_CHECKING, words
from hubbub_node.rng import Rng

if TYPE_CHECKING:
    from typing import Any


class Links:
    """`chances[2 * sender]` is a broadcast's, and the next a unicast's with its retries. All begin at 0."""

    def __init__(self, nodes: int, burst_ms: int, rng: Rng) -> None:
        self.chances = words(2 * nodes)
        self._burst_ms = burst_ms
        self._rng = rng
        self._spell_ends = words(nodes if burst_ms else 0, -1)
        self._is_up = bytearray(len(self._spell_ends))

    def passes(self, sender: int, is_unicast: bool, now: "Any") -> bool:
        chance, rng = self.chances[2 * sender], self._rng
        if not self._burst_ms or chance == 0 or chance == CERTAIN:
            return rng.below(CERTAIN) < self.chances[2 * sender + is_unicast]
        # Drawing afresh after spells of burst_ms * chance, on average, makes outages of burst_ms.
        if self._spell_ends[sender] < 0 or ticks_diff(now, self._spell_ends[sender]) >= 0:
            eighths = 1
            while rng.below(8):
                eighths += 1
            self._spell_ends[sender] = ticks_add(now, (self._burst_ms * (chance >> 7) >> 8) * eighths >> 3)
            self._is_up[sender] = rng.below(CERTAIN) < chance
        return bool(self._is_up[sender])
