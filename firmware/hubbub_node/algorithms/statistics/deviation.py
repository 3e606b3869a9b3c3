"""The standard deviation, with N as the divisor."""

from hubbub_node.maths.wide import mean_of


def deviation(readings: list[int]) -> int:
    mean, squares, root = mean_of(readings), 0, 1
    for reading in readings:
        squares += (reading - mean) * (reading - mean)
        root = max(root, 2 * abs(reading - mean))
    # Newton's method, from above, finds twice the root rounded down.
    fourfold = 4 * squares // len(readings)
    while root * root > fourfold:
        root = root + fourfold // root >> 1
    return root + 1 >> 1
