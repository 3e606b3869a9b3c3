"""littlefs on a file that behaves as the chip's flash does."""

from . import waiting
from .link import state
from .messages import FLASH_BLOCK_BYTES
from .native import os, vfs

_BLOCK_COUNT, _BLOCK_SIZE, _BLOCK_ERASE = 4, 5, 6
_ERASED = b"\xff" * 512


class _Flash:
    def __init__(self) -> None:
        self._file = open(state["flash_file"], "r+b")  # noqa: SIM115
        self._blocks = self._file.seek(0, 2) // FLASH_BLOCK_BYTES

    def readblocks(self, block: int, buffer: bytearray, offset: int = 0) -> None:
        self._file.seek(block * FLASH_BLOCK_BYTES + offset)
        self._file.readinto(buffer)

    def writeblocks(self, block: int, buffer: bytearray, offset: int = 0) -> None:
        self._file.seek(block * FLASH_BLOCK_BYTES + offset)
        self._file.write(buffer)

    def ioctl(self, operation: int, block: int) -> int:
        if operation == _BLOCK_COUNT:
            return self._blocks
        if operation == _BLOCK_SIZE:
            return FLASH_BLOCK_BYTES
        if operation == _BLOCK_ERASE:
            self._file.seek(block * FLASH_BLOCK_BYTES)
            for _ in range(FLASH_BLOCK_BYTES // len(_ERASED)):
                self._file.write(_ERASED)
            waiting.block(state["erase_ms"])
        return 0


def mount() -> None:
    """Put the board's files in place of this computer's, formatting the flash on first use as MicroPython does."""
    flash = _Flash()
    vfs.umount("/")
    try:
        vfs.mount(vfs.VfsLfs2(flash), "/")
    except OSError:
        vfs.VfsLfs2.mkfs(flash)
        vfs.mount(vfs.VfsLfs2(flash), "/")
        with open("/boot.py", "w") as file:
            file.write("# This file is executed on every boot (including wake-boot from deepsleep)\n")
    os.chdir("/")
