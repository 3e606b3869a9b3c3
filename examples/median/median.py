"""The median of all readings: each period, a node tells one neighbour of one reading that it knows."""

from hubbub_node.user import LinkedAlgorithm


class Median(LinkedAlgorithm):
    def start(self) -> None:
        self.known: dict[int, float] = {}

    def on_reading(self, value: float) -> None:
        self.known[self.id] = value

    def on_period(self) -> None:
        if self.neighbours and self.known:
            owner = self.choice(sorted(self.known))  # A board's dicts have no order.
            self.send(self.choice(self.neighbours), "entry", owner, self.known[owner])

    def on_entry(self, sender: int, owner: int, value: float) -> None:
        if owner != self.id:
            self.known[owner] = value

    def estimate(self) -> "float | None":
        return self.target(list(self.known.values())) if self.known else None

    def target(self, readings: list[float]) -> float:
        ranked = sorted(readings)
        return (ranked[(len(ranked) - 1) // 2] + ranked[len(ranked) // 2]) / 2
