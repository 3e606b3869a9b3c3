"""What a driver gives a deployed node, beyond a FieldPort. Types only: a board never imports this."""

from typing import Protocol


class Store(Protocol):
    """A file in flash."""

    def size(self) -> int: ...

    def read(self, at: int, count: int) -> bytes: ...

    def append(self, data: memoryview) -> None:
        """A power cut may leave any first part of the data. Raises OSError where there is no room."""
