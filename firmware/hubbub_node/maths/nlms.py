"""Normalised LMS, w <- w + mu u^T (d - u w) / (epsilon + |u|^2), which is stable for any rows if 0 < mu < 2."""

from hubbub_node.compat import const, ptr32
from hubbub_node.maths.fixed import LIMIT, ONE, divide, mul
from hubbub_node.maths.lms import residual

_SPARE_BITS = const(6)  # For the sum of up to 64 squares.


def nlms_update(w: ptr32, row: ptr32, count: int, step: ptr32) -> int:
    """As `lms_update`, with mu = 2 * step[0] / ONE. Epsilon is about the square of one step of a regressor."""
    error, largest = residual(w, row, count), 1
    for index in range(count):
        largest = max(largest, abs(row[index]))
    doublings = 0
    while largest << doublings < ONE >> 1:
        doublings += 1
    power = 1 + (1 << 2 * doublings - 29 - _SPARE_BITS if doublings > 17 else 0)
    for index in range(count):
        power += mul(row[index] << doublings, row[index] << doublings) >> _SPARE_BITS
    if abs(error) >= LIMIT >> doublings:
        return 0
    # With u doubled, |u|^2 is at least 1/4, so an eighth of mu e / |u|^2 fits a word.
    gain, shift = mul(error << doublings, divide(step[0] >> _SPARE_BITS + 2, power)), 3
    while shift and abs(gain) <= LIMIT >> 1:
        gain, shift = gain << 1, shift - 1
    for index in range(count):
        change = mul(row[index] << doublings, gain)
        if abs(change) > LIMIT >> shift or abs(w[index] + (change << shift)) > LIMIT:
            return 0
        w[index] += change << shift
    return 1
