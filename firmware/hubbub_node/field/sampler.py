"""Reading a sensor: its columns are calibrated and checked one by one, and a reading expires after missed samples."""

from array import array
from math import isfinite, ldexp

from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.core.port import Config, Values
from hubbub_node.maths.fixed import NO_READING, clamp

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

MATRIX_BITS = const(32)
MISSED_MAX = const(3)  # A reading expires at this many failed reads in a row.
COLUMNS_MAX = const(63)  # As many as one record of the log holds.
BATTERY = "battery_v"
_NAN = float("nan")


def row_of(steps: Values, matrix: list[list[int]]) -> list[int]:
    """Each line of the matrix is a constant, and then a factor for each column."""
    row = []
    for line in matrix:
        total = line[0]
        for at in range(len(steps)):
            total += line[1 + at] * steps[at]
        row.append(clamp(total >> MATRIX_BITS))
    return row


class Sampler:
    """Each of the settings' columns is a name, gain, offset, low, high, and the shift and middle of a fine grid.

    The first of them make up the node's row, which follows exactly from `values` on any interpreter. `names` has
    these columns, then the battery, and then those without a range as the sensor first gives them. The other lists go
    by column too.
    """

    def __init__(self, settings: Config, read: "Any") -> None:
        self._settings = settings
        self._read = read
        self.read_battery: Callable[[], float] | None = None  # In volts at its pin. For the driver to set.
        self.taken_ms = -1  # When the last read was. For a caller with a clock to set.
        self.names: list[str] = []
        self.values = array("f")  # Of the last read, with NaN where it failed.
        self.missed: list[int] = []  # Failed reads in a row.
        self.repeats: list[int] = []  # Reads in a row that gave the value before them.
        self.held = [_NAN] * (len(settings["matrix"][0]) - 1)  # What the node has.
        self.failure = b""  # Why the last read lacks a column that has a range.
        for column in settings["columns"]:
            self._add(column[0])
        if settings["battery"]:
            self._add(BATTERY)

    def sample(self) -> list[int] | None:
        """Read the sensor. Return the node's new row, if it has one."""
        names, columns, battery = self.names, self._settings["columns"], self._settings["battery"]
        self.failure = b""
        try:
            reading = self._read()
            if not isinstance(reading, dict):
                if len(self.held) > 1:
                    raise TypeError("read() gave no dict of columns")
                reading = {names[0]: reading}
        except (Exception, SystemExit) as error:
            self._fail(error)
            reading = {}
        for name in sorted(map(str, reading)):
            if name not in names and _is_number(reading.get(name)) and len(names) < COLUMNS_MAX:
                self._add(name)
        before = self.values[:]
        for at in range(len(names)):
            value: Any = reading.get(names[at])
            if at < len(columns):
                value = self._checked(reading, columns[at])
            elif battery and at == len(columns) and self.read_battery:
                try:
                    value = round(self.read_battery() * battery[1], 3)
                except (OSError, ValueError):  # The sensor's own columns still count.
                    value = None
            self.values[at] = value if _is_number(value) else _NAN
            self.repeats[at] = self.repeats[at] + 1 if self.values[at] == before[at] else 0
        return self.row_for(self.values)

    def row_for(self, values: "Sequence[float]") -> list[int] | None:
        """Take in the values of one read. A fit needs all of its columns, but each quantity stands alone."""
        settings, held, missed, is_news = self._settings, self.held, self.missed, False
        for at in range(len(missed)):
            is_read = at < len(values) and isfinite(values[at])
            missed[at] = 0 if is_read else missed[at] + 1
            if at < len(held) and (is_read or missed[at] == MISSED_MAX):
                shift = settings["columns"][at][5]
                held[at], is_news = ldexp(round(ldexp(values[at], shift)), -shift) if is_read else _NAN, True
        if not is_news or (not settings["expires"] and any(missed[: len(held)])):
            return None
        return self._row()

    def _row(self) -> list[int]:
        held, matrix = self.held, self._settings["matrix"]
        if self._settings["floats"]:  # For a user's algorithm, to which no reading is NaN.
            from hubbub_node.maths.floats import bits_of

            return [bits_of(value) for value in [1.0] * (len(matrix) - len(held)) + held]
        steps = []
        for at in range(len(held)):
            column = self._settings["columns"][at]
            steps.append(int(ldexp(held[at], column[5])) - column[6] if isfinite(held[at]) else 0)
        row = row_of(steps, matrix)
        for at in range(len(held)):
            if not isfinite(held[at]):
                row[at] = NO_READING
        return row

    def _checked(self, reading: "dict[str, Any]", column: "list[Any]") -> "float | None":
        name = column[0]
        if name not in reading:
            self._fail(KeyError("read() gave no %s, only %s" % (name, ", ".join(sorted(map(str, reading))))))
        elif not _is_number(reading[name]):
            self._fail(ValueError("%s is %r" % (name, reading[name])))
        else:
            value: float = reading[name] * column[1] + column[2]
            if column[3] <= value <= column[4]:
                return value
            self._fail(ValueError("%s is %r, outside its range" % (name, value)))
        return None

    def _add(self, name: str) -> None:
        self.names.append(name)
        self.values.append(_NAN)
        self.missed.append(MISSED_MAX)  # After a reset, nobody knows how old the last sample is.
        self.repeats.append(0)

    def _fail(self, error: BaseException) -> None:
        self.failure = self.failure or ("%s: %s" % (type(error).__name__, error)).encode()


def _is_number(value: "Any") -> bool:
    """One that a 32-bit float holds."""
    return isinstance(value, (int, float)) and -3e38 < value < 3e38
