"""Resilient consensus: before it averages, a node drops up to f values above its own, and up to f below.

LeBlanc, Zhang, Koutsoukos and Sundaram, "Resilient Asymptotic Consensus in Robust Networks", 2013. With up to f liars,
an (f + 1, f + 1)-robust network agrees on a value within the range of the honest nodes' readings.
"""

from hubbub_node.user import Group, LinkedAlgorithm, Parameter, score


class Wmsr(LinkedAlgorithm):
    f = Parameter(2, at_least=0)

    def start(self) -> None:
        self.heard: dict[int, float] = {}
        self.last_reading, self.is_new = None, False

    def on_reading(self, value: float) -> None:
        """A node begins again from a changed reading. So one whose sensor keeps lying tells only those lies."""
        if value != self.last_reading:
            self.estimate, self.last_reading, self.is_new = value, value, True

    def on_period(self) -> None:
        if self.estimate is None:
            return
        if not self.is_new:
            values = sorted(self.heard[node] for node in self.neighbours if node in self.heard)
            below = [value for value in values if value < self.estimate][self.f :]
            above = [value for value in reversed(values) if value > self.estimate][self.f :]
            kept = below + above + [self.estimate] * (1 + values.count(self.estimate))
            self.estimate = sum(sorted(kept)) / len(kept)  # Sorted, so that the same values give the same last bit.
        self.is_new = False
        self.broadcast("value", self.estimate)

    def on_value(self, neighbour: int, value: float) -> None:
        self.heard[neighbour] = value

    @score(tolerance=0.01)
    def disagreement(self, estimate: float, group: Group) -> float:
        """How far it is from the other honest nodes, or outside the range of their readings."""
        readings = [group.readings[node] for node in group.healthy]
        others = [group.estimates[node] for node in group.healthy if node in group.estimates]
        return max(min(readings) - estimate, estimate - max(readings), max(others) - estimate, estimate - min(others))
