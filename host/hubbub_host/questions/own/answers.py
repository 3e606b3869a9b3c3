"""The answers of a user's target function: from their file while it is loaded, and afterwards from the log."""

import hashlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.runlog.log import RunLog

# By their names in the log, each with what the verdict calls it.
BUILT_IN: dict[str, tuple[Callable[[list[float]], float], str]] = {
    "max": (max, "maximum"),
    "min": (min, "minimum"),
    "sum": (sum, "sum"),
    "len": (len, "count"),
}
METHOD = "method"


def describe_target(target: object) -> dict[str, str]:
    """For the log's meta."""
    known = ({"target": name, "goal": goal} for name, (function, goal) in BUILT_IN.items() if target is function)
    return next(known, {"target": METHOD, "goal": "target"})


def loaded_factory(log: RunLog) -> Any:
    """The AlgorithmFactory of the run's file, if this process has loaded that."""
    module = log.meta.own.module if log.meta.own else ""
    return sys.modules[module].ALGORITHM if module.startswith("hubbub_user_") and module in sys.modules else None


class Answers:
    def __init__(self, log: RunLog, width: int = 0) -> None:
        """The function gives a list of `width` numbers, or with 0 a number."""
        stored, factory = log.own_targets(), loaded_factory(log)
        self.by_digest = stored or {}
        self._places = [bytes([place]) for place in range(width)] or [b""]
        self._function: Callable[..., list[float]] | None = None
        if stored is None and factory and log.meta.own and log.meta.own.target == METHOD:
            self._function = factory.target_function(log.meta.settings, len(log.names), width)

    def of(self, case: Floats, arguments: Callable[[], tuple[Any, ...]]) -> list[float]:
        """`case` tells these arguments from all others of the run."""
        digest = hashlib.blake2b(case.tobytes(), digest_size=12).digest()
        keys = [digest + place for place in self._places]
        if keys[0] not in self.by_digest and self._function:
            self.by_digest.update(zip(keys, self._function(*arguments()), strict=True))
        return [self.by_digest.get(key, np.nan) for key in keys]
