"""The names that the firmware's own give way to on a board.

MicroPython keeps each distinct name on the heap, unless its ROM has that name already. So names are borrowed from the
ESP32 port's built-in modules: errno, uctypes, framebuf, deflate and math. Where a ROM lacks one, it only costs heap.
"""

from collections.abc import Container, Iterator
from itertools import chain, count

_CONSTANTS = """
EIO EPERM EBADF ENOENT EAGAIN ENOMEM EACCES EEXIST ENODEV EISDIR EINVAL ENOBUFS ENOTCONN EALREADY ETIMEDOUT EOPNOTSUPP
EADDRINUSE ECONNRESET EINPROGRESS ECONNABORTED ECONNREFUSED EHOSTUNREACH PTR INT UINT VOID INT8 UINT8 INT16 UINT16 INT32
UINT32 INT64 UINT64 BFINT8 BFUINT8 BFINT16 BFUINT16 BFINT32 BFUINT32 BF_POS BF_LEN FLOAT32 FLOAT64 SHORT USHORT LONG
ULONG LONGLONG ULONGLONG NATIVE BIG_ENDIAN LITTLE_ENDIAN MVLSB GS8 RGB565 GS2_HMSB GS4_HMSB MONO_VLSB MONO_HLSB
MONO_HMSB ZLIB GZIP
"""
_FUNCTIONS = """
sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf erfc gamma lgamma expm1 log2 log10 fabs fmod modf
frexp ldexp trunc copysign degrees radians isnan isinf isclose isfinite factorial polar rect phase hline vline blit
ellipse poly pixel scroll fill_rect addressof bytes_at bytearray_at sizeof heapify heappop heappush a2b_base64
b2a_base64 isalpha isdigit islower isspace isupper lstrip rsplit rindex rfind popitem splitlines rpartition isdisjoint
issubset issuperset difference_update intersection_update symmetric_difference symmetric_difference_update
"""
IN_ROM = (*_CONSTANTS.split(), *_FUNCTIONS.split())  # Constants first, since no user's attribute is named so.


def short_names(taken: Container[str] = ()) -> Iterator[str]:
    return (name for name in chain(IN_ROM, (f"_{number}" for number in count())) if name not in taken)
