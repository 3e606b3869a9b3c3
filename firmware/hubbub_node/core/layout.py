"""Byte layouts. Each frame and record is declared once, and the node, the host and the docs all read that."""

from struct import calcsize

from hubbub_node.compat import TYPE_CHECKING, const, micropython, ptr8, ptr32

if TYPE_CHECKING:
    from hubbub_node.core.port import Values

# Places in a layout's `shape`.
_FIXED_BYTES = const(0)
_ITEM_BYTES = const(1)
_FIELDS = const(2)
_WIDTHS = const(3)


class Layout:
    """Little-endian fields, such as "hops:i flags:B", then optionally a count byte and a vector, such as "w:i".

    Codes are struct's B, H and i. An `i` stays within +/-2**30, where MicroPython's integers need no heap.
    A decoded body holds the fields, then the count, then the vector's items from index `vector_at`.
    """

    name = ""
    item_bytes = 0

    def __init__(self, name: str, kind: int, fields: str = "", vector: str = "", shape: bytes = b"") -> None:
        """Flashing gives the `shape` in place of the texts. An object of up to 4 attributes takes less heap."""
        codes = "".join(field[-1] for field in fields.split()) + ("B" if vector else "")
        self.fields, self.vector, self.codes = fields, vector, codes  # Host only.
        if not shape:
            widths = bytes(calcsize("<" + code) for code in codes)
            shape = bytes((sum(widths), calcsize("<" + vector[-1]) if vector else 0, len(widths))) + widths
        self.kind, self.shape = kind, shape  # The shape is for the kernels.
        self.fixed_bytes, self.vector_at = shape[_FIXED_BYTES], shape[_FIELDS]
        if name:
            self.name = name
        if shape[_ITEM_BYTES]:
            self.item_bytes = shape[_ITEM_BYTES]

    def names(self) -> list[str]:  # Host only.
        return [field[:-2] for field in self.fields.split()]

    def write(self, buffer: bytearray, at: int, fields: "Values", vector: "Values" = (), count: int = 0) -> int:
        """Pack the fields and the vector's first `count` items, and return where they end."""
        if at + self.fixed_bytes + count * self.item_bytes > len(buffer):
            raise ValueError("buffer too small")
        return _pack(buffer, at, self.shape, fields, vector, count)


@micropython.viper
def _pack(buffer: ptr8, at: int, shape: ptr8, fields: object, vector: object, count: int) -> int:
    places, item_bytes = shape[_FIELDS], shape[_ITEM_BYTES]
    for index in range(places + count if item_bytes else places):
        width = shape[_WIDTHS + index] if index < places else item_bytes
        if index >= places:
            value = int(vector[index - places])  # type: ignore[index]
        elif item_bytes and index == places - 1:
            value = count
        else:
            value = int(fields[index])  # type: ignore[index]
        buffer[at] = value & 255
        if width > 1:
            buffer[at + 1] = value >> 8 & 255
        if width > 2:
            buffer[at + 2] = value >> 16 & 255
            buffer[at + 3] = value >> 24 & 255
        at += width
    return at


@micropython.viper
def unpack(buffer: ptr8, at: int, end: int, shape: ptr8, body: ptr32, room: int) -> bool:
    """Decode into `body`, unless the length is not exactly right or the body would have more words than `room`.

    Integers of 1 or 2 bytes are unsigned, and those of 4 are signed.
    """
    places, item_bytes = shape[_FIELDS], shape[_ITEM_BYTES]
    if end - at < shape[_FIXED_BYTES]:
        return False
    count = buffer[at + shape[_FIXED_BYTES] - 1] if item_bytes else 0
    if end - at != shape[_FIXED_BYTES] + count * item_bytes or places + count > room:
        return False
    for index in range(places + count):
        width = shape[_WIDTHS + index] if index < places else item_bytes
        value = buffer[at]
        if width > 1:
            value |= buffer[at + 1] << 8
        if width > 2:
            value |= (buffer[at + 2] << 16) | (((buffer[at + 3] ^ 0x80) - 0x80) << 24)
        body[index] = value
        at += width
    return True


@micropython.viper
def copy(target: ptr8, at: int, source: ptr8, start: int, end: int) -> int:
    """Return where the copy ends. Within one buffer, it may only move bytes down. A slice would allocate."""
    while start < end:
        target[at] = source[start]
        at += 1
        start += 1
    return at
