"""All that differs between MicroPython and CPython. Only node.py, port.py and recall.py also ask where they run."""

import sys
from array import array

# Flashing writes the values of these two into the code.
TYPE_CHECKING = False  # Host only.
ON_MICROPYTHON = sys.implementation.name == "micropython"  # Host only.

# MicroPython's compiler knows `micropython.viper`, `const`, `ptr8` and `ptr32` by name and never looks them up.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., object])
    ptr32 = array[int]
    ptr8 = Any  # Any buffer.
else:
    ptr32 = array  # Host only.
    ptr8 = bytearray  # Host only.


class micropython:  # Host only.
    @staticmethod
    def viper(function: "Function") -> "Function":
        return function


def const(value: int) -> int:  # Host only.
    return value


def load(module: str) -> "Any":
    """Import a module by name. MicroPython has no importlib."""
    __import__(module)
    return sys.modules[module]


def words(count: int, fill: int = 0) -> ptr32:
    """An array of words, which are 32-bit integers, as the kernels take."""
    if not ON_MICROPYTHON:  # Host only.
        return array("i", (fill,)) * count
    values = array("i", range(count))
    for index in range(count):
        values[index] = fill
    return values
