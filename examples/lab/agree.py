"""Your algorithm. Every node runs its own copy of this class. README.md has the tasks."""

from hubbub_node.user import Algorithm


class Agree(Algorithm):
    period_ms = 200

    def start(self) -> None:
        """The node has booted. Set up what it remembers."""

    def on_reading(self, value: float) -> None:
        """The node's sensor has a new reading. It is also in self.reading."""
        self.estimate = value

    def on_period(self) -> None:
        """Called about five times a second."""
        if self.estimate is not None:
            self.broadcast("guess", self.estimate)

    def on_guess(self, sender: int, value: float) -> None:
        """A neighbour's broadcast has arrived. Not all do."""
