"""A node's state as text, so that a replay can begin long after the boot. The host's replay/state.py reads it."""

from array import array

from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PIECE_BYTES = const(240)
_IDS_A_LIST = const(16)
_DEPTH_MAX = const(12)  # A board's stack is small.


def write_state(node: Node, put: "Callable[[bytes], None]") -> None:
    """JSON, in pieces. A container is [its type's name, items...], and [n] is the n-th container once more.

    What never changes is left out, and so is the key: as [] in a list or dict, and altogether as an attribute.
    Names are labels only. The run's log lists them, so the host does not need today's code to use the same ones.
    """
    fixed = [id(part) for part in (node.config, node.port, node.sealer, node.layouts, node.handlers, node.timers)]
    seen: list[list[int]] = [[]]  # Their ids, in short lists, since a heap in use may have only narrow gaps.
    piece = bytearray()

    def write(text: str) -> None:
        for byte in text.encode():
            piece.append(byte)
            if len(piece) == _PIECE_BYTES:
                put(bytes(piece))
                piece[:] = b""

    def is_fixed(value: "Any") -> bool:
        return id(value) in fixed or callable(value) or isinstance(value, (Layout, str, bytes))

    def walk(value: "Any", depth: int) -> None:
        if value is None or isinstance(value, (bool, int)):
            write("null" if value is None else str(value).lower())
            return
        for at in range(len(seen)):
            if id(value) in seen[at]:
                write("[%d]" % (_IDS_A_LIST * at + seen[at].index(id(value))))
                return
        if is_fixed(value):
            write("[]")
        elif depth > _DEPTH_MAX or not (
            isinstance(value, (list, tuple, array, bytearray, dict)) or hasattr(value, "__dict__")
        ):
            write('"%s"' % type(value).__name__)
        else:
            if len(seen[-1]) == _IDS_A_LIST:
                seen.append([])
            seen[-1].append(id(value))
            write('["%s"' % type(value).__name__)
            if isinstance(value, dict):
                for key in value:
                    write(',"%s",' % key if isinstance(key, str) else ",")
                    if not isinstance(key, str):
                        walk(key, depth + 1)
                        write(",")
                    walk(value[key], depth + 1)
            elif isinstance(value, (list, tuple, array, bytearray)):
                for item in value:
                    write(",")
                    walk(item, depth + 1)
            else:
                for name in value.__dict__:
                    if not is_fixed(getattr(value, name)):
                        write(',"%s",' % name)
                        walk(getattr(value, name), depth + 1)
            write("]")

    walk(node, 0)
    put(bytes(piece))
