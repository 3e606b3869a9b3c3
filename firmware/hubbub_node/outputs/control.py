"""Giving the user's function the node's estimate whenever it changes, or None when there is no fresh one."""

from math import isfinite

from hubbub_node.compat import TYPE_CHECKING, const, load
from hubbub_node.core.node import Node
from hubbub_node.core.port import Values
from hubbub_node.maths.fixed import COUNTER_MASK, NO_READING
from hubbub_node.outputs.records import AGREED, FRESH, HIGH, NOT_FRESH, OUTPUT, OUTPUT_FAILED

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_TEXT_BYTES = const(120)
_LOAD_AGAIN_MS = const(30_000)


class Outputs:
    """It only watches its node, for one boot. A driver calls `look` every `every_ms` while it is awake, and `stop`."""

    # A subclass gives these. The first runs the user's file and returns its globals.
    load_file: "Callable[..., dict[str, Any]]"
    line_of: "Callable[..., int]"  # The user's line at which an exception was raised, or 0.

    def __init__(self, node: Node) -> None:
        self._node = node
        self.settings = settings = node.config["outputs"]
        self.values: list[float | None] | None = None  # The fresh estimate, in the user's units.
        self.state = NOT_FRESH
        self.looked_at = 0
        self.is_unfed = False  # For a driver to set while the node cannot get readings.
        self.pins: list[Any] = []
        self._first_levels: list[int] = []
        self._function: Any = None
        self._tried_at = self._heard_at = -1
        self._seqs = list(node.inbox.last_seqs)
        self._words: list[int] | None = None
        self._logged: Any = None
        self._failed: list[tuple[int, str]] = []
        self._agreement = "within" in settings and load("hubbub_node.outputs.agreement").Agreement(self, node)

    def look(self, now_ms: int) -> None:
        self.looked_at = now_ms
        is_load_due = self._tried_at < 0 or (now_ms - self._tried_at) & COUNTER_MASK > _LOAD_AGAIN_MS
        if self.settings["module"] and not self._function and is_load_due:
            self._load()
        self._follow(self._fresh_estimate())

    def stop(self) -> None:
        self._follow(None)

    def decoded(self, words: Values) -> "list[float | None] | None":
        """The decoder has an offset and a factor for each word, or for a fit a whole row of factors."""
        form, values = self.settings["words"], []
        if form == "exponent":  # As in maths/basis.py.
            scaled: Any = [word * 2.0 ** min(words[-2], 64) for word in words[:-2]]
            scaled[0] += 2.0 * words[-1]
            words = scaled
        for at, line in enumerate(self.settings["decoder"]):
            value: Any = words[at]
            if form == "floats":
                value = load("hubbub_node.maths.floats").float_of(value)
            elif len(line) > 2 or form == "exponent":
                value = sum(line[1 + index] * words[index] for index in range(len(words)))
            elif value != NO_READING:
                value = line[1] * (load("hubbub_node.maths.wide").widen(value) if form == "wide" else value)
            else:
                value = None
            values.append(line[0] + value if value is not None and isfinite(value) else None)
        # Counts of readings are no estimate where all else is missing.
        return None if values.count(None) >= self.settings["lacking"] else values

    def _fresh_estimate(self) -> Values | None:
        node, stale_ms = self._node, self.settings["stale_ms"]
        algorithm: Any = node.algorithm
        if node.inbox.last_seqs != self._seqs:
            self._seqs[:] = node.inbox.last_seqs
            self._heard_at = self.looked_at
        elif (self.looked_at - self._heard_at) & COUNTER_MASK > stale_ms:
            self._heard_at = -1
        if not node.config["module"] or algorithm.spoiled or self.is_unfed or (stale_ms and self._heard_at < 0):
            return None
        estimate: Values | None = algorithm.estimate()
        is_alone = self.settings["has_members"] and algorithm.table.members < 2
        # Once its own has expired, such a node cannot tell whether anybody has a reading left.
        is_blind = (
            self.settings["needs_reading"] and getattr(getattr(algorithm, "user", algorithm), "reading", 0) is None
        )
        return None if is_alone or is_blind else estimate

    def _follow(self, estimate: Values | None) -> None:
        words = None if estimate is None else list(estimate)
        if words != self._words:
            self._words, values = words, self.decoded(words) if words else None
            if values != self.values:
                self.values = values
                self._tell()
        self.state = NOT_FRESH if not self.values else AGREED if self._agreement and self._agreement.holds() else FRESH
        now = self.state, self._levels()
        if now != self._logged:
            self._logged = now
            self._node.port.log(OUTPUT, now[:1], now[1])

    def _load(self) -> None:
        self._tried_at = self.looked_at
        try:
            names = self.load_file()
            self.pins = [names[name] for name in self.settings["pins"]]
            self._first_levels, self._function = self._levels(), names["on_estimate"]
        except (Exception, SystemExit) as error:
            self.pins = []
            self._fail(error)
        self._tell()

    def _tell(self) -> None:
        """Where the function fails it is given None, and if that fails too the pins go back to their first levels."""
        estimate: Any = self.values
        if estimate and self.settings["names"]:
            estimate = dict(zip(self.settings["names"], estimate))
        elif estimate:
            estimate = estimate[:] if self.settings["is_list"] else estimate[0]
        if self._function and not self._call(estimate) and (estimate is None or not self._call(None)):
            for pin, level in zip(self.pins, self._first_levels):
                self._call(level, getattr(pin, "duty_u16", None) or pin.value)

    def _call(self, argument: "Any", function: "Any" = None) -> bool:
        try:
            (function or self._function)(argument)
        except (Exception, SystemExit) as error:
            self._fail(error)
            return False
        return True

    def _levels(self) -> list[int]:
        try:
            return [pin.duty_u16() if hasattr(pin, "duty_u16") else HIGH * pin.value() for pin in self.pins]
        except Exception:  # A PWM that was switched off cannot be asked.
            return []

    def _fail(self, error: BaseException) -> None:
        """Each line's kind of exception is logged once in a boot."""
        failure = self.line_of(error), type(error).__name__
        if failure not in self._failed:
            self._failed.append(failure)
            text = ("%s: %s" % (failure[1], error)).encode()
            self._node.port.log(OUTPUT_FAILED, failure[:1], text[:_TEXT_BYTES])
