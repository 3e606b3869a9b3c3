"""What a driver gives the field layer, beyond a node's Port. Types only: a board never imports this."""

from typing import Protocol

from hubbub_node.core.port import Port


class FieldPort(Port, Protocol):
    def now_ms(self) -> int:
        """Ticks that wrap at 2**30, and go on during sleep."""

    def set_radio(self, on: bool) -> None:
        """It is on at boot. While it is off, the driver may sleep until the next timer, keeping its RAM."""

    def rssi(self) -> int:
        """Of the frame that is being received, in dBm; 0 where unknown."""

    def keep_highest(self, name: str, number: int) -> int:
        """Keep this run's highest number of that name through resets, and return it."""


class FlashStore(Protocol):
    """A file in flash."""

    def size(self) -> int: ...

    def read(self, at: int, count: int) -> bytes: ...

    def append(self, data: memoryview) -> None:
        """A power cut may leave any first part of the data. Raises OSError where there is no room."""
