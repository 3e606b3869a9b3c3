"""The learned walk (section 6 of Lopes and Sayed): it visits each node in proportion to 1 / its noise variance."""

from hubbub_node.compat import TYPE_CHECKING, const, ptr32, words
from hubbub_node.core.port import Config, Values
from hubbub_node.links.neighbours import NO_SLOT
from hubbub_node.links.walks.metropolis import Walk
from hubbub_node.maths.fixed import LIMIT, ONE, clamp, divide, mul
from hubbub_node.maths.sums import multiply, narrow

if TYPE_CHECKING:
    from typing import Any

    from hubbub_node.links.tokens import BaseTokenAlgorithm, Token

_ROWS_MAX = const(32)
_WORDS_MAX = const(400)
_FLOOR_Q29 = const(1 << 24)  # No node's share is below 1/32 of the largest.


class LearnedWalk(Walk):
    """A node's noise level is the mean size of the present estimate's errors on a few of its rows.

    So the large errors of the start are forgotten at once. The token carries the least level, whose that is,
    and the sender's share: what 1 / noise variance comes to there, as a fraction of the largest.
    """

    cargo_words = 3

    def __init__(self, algorithm: "BaseTokenAlgorithm", settings: Config, at: int) -> None:
        super().__init__(algorithm, settings, at)
        width = settings["weights"] + 1
        self.note = [LIMIT]
        self._algorithm = algorithm
        self._wide = words(3)
        self._id = algorithm.node.id
        self._tracks: bool = settings["tracks"]
        self._rows = [words(width) for _ in range(min(_ROWS_MAX, _WORDS_MAX // width))]
        self._seen = 0
        self._shares_q29 = words(self.neighbours.capacity)

    def on_row(self, row: Values) -> None:
        """Keep the latest rows for a filter that tracks, and otherwise a fair draw from all of them."""
        room, place = len(self._rows), self._seen
        if place >= room:
            place = place % room if self._tracks else self.rng.below(place + 1)
        self._seen = self._seen + 1 if self._seen < LIMIT else room
        if place < room:
            kept = self._rows[place]
            for index in range(len(kept)):
                kept[index] = row[index]

    def hear(self, slot: int, note: int) -> None:
        self._shares_q29[slot] = max(note, _FLOOR_Q29) if note else LIMIT

    def issue(self, token: "Token") -> None:
        token.cargo[self.at] = 0

    def after_update(self, token: "Token") -> None:
        cargo, at, rows = token.cargo, self.at, min(self._seen, len(self._rows))
        if rows and self._algorithm.shown:
            level = 1
            for index in range(rows):
                level += abs(self._error(self._rows[index])) // rows
            level = min(level, LIMIT)
            if cargo[at] <= 0 or level < cargo[at] or cargo[at + 1] == self._id:
                cargo[at], cargo[at + 1] = level, self._id
            ratio_q29 = divide(cargo[at], level)
            self.trust_q29 = min(max(mul(ratio_q29, ratio_q29), _FLOOR_Q29), LIMIT)
        cargo[at + 2] = self.note[0] = self.trust_q29

    def _error(self, row: ptr32) -> int:
        """d - u w. The weights may be followed by their exponent and a constant, as in maths/basis.py."""
        w: Any = self._algorithm.shown
        wide, count = self._wide, len(row) - 1
        exponent = constant = 0
        if len(w) > count:
            exponent, constant = w[count], w[count + 1]
        multiply(wide, w, row, count - 1, count, 0)
        narrow(wide, wide, 1, max(29 - exponent, 0))
        return clamp(clamp(row[count] - constant) - wide[0])

    def next_slot(self, token: "Token") -> int:
        neighbours = self.neighbours
        slot = neighbours.nth_link(self.rng.below(neighbours.degree + 1))
        if slot == NO_SLOT:
            return NO_SLOT
        theirs = self._shares_q29[slot] // (neighbours.degrees[slot] + 1)
        ours = self.trust_q29 // (neighbours.degree + 1)
        return slot if theirs >= ours or self.rng.below(ONE) < divide(theirs, ours) else NO_SLOT


WALK = LearnedWalk
