"""Token LMS in floats: w <- w + step * u^T (d - u w), one row at each visit of the token."""

from hubbub_node.user import Parameter, TokenAlgorithm


class FloatLms(TokenAlgorithm):
    step = Parameter(0.01, above=0)

    def on_token(self, w: list[float]) -> list[float]:
        row = self.next_row()
        if row is not None:
            u, d = row
            error = d - sum(u[i] * w[i] for i in range(self.dimension))
            w = [w[i] + self.step * error * u[i] for i in range(self.dimension)]
        self.estimate = w
        return w
