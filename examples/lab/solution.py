"""A solution to all parts: each node passes on the youngest copy of every reading, and forgets those that grow old."""

from hubbub_node.user import Algorithm, Parameter


class Agree(Algorithm):
    period_ms = 200
    oldest = Parameter(25, at_least=1)  # In periods.

    def start(self) -> None:
        self.known: dict[int, tuple[int, float]] = {}  # By owner: the reading's age in periods, and the reading.

    def on_period(self) -> None:
        self.known = {owner: (age + 1, value) for owner, (age, value) in self.known.items() if age < self.oldest}
        if self.reading is not None:
            self.known[self.id] = 0, self.reading
        for owner in sorted(self.known):
            self.broadcast("entry", owner, *self.known[owner])

    def on_entry(self, sender: int, owner: int, age: int, value: float) -> None:
        # Each hop counts as a period, or two nodes could keep a dead one's reading young by passing it back and forth.
        if owner != self.id and age + 1 <= self.known.get(owner, (self.oldest, 0))[0]:
            self.known[owner] = age + 1, value

    def estimate(self) -> "float | None":
        return sum(value for _, value in self.known.values()) / len(self.known) if self.known else None
