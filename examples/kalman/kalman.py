"""The diffusion Kalman filter, for a level and its slope, of which each node's sensor reads the level.

Cattivelli and Sayed, "Diffusion Strategies for Distributed Kalman Filtering and Smoothing", 2010. Each period a node
predicts, corrects with its own and its neighbours' new readings, and then averages its state with theirs.
"""

from hubbub_node.user import Group, LinkedAlgorithm, Parameter, score


class DiffusionKalman(LinkedAlgorithm):
    estimate_names = ("level", "slope")
    noise = Parameter(0.25, above=0)  # The variance of a reading.
    wander = Parameter(1e-6, at_least=0)  # The variance that a second adds to the slope.

    def start(self) -> None:
        self.fresh: list[float] = []
        self.own: list[float] = []  # Its state before the averaging.
        self.p = (self.noise, 0.0, 1.0)  # The covariance: of the level, of both, and of the slope.

    def on_reading(self, value: float) -> None:
        self.estimate = self.estimate or [value, 0.0]
        self.fresh.append(value)
        self.broadcast("sample", value)

    def on_sample(self, neighbour: int, value: float) -> None:
        self.fresh.append(value)

    def on_period(self) -> None:
        if self.estimate:
            dt, (level, slope), (a, b, c) = self.period_ms / 1000, self.estimate, self.p
            level, a, b, c = level + dt * slope, a + 2 * dt * b + dt * dt * c, b + dt * c, c + dt * self.wander
            for value in self.fresh:
                total, surprise = a + self.noise, value - level
                level, slope = level + a / total * surprise, slope + b / total * surprise
                a, b, c = a - a * a / total, b - a * b / total, c - b * b / total
            self.estimate, self.p = [level, slope], (a, b, c)
            self.own, self.own_s = [level, slope], self.time_s
            self.broadcast("state", self.own)
        self.fresh = []

    def on_state(self, neighbour: int, state: list[float]) -> None:
        if self.own:
            state[0] -= state[1] * (self.time_s - self.own_s)  # On a radio, the neighbour's turn comes later.
            self.estimate = [self.estimate[i] + self.weight(neighbour) * (state[i] - self.own[i]) for i in range(2)]

    @score(tolerance=0.25)
    def level_error(self, estimate: list[float], group: Group) -> float:
        return abs(estimate[0] - group.truth[self.id])
