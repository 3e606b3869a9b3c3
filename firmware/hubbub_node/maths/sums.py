"""Exact sums of products. Each is three words, high * 2**58 + middle * 2**29 + low, however small or many its terms.

A symmetric or triangular matrix is stored as its lower triangle, line by line: (i, j) is at `triangle(i) + j`.
"""

from hubbub_node.compat import const, micropython, ptr32

_ONE = const(1 << 29)
_LIMIT = const((1 << 29) - 1)
_HIGH_MAX = const(1 << 26)


def triangle(lines: int) -> int:
    return lines * (lines + 1) >> 1


def sum_at(sums: ptr32, index: int) -> int:
    """As a long integer, which takes heap."""
    index *= 3
    return ((sums[index] << 29 | sums[index + 1]) << 29) + sums[index + 2]


def set_sum(sums: ptr32, index: int, value: int) -> None:
    index *= 3
    sums[index] = max(-_HIGH_MAX, min(value >> 58, _HIGH_MAX))
    sums[index + 1], sums[index + 2] = value >> 29 & _LIMIT, value & _LIMIT


@micropython.viper
def take_shifted(sums: ptr32, index: int, pair: ptr32, at: int, shift: int) -> object:
    """pair[at] * 2**29 + pair[at + 1] = sums[index] / 2**shift, rounded to nearest, for a shift of up to 29."""
    index *= 3
    most, rest = (1 << shift) - 1, 29 - shift
    low = sums[index + 2] + (1 << shift >> 1)
    middle = sums[index + 1] + (low >> 29)
    high = (sums[index] & _LIMIT) - (sums[index] & _ONE) + (middle >> 29)
    high = most if high > most else 0 - most - 1 if high < 0 - most - 1 else high
    pair[at] = (high << rest) + ((middle & _LIMIT) >> shift)
    pair[at + 1] = ((middle & most) << rest) + ((low & _LIMIT) >> shift)
    return None


@micropython.viper
def add_shifted(sums: ptr32, index: int, pair: ptr32, at: int, shift: int) -> object:
    """sums[index] += (pair[at] * 2**29 + pair[at + 1]) * 2**shift, for a shift of up to 29."""
    index *= 3
    high, low, rest = (pair[at] & _LIMIT) - (pair[at] & _ONE), pair[at + 1] & _LIMIT, 29 - shift
    total = sums[index + 2] + ((low & (_LIMIT >> shift)) << shift)
    sums[index + 2] = total & _LIMIT
    total = (total >> 29) + sums[index + 1] + (low >> rest) + ((high & (_LIMIT >> shift)) << shift)
    sums[index + 1] = total & _LIMIT
    total = (total >> 29) + (sums[index] & _LIMIT) - (sums[index] & _ONE) + (high >> rest)
    sums[index] = _HIGH_MAX if total > _HIGH_MAX else 0 - _HIGH_MAX if total < 0 - _HIGH_MAX else total
    return None


@micropython.viper
def add_products(sums: ptr32, row: ptr32, count: int) -> object:
    """sums[i][j] += row[i] * row[j], for j <= i < count."""
    at = 0
    for i in range(count):
        a = row[i]
        a_high, a_low = ((a & _LIMIT) - (a & _ONE)) >> 15, a & 0x7FFF
        for j in range(i + 1):
            b = row[j]
            b_high, b_low = ((b & _LIMIT) - (b & _ONE)) >> 15, b & 0x7FFF
            b = a_low * b_low
            low = sums[at + 2] + (b & 0x7FFF)
            b = a_high * b_low + a_low * b_high + (b >> 15)
            low += (b & 0x3FFF) << 15
            sums[at + 2] = low & _LIMIT
            low = sums[at + 1] + 2 * a_high * b_high + (b >> 14) + (low >> 29)
            sums[at + 1] = low & _LIMIT
            sums[at] = (sums[at] & _LIMIT) - (sums[at] & _ONE) + (low >> 29)
            at += 3
    return None


@micropython.viper
def multiply(sums: ptr32, matrix: ptr32, vector: ptr32, first: int, count: int, transposed: int) -> object:
    """sums = T vector, or T^T vector, for a triangular T. `matrix` and `sums` begin with line `first` of T."""
    at = to = 0
    for i in range(first, count):
        j, end = 0, i + 1
        if transposed:
            at, j, end = i * (i + 3) >> 1, i, count
        high = middle = low = 0
        while j < end:
            a, b = matrix[at], vector[j]
            a_high, a_low = ((a & _LIMIT) - (a & _ONE)) >> 15, a & 0x7FFF
            b_high, b_low = ((b & _LIMIT) - (b & _ONE)) >> 15, b & 0x7FFF
            a = a_low * b_low
            b = a_high * b_low + a_low * b_high + (a >> 15)
            low += (a & 0x7FFF) + ((b & 0x3FFF) << 15)
            middle += 2 * a_high * b_high + (b >> 14) + (low >> 29)
            high += middle >> 29
            middle &= _LIMIT
            low &= _LIMIT
            j += 1
            at += j if transposed else 1
        sums[to] = high
        sums[to + 1] = middle
        sums[to + 2] = low
        to += 3
    return None


@micropython.viper
def narrow(sums: ptr32, words: ptr32, count: int, shift: int) -> int:
    """words = sums / 2**shift, rounded to nearest, or LIMIT where that does not fit. Return the largest magnitude."""
    largest = 0
    at = 0
    is_fine = shift < 29
    if not is_fine:
        shift -= 29
    for index in range(count):
        high, low = (sums[at] & _LIMIT) - (sums[at] & _ONE), sums[at + 1]
        if is_fine:  # The lower two words, if they hold it all.
            high, low = _LIMIT if (high + 1) >> 1 else low + (high << 29), sums[at + 2]
        at += 3
        if shift > 29:
            value = (high + (1 << (shift - 30))) >> (shift - 29)
        elif high >= 1 << shift or high < 0 - (1 << shift):
            value = _LIMIT
        else:
            value = (high << (29 - shift)) + ((low + (1 << shift >> 1)) >> shift)
        size = value if value > 0 else 0 - value
        if size >= _LIMIT:
            value = size = _LIMIT
        words[index] = value
        if size > largest:
            largest = size
    return largest
