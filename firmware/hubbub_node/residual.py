"""An estimate's error on one row."""

from hubbub_node.compat import const, micropython, ptr32

_ONE = const(1 << 29)
_LIMIT = const((1 << 29) - 1)


@micropython.viper
def residual(w: ptr32, row: ptr32, count: int) -> int:
    """d - u w for a row of u and then d, or LIMIT where a partial sum leaves the range."""
    error = (row[count] & _LIMIT) - (row[count] & _ONE)
    for index in range(count):
        a, b = row[index], w[index]
        a_high, a_low = ((a & _LIMIT) - (a & _ONE)) >> 15, a & 0x7FFF
        b_high, b_low = ((b & _LIMIT) - (b & _ONE)) >> 15, b & 0x7FFF
        error -= 2 * a_high * b_high + ((a_high * b_low + a_low * b_high + (a_low * b_low >> 15) + 0x2000) >> 14)
        if error > _LIMIT or error < 0 - _LIMIT:
            return _LIMIT
    return error
