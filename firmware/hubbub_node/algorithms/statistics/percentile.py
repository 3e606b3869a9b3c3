"""A percentile, by linear interpolation between the two nearest ranks. The median is one."""

from hubbub_node.compat import const

WHOLE = const(100_000)  # As a share, the 100th percentile.


def percentile(readings: list[int], share: int) -> int:
    readings.sort()
    place = (len(readings) - 1) * share
    below, rest = readings[place // WHOLE], place % WHOLE
    return below + ((readings[place // WHOLE + 1] - below) * rest + WHOLE // 2) // WHOLE if rest else below
