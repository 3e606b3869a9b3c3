"""What least squares needs of a node's rows, in single words."""

from hubbub_node.compat import ptr32, words
from hubbub_node.maths.sums import narrow, triangle


class Moments:
    """R = sum of u^T u and p = sum of u^T d, from the exact sums of the products of [u d]."""

    def __init__(self, sums: ptr32, count: int) -> None:
        self._sums = sums
        self.matrix = words(triangle(count) + count)  # R's triangle and then p, over 2 ** shift.
        self.shift = -1  # Negative while `matrix` is out of date.

    def scale(self, shift: int, most: int) -> None:
        """Bring `matrix` up to date, at the least shift from this one on that keeps its entries within +/-`most`."""
        if shift == self.shift:
            return
        for count in (1, len(self.matrix)):  # The first sum rules out most shifts, at a small part of the cost.
            while (largest := narrow(self._sums, self.matrix, count, shift)) > most:
                shift += 1
                while largest > 2 * most + 2:  # Halving it once more would not be enough either.
                    largest, shift = largest >> 1, shift + 1
        self.shift = shift
