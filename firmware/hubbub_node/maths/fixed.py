"""Fixed-point arithmetic that gives the same bits as viper on 32 or 64 bits and as plain Python.

A `_q29` number is a fraction of ONE, and stays within +/-LIMIT, so that the sum of two needs no heap on a board.
Three rules keep viper exact: multiply by 15-bit halves, sign-extend each signed load with
`(v & LIMIT) - (v & ONE)`, and negate with `0 - v`. Viper neither inlines nor imports constants,
so each kernel writes `mul` out (as `2 * a_high * b_high + ...`), and its module repeats ONE and LIMIT.
"""

from hubbub_node.compat import const, micropython

ONE = const(1 << 29)
LIMIT = const((1 << 29) - 1)
NO_READING = const(-(1 << 29))  # In a sample or an estimate: there is none of this quantity.
COUNTER_MASK = const((1 << 30) - 1)


@micropython.viper
def mul(a: int, b: int) -> int:
    """a * b / ONE for a and b within +/-ONE, rounded to nearest: a bare shift would drift down."""
    a_high, a_low = a >> 15, a & 0x7FFF
    b_high, b_low = b >> 15, b & 0x7FFF
    return 2 * a_high * b_high + ((a_high * b_low + a_low * b_high + (a_low * b_low >> 15) + 0x2000) >> 14)


@micropython.viper
def divide(a: int, b: int) -> int:
    """a * ONE / b for b > 0, rounded to nearest, and +/-LIMIT where that is out of range."""
    rest = a if a >= 0 else 0 - a
    quotient = LIMIT
    if rest < b:
        quotient = 0
        for _ in range(30):
            rest <<= 1
            quotient <<= 1
            if rest >= b:
                rest -= b
                quotient |= 1
        quotient = (quotient + 1) >> 1
        if quotient > LIMIT:
            quotient = LIMIT
    return quotient if a >= 0 else 0 - quotient


def clamp(value: int, limit: int = LIMIT) -> int:
    return limit if value > limit else -limit if value < -limit else value


def halved(value: int, times: int) -> int:
    """value / 2**times, rounded to nearest."""
    if times <= 0:
        return value
    return ((value >> (times - 1)) + 1) >> 1 if times <= 30 else 0


def after(count: int) -> int:
    """The next value of a 30-bit counter."""
    return count + 1 if count < COUNTER_MASK else 0


def newer(count: int, than: int) -> bool:
    """Order two values of a 30-bit counter, across its wrap."""
    return 0 < (count - than) & COUNTER_MASK < ONE
