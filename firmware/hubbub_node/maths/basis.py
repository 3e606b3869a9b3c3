"""A node's rows in a basis that suits its group: centred, scaled and uncorrelated.

Rows come in steps of their columns' ranges, where they may fill a sliver and be all but collinear. So the node keeps
their exact sums, from which it can work out the sums in any basis. A basis is the triangular T for which z = T u has
the covariance I over the group's rows, and a centre and a scale for the value d. Weights q on z are T^T q on u.

Long integers serve only while the basis changes. That work is in generators, which yield the products they have taken.
"""

from hubbub_node.compat import TYPE_CHECKING, const, micropython, ptr32, words
from hubbub_node.maths.fixed import clamp, halved
from hubbub_node.maths.sums import add_products, multiply, narrow, set_sum, sum_at, triangle

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

_ONE = const(1 << 29)
_LIMIT = const((1 << 29) - 1)
INTERCEPT_BITS = const(28)  # The intercept's regressor is 2 ** this.
RMS_BITS = const(22)  # Of each z, which leaves room for rows 128 times as far out.
_LINE_BITS = const(13)  # z = T u / 2 ** this, so that T's integers are fine enough.
_USUAL_POWER = const(16)  # What a row adds to a column's power, on average over the group.

# What follows T in `lines`, counted from the end. A line with a negative diagonal is a direction that no row excites.
_CENTRE = const(-2)
_VALUE_SHIFT = const(-1)
# Places in `group`.
ROWS = const(0)
NODES = const(1)
HEIGHT = const(2)


