"""Solving the normal equations R w = p in fixed point, for rows in their group's basis."""

from hubbub_node.compat import const, ptr32
from hubbub_node.maths.fixed import LIMIT, clamp, divide, mul

_PRODUCTS_MAX = const(550)  # In one call. The next goes on from there.
_SETTLED = const(1 << 7)


def solve(sums: ptr32, w: ptr32) -> bool:
    """Gauss-Seidel sweeps from the present w, and whether it is in range. `sums` are R's lower triangle, and then p.

    In such a basis R is nearly diagonal, so a few sweeps leave only rounding. A direction without rows stays at 0.
    """
    count = len(w)
    for _ in range(_PRODUCTS_MAX // (count * count + 8)):
        largest = 0
        for i in range(count):
            rest, at = 0, i * (i + 1) >> 1
            pivot = sums[at + i]
            for j in range(count):
                rest = clamp(rest - mul(sums[at], w[j]))
                at += 1 if j < i else j + 1
            change = divide(clamp(rest + sums[at]), pivot) if pivot > 0 else -w[i]
            w[i], largest = clamp(w[i] + change), max(largest, abs(change))
        if largest < _SETTLED:
            break
    return min(w) > -LIMIT and max(w) < LIMIT
