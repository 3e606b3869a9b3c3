"""What a token algorithm runs with `track`: the filter of maths/tracker.py, on every row."""

from hubbub_node.algorithms.regression.token_conditioned import ConditionedTokenAlgorithm
from hubbub_node.compat import TYPE_CHECKING, const, words
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.core.records import DROPPED_SAMPLES
from hubbub_node.maths.basis import NODES
from hubbub_node.maths.fixed import after
from hubbub_node.maths.tracker import Tracker

if TYPE_CHECKING:
    from hubbub_node.links.tokens import Token

_ROWS_MAX = const(16)
_HURRIED_VISITS = const(4)
_LONG_LAP = const(64)  # In 1024ths of the memory.


class TokenTracker(ConditionedTokenAlgorithm):
    """The cargo is the filter's state. A holder gives it the rows that have come since the last visit, oldest first.

    Between visits a node's own estimate takes them as they come. Where the weights change much within a lap, the wait
    for the token is the larger error, so a node that had rows for it passes it on sooner.
    """

    def __init__(self, node: Node, settings: Config) -> None:
        count: int = settings["weights"]
        super().__init__(node, settings, count + 2)
        self._tracker = Tracker(count, settings["intercept"])
        self._rows = [words(count + 1) for _ in range(_ROWS_MAX)]
        self._oldest = self._waiting = self._hurried = 0
        self._least_ms: int = settings["least_ms"]
        self._wanted = 0 if settings["timed"] else _ROWS_MAX  # Rows without times are asked for, one a visit.
        if self._wanted:
            node.port.want_rows(self._wanted)

    def on_row(self, row: Values) -> None:
        if not self.conditioner.add(row):
            return
        if self._waiting == _ROWS_MAX:
            self.node.count(DROPPED_SAMPLES)
            self._oldest, self._waiting = (self._oldest + 1) % _ROWS_MAX, _ROWS_MAX - 1
        kept, latest = self._rows[(self._oldest + self._waiting) % _ROWS_MAX], self.conditioner.basis.row
        for index in range(len(kept)):
            kept[index] = latest[index]
        self._waiting += 1
        if self.shown:
            self._tracker.follow(self.w, kept)
            self.show()

    def on_basis(self) -> None:
        self._waiting = 0
        self._tracker.restart(self.w)

    def restart(self, token: "Token") -> None:
        for index in range(len(self.w)):
            token.cargo[index] = self.w[index]

    def visit(self, token: "Token") -> bool:
        cargo, tracker, rows = token.cargo, self._tracker, self._waiting
        if rows and tracker.age(cargo, rows * self.conditioner.basis.group[NODES]) > _LONG_LAP:
            self._hurried = _HURRIED_VISITS
        self.period_ms = self._least_ms if self._hurried else self.node.config["period_ms"]
        self._hurried = max(self._hurried - 1, 0)
        for index in range(self._oldest, self._oldest + rows):
            tracker.learn(cargo, self._rows[index % _ROWS_MAX], 1)
        self._waiting = 0
        for index in range(len(self.w)):
            self.w[index] = cargo[index]
        if cargo[len(self.w)]:  # It has steps once it has taken a row.
            self.show()
        if self._wanted:
            self._wanted = after(self._wanted) or 1
            self.node.port.want_rows(self._wanted)
        return rows > 0


ALGORITHM = TokenTracker
