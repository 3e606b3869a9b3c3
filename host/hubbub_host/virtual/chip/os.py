"""`os` as on an ESP32."""

from collections import namedtuple

from . import native
from .link import state

_Uname = namedtuple("_Uname", ("sysname", "nodename", "release", "version", "machine"))
_DESKTOP_ONLY = ("errno", "getenv", "putenv", "system", "unsetenv", "VfsPosix")


def uname() -> _Uname:
    release = ".".join(str(part) for part in native.sys.implementation.version[:3])
    return _Uname("esp32", "esp32", release, "v" + release, state["machine"])


def sync() -> None:
    pass


def __getattr__(name: str) -> object:
    if name in _DESKTOP_ONLY:
        raise AttributeError(name)
    return getattr(native.os, name)
