"""Token RLS (see token_rls.py) with a forgetting factor lambda, one row a visit, in square-root form.

Gentleman and Kung, "Matrix Triangularization by Systolic Arrays", 1981.
"""

from hubbub_node.compat import const, ptr32, words
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.core.samples import SampleQueue
from hubbub_node.links.tokens import BaseTokenAlgorithm, Token
from hubbub_node.maths.fixed import LIMIT, ONE, clamp, divide, halved, mul

_ROUNDING = const(8)  # What is left of a row that has nothing new in some direction.
_PIVOT_MIN = const(1 << 10)  # A direction is forgotten no further, or rounding would set its weight.
_ROOT_OF_HALF_Q29 = const(379_625_062)
_EXPONENT_MAX = const(28)


class ForgettingTokenRls(BaseTokenAlgorithm):
    """[R p] <- lambda [R p] + u^T [u d], and w solves R w = p.

    The cargo is the upper triangle of [U y], line by line, where U^T [U y] = [R p]. That needs half the digits of R, so
    single words hold it for rows as they come, uncentred and correlated. Unlike R's inverse, it cannot wind up.
    """

    def __init__(self, node: Node, settings: Config) -> None:
        count: int = settings["weights"]
        self._size = count * (count + 3) // 2
        super().__init__(node, settings, self._size)
        self._samples = SampleQueue(node, count + 1, settings["timed"])
        self._root_q29: int = settings["root_q29"]  # Of lambda.
        self._shift: int = settings["shift"]  # Rows are divided by this power of two, so that their sums fit.
        self._row = words(count + 1)
        self.shown = self._estimate = words(count + 2)  # As in maths/basis.py.

    def on_row(self, row: Values) -> None:
        self._samples.put(row)

    def merge(self, token: Token, other: Token, mutual: bool) -> None:
        """The other's lines count as rows, so R becomes the mean of the two."""
        row, theirs, at = self._row, other.cargo, 0
        self._fade(token.cargo, _ROOT_OF_HALF_Q29)
        for first in range(len(self.w)):
            for index in range(len(row)):
                row[index] = 0 if index < first else mul(theirs[at + index - first], _ROOT_OF_HALF_Q29)
            at += len(row) - first
            self._absorb(token.cargo)
        if mutual:
            for index in range(self._size):
                theirs[index] = token.cargo[index]

    def update(self, token: Token) -> bool:
        row, count = self._samples.take(), len(self.w)
        if row is not None:
            for index in range(count + 1):
                self._row[index] = halved(row[index], self._shift)
            self._fade(token.cargo, self._root_q29)
            self._absorb(token.cargo)
        exponent = max(self._estimate[count] - 1, 0)
        while not self._solve(token.cargo, exponent) and exponent < _EXPONENT_MAX:
            exponent += 2
        self._estimate[count] = exponent
        self.in_range = exponent < _EXPONENT_MAX
        if not self.in_range:
            self.node.saturated()
        return row is not None

    def _fade(self, cargo: ptr32, factor_q29: int) -> None:
        at = 0
        for width in range(len(self._row), 1, -1):
            if cargo[at] > _PIVOT_MIN:
                for index in range(at, at + width):
                    cargo[index] = mul(cargo[index], factor_q29)
            at += width

    def _absorb(self, cargo: ptr32) -> None:
        """Givens rotations turn the row into the triangle, a column at a time."""
        row, at = self._row, 0
        for first in range(len(row) - 1):
            if abs(row[first]) > _ROUNDING:
                pivot, new = cargo[at + first], row[first]
                while abs(pivot) < ONE >> 2 and abs(new) < ONE >> 2:
                    pivot, new = pivot << 1, new << 1
                length = _hypotenuse(pivot, new)
                cosine, sine = divide(pivot, length), divide(new, length)
                for index in range(first, len(row)):
                    old = cargo[at + index]
                    cargo[at + index] = clamp(mul(old, cosine) + mul(row[index], sine))
                    row[index] = clamp(mul(row[index], cosine) - mul(old, sine))
            at += len(row) - first - 1

    def _solve(self, cargo: ptr32, exponent: int) -> bool:
        """U w = y, from the last line up, with w over 2 ** exponent. Return whether that was in range."""
        w, count, at = self._estimate, len(self.w), self._size - 1 - len(self.w)
        for first in range(count - 1, -1, -1):
            rest = halved(cargo[at + count], exponent)
            for index in range(first + 1, count):
                rest = clamp(rest - mul(cargo[at + index], w[index]))
            w[first] = divide(rest, cargo[at + first]) if cargo[at + first] > 0 else 0
            if abs(w[first]) > LIMIT >> 1:
                return False
            at -= count + 1 - first
        return True


def _hypotenuse(a: int, b: int) -> int:
    """The root of a^2 + b^2, by Newton's method from within 7% of it."""
    a, b = abs(a), abs(b)
    length = min(max(a, b) + (min(a, b) >> 3) * 3, LIMIT)
    for _ in range(3):
        length = min((length >> 1) + (mul(a, divide(a, length)) + mul(b, divide(b, length)) + 1 >> 1), LIMIT)
    return length


ALGORITHM = ForgettingTokenRls
