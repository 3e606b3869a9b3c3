"""A user's numbers as the node's words. A float travels as the bits of a 32-bit one."""

from array import array
from struct import pack, unpack

from hubbub_node.compat import TYPE_CHECKING
from hubbub_node.layout import Layout

if TYPE_CHECKING:
    from typing import Any

OWN_EVENT = Layout("own_event", 23, "", "text:B")  # JSON: the name, and the details.


def bits_of(value: "Any") -> int:
    """Through an array, which overflows to infinity on both interpreters, where CPython's `pack` raises."""
    bits: int = unpack("<i", array("f", (value,)))[0]
    return bits


def float_of(bits: int) -> float:
    value: float = unpack("<f", pack("<i", bits))[0]
    return value


def plain(value: "Any") -> "Any":
    """As JSON can hold it."""
    if value is None or isinstance(value, (str, int, bool)):  # On MicroPython a bool is no int.
        return value
    if not isinstance(value, float) and hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, (list, tuple, array)):
        return [plain(item) for item in value]
    if not isinstance(value, float):
        raise TypeError("an event can hold numbers, text and lists of them, but not %r" % (value,))
    return value if value - value == 0 else str(value)
