"""`average` with several quantities or statistics. It needs no more frames, since each node holds every reading."""

from hubbub_node.algorithms.averaging.average import Average
from hubbub_node.compat import TYPE_CHECKING, load
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.maths.fixed import NO_READING
from hubbub_node.maths.wide import mean_of, narrow

if TYPE_CHECKING:
    from typing import Any


class Several(Average):
    """The estimate has each statistic of the first quantity, then each of the second, and so on."""

    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        known: dict[str, Any] = {"mean": mean_of, "min": min, "max": max, "count": len}
        if "std_module" in settings:
            known["std"] = load(settings["std_module"]).deviation
        if "percentile_module" in settings:
            known["percentile"] = load(settings["percentile_module"]).percentile
        if "trimmed_mean_module" in settings:
            known["trimmed_mean"] = load(settings["trimmed_mean_module"]).trimmed_mean
        self._statistics = [(known[asked[0]], asked[1:]) for asked in settings["statistics"]]
        self._estimate = [0] * (self.table.quantities * len(self._statistics))
        self._has_readings = False

    def answer(self) -> Values | None:
        table = self.table
        if table.has_changed:
            table.has_changed = self._has_readings = False
            at = 0
            for quantity in range(table.quantities):
                readings = table.readings(quantity)
                self._has_readings |= bool(readings)
                for function, arguments in self._statistics:
                    is_known = readings or function is len
                    self._estimate[at] = narrow(function(readings, *arguments)) if is_known else NO_READING
                    at += 1
        return self._estimate if self._has_readings else None


ALGORITHM = Several
