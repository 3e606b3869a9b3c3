"""Words that hold a reading however wild: exact up to LINEAR, and beyond that like a float with 18 bits of fraction.

Their order is that of the numbers, and they stay within +/-2**28. A board needs long integers only for wild ones.
"""

from hubbub_node.compat import const

LINEAR = const(1 << 27)
FRACTION_BITS = const(18)
FIRST_SHIFT = const(9)  # Just beyond LINEAR, a step of the word is 2**9.


def widen(word: int) -> int:
    beyond = abs(word) - LINEAR
    if beyond <= 0:
        return word
    size = ((1 << FRACTION_BITS) + beyond % (1 << FRACTION_BITS)) << (FIRST_SHIFT + (beyond >> FRACTION_BITS))
    return size if word > 0 else -size


def narrow(number: int) -> int:
    """The nearest word."""
    if abs(number) <= LINEAR:
        return number
    word, halves = LINEAR, abs(number) >> FIRST_SHIFT - 1  # With one more bit, for rounding.
    while halves >> FRACTION_BITS + 2:
        word, halves = word + (1 << FRACTION_BITS), halves >> 1
    word += (halves + 1 >> 1) - (1 << FRACTION_BITS)
    return word if number > 0 else -word


def mean_of(numbers: list[int]) -> int:
    return (sum(numbers) + (len(numbers) >> 1)) // len(numbers)