class Basis:
    """An *estimate* is weights on the rows as they come: M mantissas, their exponent, and a constant to add."""

    def __init__(self, count: int, intercept: bool, spare_bits: int) -> None:
        """The value is scaled to `spare_bits` below z, which is the room that q has."""
        self.count = count
        self._intercept = intercept
        self._spare_bits = spare_bits
        self.rows = 0
        self.raw = words(3 * triangle(count + 1))  # The sums of the products of [u d].
        self.sums = words(len(self.raw))  # The same for [z d]. While a basis is being found, they are the group's raw.
        self.lines = words(triangle(count) + 2)
        self.group = [0, 1, 0]  # Whose rows the basis was made for, and the height of the tree that gathered them.
        self.row = words(count + 1)  # The latest, in this basis.
        self.is_stale = False  # The rows have moved away from those that the basis was made for.
        self._sample = words(count + 1)
        self._wide = words(3 * count)
        self._powers = words(count + 1)
        self._level = self._rows_then = self._share = self._shift = 0
        self._line: list[int] = []
        self.products: list[int] = []  # Of `raw` with `_line`, as far as `prepare` has come.

    def add(self, sample: "Sequence[int]", has_basis: bool) -> bool:
        """Return whether `row` now holds the sample. One that is too far out counts from the next basis on."""
        count, raw, row, lines = self.count, self._sample, self.row, self.lines
        for index in range(count + 1):
            raw[index] = sample[index]
        add_products(self.raw, raw, count + 1)
        self.rows = min(self.rows + 1, _LIMIT)
        if not has_basis:
            return False
        if self.products:
            along = _dot(self._line, raw)
            for index in range(len(self.products)):
                self.products[index] += along * raw[index]
        multiply(self._wide, lines, raw, 0, count, 0)
        value, shift = raw[count] - lines[_CENTRE], clamp(lines[_VALUE_SHIFT], 20)
        if narrow(self._wide, row, count, _LINE_BITS) == _LIMIT or abs(value) > _LIMIT >> max(-shift, 0):
            self.is_stale = True
            return False
        row[count] = halved(value, shift) << max(-shift, 0)
        level = _add_powers(self._powers, row, lines, count, self._spare_bits) // (self.rows + self._share)
        if level > 3 * self._level or (self.rows - self._share) >> 2 > self._rows_then:
            self.is_stale = True
        add_products(self.sums, row, count + 1)
        return True

    def write_estimate(self, q: ptr32, estimate: ptr32) -> ptr32:
        count, wide, shift = self.count, self._wide, self._shift
        multiply(wide, self.lines, q, 0, count, 1)
        while (largest := narrow(wide, estimate, count, shift)) == _LIMIT:
            shift += 2
        while shift > 1 and 0 < largest < _ONE >> 3:
            shift -= 2
            largest = narrow(wide, estimate, count, shift)
        self._shift = shift
        estimate[count] = shift - _LINE_BITS + clamp(self.lines[_VALUE_SHIFT], 20)
        estimate[count + 1] = self.lines[_CENTRE]
        return estimate

    def factor(self) -> "Iterator[int]":
        """Find T = D^(-1/2) L^(-1), where `sums` are the group's and L D L^T. L D takes their place."""
        count, sums, lines = self.count, self.sums, self.lines
        rows, pivots = max(self.group[ROWS], 1), [0] * count
        for i in range(count):
            start = triangle(i)
            for j in range(i + 1):
                value, other = sum_at(sums, start + j), triangle(j)
                for k in range(j):
                    if pivots[k]:
                        value -= sum_at(sums, start + k) * sum_at(sums, other + k) // pivots[k]
                set_sum(sums, start + j, value)
                yield 2 * j
            line = [0] * i + [1 << 40]
            for j in range(i - 1, -1, -1):
                if pivots[j]:
                    line[j] = -_times(line, sums, j) // pivots[j]
                yield i - j
            largest = max(max(line), -min(line))
            divisor = largest // _LIMIT + 1
            if value << 76 > rows * largest * largest:  # The rows vary by more than 4 steps along this line.
                pivots[i], root = value, 1 << 36
                while root * root > (value << 10) // rows:
                    root = (root + (value << 10) // rows // root) >> 1
                divisor = max(divisor, root)
            for j in range(i + 1):
                lines[start + j] = (line[j] + (divisor >> 1)) // divisor * (1 if pivots[i] else -1)
            yield 2 * i + 30
        total = sum_at(sums, triangle(count)) >> INTERCEPT_BITS if self._intercept else 0
        lines[_CENTRE] = centre = clamp(total // rows)
        variance = (sum_at(sums, triangle(count) + count) - 2 * centre * total) // rows + centre * centre
        bits = 2
        while variance > 1 << 2 * bits:
            bits += 1
        lines[_VALUE_SHIFT] = bits + self._spare_bits - RMS_BITS

    def prepare(self, carried: "list[tuple[ptr32, ptr32]]") -> "Iterator[int]":
        """Work out `sums` in a new basis, and set each q of the pairs (q, estimate) to the same weights in it."""
        count, lines, products = self.count, self.lines, self.products
        value_bits = INTERCEPT_BITS + clamp(lines[_VALUE_SHIFT], 20)
        # So many rows must differ before it matters: about a node's share of the group's.
        self._share = self.group[ROWS] // max(self.group[NODES], 2) + 4
        # Rows go on coming meanwhile, and must not be judged by the last basis.
        self._rows_then, self._level, self.is_stale = self.rows, _LIMIT >> 2, False
        for i in range(count + 1):
            self._line = line = self._line_of(i)
            for j in range(i + 1):
                products.append(_times(line, self.raw, j))
                yield i
            for j in range(i + 1):
                other = self._line_of(j)
                bits = (_LINE_BITS if i < count else value_bits) + (_LINE_BITS if j < count else value_bits)
                value = _dot(other, products) >> bits
                set_sum(self.sums, triangle(i) + j, value if line[i] > 0 and other[j] > 0 else 0)
                if j == i:
                    bits = 2 * RMS_BITS - 4 - (2 * self._spare_bits - 2 if i == count else 0)
                    self._powers[i] = clamp(value >> bits)
                    products.clear()
                yield j
        self._line = []
        self._level = max(max(self._powers) // (self.rows + self._share), _USUAL_POWER)
        if max(self._powers) // (2 * _USUAL_POWER) > self.group[ROWS] + self.rows:
            self.is_stale = True  # Its rows were not among the group's.
        for q, estimate in carried:
            for i in range(count - 1, -1, -1):
                # With 64 more bits, since the exponents may be negative.
                value = estimate[i] << max(64 + _LINE_BITS + INTERCEPT_BITS + estimate[count] - value_bits, 0)
                if not i and self._intercept:
                    value += estimate[count + 1] - lines[_CENTRE] << 64 + _LINE_BITS + 29 - value_bits
                value >>= 64
                for k in range(i + 1, count):
                    value -= q[k] * lines[triangle(k) + i]
                pivot = lines[triangle(i) + i]
                q[i] = clamp(value // pivot, _ONE >> 1) if pivot > 0 else 0
                yield count - i

    def _line_of(self, i: int) -> list[int]:
        if i < self.count:
            return list(self.lines[triangle(i) : triangle(i + 1)])
        return [-self.lines[_CENTRE]] + [0] * (i - 1) + [1 << INTERCEPT_BITS]


def _dot(line: list[int], vector: "Sequence[int]") -> int:
    total = 0
    for k in range(len(line)):
        total += line[k] * vector[k]
    return total


def _times(line: list[int], sums: ptr32, j: int) -> int:
    """The product of the line with column j of a symmetric matrix."""
    total = 0
    for k in range(len(line)):
        if line[k]:
            total += line[k] * sum_at(sums, triangle(max(j, k)) + min(j, k))
    return total


@micropython.viper
def _add_powers(powers: ptr32, row: ptr32, lines: ptr32, count: int, spare_bits: int) -> int:
    """Add the row's squares to `powers`, and return the largest. Clear the row in the directions that are left out."""
    largest = 0
    for i in range(count + 1):
        size = ((row[i] & _LIMIT) - (row[i] & _ONE)) >> (15 if i < count else 16 - spare_bits)
        power = (powers[i] & _LIMIT) + (size * size >> 10 if size > -0x4000 and size < 0x4000 else 1 << 18)
        powers[i] = power if power < _LIMIT else _LIMIT
        if power > largest:
            largest = power
        if i < count:
            pivot = lines[i * (i + 3) >> 1]
            if (pivot & _LIMIT) - (pivot & _ONE) <= 0:
                row[i] = 0
    return largest
