"""The mean without the lowest and the highest tenth of the readings, each rounded down."""

from hubbub_node.maths.wide import mean_of


def trimmed_mean(readings: list[int]) -> int:
    readings.sort()
    return mean_of(readings[len(readings) // 10 : len(readings) - len(readings) // 10])
