"""The interpreter's own modules, taken before the stand-ins replace them."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

builtins: "Any" = __import__("builtins")
io: "Any" = __import__("io")
micropython: "Any" = __import__("micropython")
os: "Any" = __import__("os")
select: "Any" = __import__("select")
sys: "Any" = __import__("sys")
time: "Any" = __import__("time")
vfs: "Any" = __import__("vfs")

IOBase: "Any" = io.IOBase
