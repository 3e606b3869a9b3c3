"""Max-consensus: every node learns the highest reading in the network."""

from hubbub_node.user import Algorithm, Parameter


class MaxConsensus(Algorithm):
    chattiness = Parameter(0.25, above=0, at_most=1)  # The chance of repeating old news in a period.
    target = max

    def start(self) -> None:
        self.has_news = False

    def on_reading(self, value: float) -> None:
        self.consider(value)

    def on_peak(self, sender: int, value: float) -> None:
        if self.consider(value):
            self.log("raised", neighbour=sender, value=value)

    def on_period(self) -> None:
        if self.estimate is not None and (self.has_news or self.random() < self.chattiness):
            self.broadcast("peak", self.estimate)
            self.has_news = False

    def consider(self, value: float) -> bool:
        higher = self.estimate is None or value > self.estimate
        if higher:
            self.estimate, self.has_news = value, True
        return higher
