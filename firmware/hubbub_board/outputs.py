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
    def __init__(self, node: "Any") -> None:
        super().__init__(node.node if "field" in node.config else node)
        self._light = "within" in self.settings and load("hubbub_board.light").Light(self.settings)
        sys.modules.pop(self.settings["module"], None)  # As after a reset, even if only the node has booted.
        self.look(ticks_ms())  # type: ignore[arg-type,unused-ignore]

    def serve(self, host_at: "Any") -> None:
        """On a desk, `host_at` is when the host last spoke. The readings come from there."""
        now: Any = ticks_ms()
        if ticks_diff(now, self.looked_at) >= self.settings["every_ms"]:  # type: ignore[arg-type,unused-ignore]
            self.is_unfed = host_at is not None and not 0 <= ticks_diff(now, host_at) < _HOST_GONE_MS
            self.look(now)
            if self._light:
                self._light.show(self)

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
