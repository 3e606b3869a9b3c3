"""A node's outputs on a board. Only a scenario with outputs loads this."""

import io
import sys
from time import ticks_diff, ticks_ms

from hubbub_node.compat import TYPE_CHECKING, const, load
from hubbub_node.outputs.control import Outputs

if TYPE_CHECKING:
    from typing import Any

_HOST_GONE_MS = const(10_000)


class BoardOutputs(Outputs):
    def __init__(self, driver: "Any") -> None:
        node = driver.node
        super().__init__(node.node if "field" in node.config else node)
        self._line = driver.serial_log and driver.line  # On a desk, the readings come through the host.
        self._light = "within" in self.settings and load("hubbub_board.light").Light(self.settings)
        sys.modules.pop(self.settings["module"], None)  # As after a reset, even if only the node has booted.
        self.look(ticks_ms())  # type: ignore[arg-type,unused-ignore]

    def serve(self, now: "Any") -> int:
        """Return the ms until the next look."""
        every_ms: int = self.settings["every_ms"]
        passed_ms: int = ticks_diff(now, self.looked_at)  # type: ignore[arg-type,unused-ignore]
        if passed_ms < every_ms:
            return every_ms - max(passed_ms, 0)
        self.is_unfed = self._line and not 0 <= ticks_diff(now, self._line.host_at) < _HOST_GONE_MS
        self.look(now)
        if self._light:
            self._light.show(self)
        return every_ms

    def stop(self) -> None:
        super().stop()
        if self._light:
            self._light.show(self)

    def hold(self, is_held: bool) -> None:
        """Around a nap, in which an S3, C3 or C6 lets go of any pin that is not held. A held pin cannot change."""
        if is_held:
            self.look(ticks_ms())  # type: ignore[arg-type,unused-ignore]
        for pin in self.pins:
            pin.init(hold=is_held)

    def load_file(self) -> "dict[str, Any]":
        names: dict[str, Any] = __import__(self.settings["module"]).__dict__
        for name in self.settings["pins"] if self.settings["sleeps"] else ():
            names[name].init(hold=False)  # A hold can outlast a reset that came during a nap.
        return names

    def line_of(self, error: BaseException) -> int:
        traceback = io.StringIO()
        sys.print_exception(error, traceback)
        after = traceback.getvalue().split(self.settings["module"] + '.py", line ')
        return int(after[-1].split(",")[0].split()[0]) if len(after) > 1 else 0
