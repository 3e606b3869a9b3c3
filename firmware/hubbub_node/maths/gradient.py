"""The gradient of the squared errors on all the rows of a node."""

from hubbub_node.compat import const, micropython, ptr32

_ONE = const(1 << 29)
_LIMIT = const((1 << 29) - 1)


@micropython.viper
def set_gradient(matrix: ptr32, w: ptr32, gradient: ptr32, count: int) -> int:
    """Set gradient = R w - p, where `matrix` is the lower triangle of R and then p, all within +/-2**28 / count.

    Return L = max(5/8 min(trace R, largest row sum of |R|), trace R / count). That is at least 5/8 of R's largest
    eigenvalue, so the step w - gradient / L is stable.
    """
    trace = 0
    widest_row = 0
    for i in range(count):
        at = i * (i + 1) >> 1
        total = 0
        width = 0
        for j in range(count):  # total = sum of R[i][j] w[j]
            a, b = (matrix[at] & _LIMIT) - (matrix[at] & _ONE), w[j]
            a_high, a_low = a >> 15, a & 0x7FFF
            b_high, b_low = ((b & _LIMIT) - (b & _ONE)) >> 15, b & 0x7FFF
            total += 2 * a_high * b_high + ((a_high * b_low + a_low * b_high + (a_low * b_low >> 15) + 0x2000) >> 14)
            width += a if a > 0 else 0 - a
            if i == j:
                trace += a
            at += 1 if j < i else j + 1
        gradient[i] = total - ((matrix[at] & _LIMIT) - (matrix[at] & _ONE))  # The column goes on into p.
        if width > widest_row:
            widest_row = width
    bound = ((trace if trace < widest_row else widest_row) * 5) >> 3
    mean = trace // count  # The best weight where the node's rows look like everyone's.
    return bound if bound > mean else mean
