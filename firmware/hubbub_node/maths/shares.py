"""Kernels for the sums that a token carries, in which each node has a share."""

from hubbub_node.compat import const, micropython, ptr32
from hubbub_node.maths.fixed import divide, mul

_ONE = const(1 << 29)
_LIMIT = const((1 << 29) - 1)


@micropython.viper
def halve(sums: ptr32, first: int, count: int, halvings: int) -> int:
    """Halve the sums so many times, rounding to nearest. Return the largest magnitude."""
    largest = 0
    for index in range(first, first + count):
        value = (sums[index] & _LIMIT) - (sums[index] & _ONE)
        if halvings > 0:
            value = ((value >> (halvings - 1)) + 1) >> 1 if halvings < 31 else 0
            sums[index] = value
        if value > largest or 0 - value > largest:
            largest = value if value > 0 else 0 - value
    return largest


@micropython.viper
def swap(sums: ptr32, first: int, share: ptr32, fresh: ptr32, count: int, trust_q29: int) -> object:
    """sums += trust * fresh - share, and that is the new share."""
    for index in range(count):
        new = (fresh[index] & _LIMIT) - (fresh[index] & _ONE)
        if trust_q29 != _LIMIT:
            new = int(mul(new, trust_q29))
        total = (sums[first + index] & _LIMIT) - (sums[first + index] & _ONE) + new
        total -= (share[index] & _LIMIT) - (share[index] & _ONE)
        sums[first + index] = _LIMIT if total > _LIMIT else 0 - _LIMIT if total < 0 - _LIMIT else total
        share[index] = new
    return None


@micropython.viper
def set_ratio(sums: ptr32, w: ptr32, count: int) -> bool:
    """w = steps / weights, and whether that was in range."""
    total, doublings = (sums[count] & _LIMIT) - (sums[count] & _ONE), 0
    if total < 1:
        total = 1
    bound = total - 1
    while total < _ONE >> 1:
        total, doublings = total << 1, doublings + 1
    half_inverse = divide(_ONE >> 1, total)
    in_range = True
    for index in range(count):
        steps = (sums[index] & _LIMIT) - (sums[index] & _ONE)
        if steps > bound or steps < 0 - bound:
            steps, in_range = bound if steps > 0 else 0 - bound, False
        ratio = 2 * int(mul(steps << doublings, half_inverse))
        w[index] = _LIMIT if ratio > _LIMIT else 0 - _LIMIT if ratio < 0 - _LIMIT else ratio
    return in_range
