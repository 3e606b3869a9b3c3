"""At a cold start, the first node whose table is full tells its answer, which then travels faster than the entries."""

from hubbub_node.algorithms.averaging.spreading import Spreading
from hubbub_node.compat import const
from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.layout import Layout
from hubbub_node.core.port import Values

FIRST_ANSWER = Layout("first_answer", 10, "", "word:i")
_TURNS = const(3)
_HEAD_START_PERIODS = const(4)


class FirstAnswer:
    def __init__(self, average: Spreading) -> None:
        self._average = average
        self.answer: list[int] = []
        self._timer = average.node.add_timer(self._on_timer)
        self._copies = self._turns = 0

    def hear(self, words: Values, at: int, count: int) -> None:
        if self.answer:
            self._copies += 1
        else:
            for index in range(at, at + count):
                self.answer.append(words[index])
            self._wait()
            self._average.put_off(_HEAD_START_PERIODS)

    def repeat(self) -> None:
        if self.answer:
            self._copies, self._turns = 1, _TURNS - 1
            self._wait()

    def _wait(self) -> None:
        node = self._average.node
        node.port.set_timer(self._timer, 1 + node.rng.below(self._average.turn_ms() * (1 + 4 * self._turns)))

    def _on_timer(self) -> None:
        if self._copies < 2:  # With two more copies heard, the neighbours very likely have it.
            self._average.node.send(FIRST_ANSWER, EVERYONE, (), self.answer, len(self.answer))
            self._turns += 1
            if self._turns < _TURNS:
                self._wait()
