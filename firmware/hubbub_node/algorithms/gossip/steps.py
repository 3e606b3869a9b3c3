"""Constant, decreasing and growing steps."""

from hubbub_node.core.port import Config
from hubbub_node.maths.fixed import LIMIT, divide, mul


class Steps:
    """a(n) = a h / (h + n) at the node's n-th update, so that sum a = infinity and sum a**2 does not.

    Or the step rises by an eighth after every g updates, up to a limit.
    """

    def __init__(self, settings: Config) -> None:
        self._step_q29: int = settings["step_q29"]
        self._halved_after: int = settings["step_halved_after"]  # h, or 0 for a constant step.
        self._divisor = self._halved_after
        self._rises_after, self._last_q29 = settings.get("growth", (0, 0))  # g, and the limit.
        self._updates = self.rises = 0

    def scale(self, change: int) -> int:
        """The change times the next step."""
        step_q29 = self._step_q29
        if self._halved_after:
            step_q29 = mul(step_q29, divide(self._halved_after, self._divisor))
            self._divisor = min(self._divisor + 1, LIMIT)
        elif self._step_q29 < self._last_q29:
            self._updates += 1
            if self._updates >= self._rises_after:
                self.rise_to(self.rises + 1)
        return mul(change, step_q29)

    def rise_to(self, rises: int) -> None:
        while self.rises < rises and self._step_q29 < self._last_q29:
            self._step_q29 = min(self._step_q29 + (self._step_q29 + 7 >> 3), self._last_q29)
            self.rises += 1
            self._updates = 0
