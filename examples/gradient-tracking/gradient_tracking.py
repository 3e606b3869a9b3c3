"""Gradient tracking for ridge regression: w <- P w - step * y, where y follows the mean of the nodes' gradients.

Nedic, Olshevsky and Shi, "Achieving Geometric Convergence for Distributed Optimization over Time-Varying Graphs", 2017.
Their y <- P y + (the gradient's change) would keep the error of each lost frame for good. So nodes send the sum of all
their y so far, s, and take y = gradient + (P - I) s. In rounds that is the same. On a radio a later one mends a loss.
"""

from hubbub_node.user import LinkedAlgorithm, Parameter


class GradientTracking(LinkedAlgorithm):
    step = Parameter(0.1, above=0)
    ridge = Parameter(0.5, at_least=0)

    def start(self) -> None:
        size = self.dimension
        self.estimate, self.s, self.rows = [0.0] * size, [0.0] * size, 0
        self.uu, self.ud = [[0.0] * size for _ in range(size)], [0.0] * size
        self.heard: dict[int, list[float]] = {}

    def on_row(self, u: list[float], d: float) -> None:
        self.rows += 1
        for i in range(self.dimension):
            self.ud[i] += u[i] * d
            self.uu[i] = [self.uu[i][j] + u[i] * u[j] for j in range(self.dimension)]

    def on_period(self) -> None:
        size, w = self.dimension, self.estimate
        state = w + self.s
        heard = [(self.weight(node), self.heard[node]) for node in self.neighbours if node in self.heard]
        pull = [sum(weight * (theirs[i] - state[i]) for weight, theirs in heard) for i in range(2 * size)]
        fit = [sum(self.uu[i][j] * w[j] for j in range(size)) - self.ud[i] for i in range(size)]
        y = [fit[i] / max(self.rows, 1) + self.ridge * w[i] + pull[size + i] for i in range(size)]
        self.estimate = [w[i] + pull[i] - self.step * y[i] for i in range(size)]
        self.s = [self.s[i] + y[i] for i in range(size)]
        self.broadcast("state", self.estimate + self.s)

    def on_state(self, neighbour: int, state: list[float]) -> None:
        self.heard[neighbour] = state

    def target(self, u: list[list[float]], d: list[float]) -> list[float]:
        """Where each node has as many rows as the others, the ridge regression of them all."""
        import numpy as np

        rows = np.array(u)
        return np.linalg.solve(rows.T @ rows / len(d) + self.ridge * np.eye(self.dimension), rows.T @ d / len(d))
