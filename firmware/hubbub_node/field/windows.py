"""Shared wake windows without a leader: each node adopts the clock that is furthest ahead. See docs/formats.md."""

from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.core.port import Config, Values
from hubbub_node.field.frames import GATEWAY_CALLS, JOINED, MAJORITY, VOTERS, WINDOW
from hubbub_node.maths.fixed import COUNTER_MASK, divide, mul

if TYPE_CHECKING:
    from hubbub_node.field.layer import FieldNode

_NEVER = const(1 << 29)
_LISTEN_MS = const(30)  # After a call between windows: time for a reply.
_LINGER_MS = const(8)  # After the algorithm is done: time for its last frame to leave.
_ANNOUNCE_MS = const(300)  # After a move to another schedule: time to announce it to the old neighbours.
_CALL_GAP_MS = const(300)  # The shortest window, with its guard.
_NAP_MS_MIN = const(100)
_USAGE_EVERY = const(16)
_VOTE_SHIFT = const(2)  # Votes are counted afresh every 4 cycles.
# After so many windows without a majority, a node widens its guard, searches too, and narrows the guard again.
_WIDEN_AT = const(3)
_SEARCH_AT = const(7)
_NARROW_AT = const(16)
_LOST_MAX = const(1_000_000)
_FEW = const(3)  # With fewer neighbours left, one that goes unheard may have been the only way to others.


class Windows:
    """The shared time is `cycle` and `phase_ms`. A window opens with each cycle, and closes by `awake_ms`."""

    def __init__(self, layer: "FieldNode", settings: Config) -> None:
        self._layer = layer
        self._port = layer.port
        self._every_ms: int = settings["every_ms"]
        self._awake_ms: int = settings["awake_ms"]
        self._least_ms: int = settings.get("least_ms") or self._awake_ms
        self._apart_ms: int = settings["apart_ms"]  # How far two clocks can part in one sleep.
        self._near_ms = self._awake_ms + 2 * self._apart_ms  # A time further off is another schedule.
        # How far a node trails the fastest clock on purpose, so that noise does not drive all rates up.
        self._slack_ms = 8 + self._apart_ms // 40
        nodes = layer.config.get("planned") or layer.config["nodes"]  # Nodes that are added later have no vote.
        self._margin_ms = self._slack_ms + self._apart_ms * (nodes > 1)  # For errors of the forecast.
        self._timer = layer.add_timer(self._plan)
        self._voters = voters = min(nodes, VOTERS)
        is_voter = layer.id < nodes and layer.id * voters % nodes < voters
        self._vote = self.flags = is_voter << layer.id * voters // nodes
        self._lost = _SEARCH_AT - 1  # Windows without a majority.
        self._heard_in = bytearray(layer.config["nodes"])  # By node: the last `_count_number` that it was heard in.
        self._count_number = 1
        self._read_at = layer.port.now_ms()
        self.cycle = self.phase_ms = self.heard_count = self._count = 0
        self._opened = self._whole_until = -1  # Cycles: of the last window, and of the last that a gateway needs.
        self.called_in = self.over_in = -2  # Cycles: when the node last heard a gateway's call, and a round's end.
        self.is_open = True
        self._is_done: bool | None = None
        self._record = [0, 0, 0]
        self._slow_ms = self._rate_q29 = 0  # What this clock loses in a sleep, and the rate that makes up for that.
        self._late_ms = 0  # By how much others have put the clock forward in this cycle.
        self._start_up_ms = self._hold_ms = 0
        self._call_in_ms = _NEVER

    def start(self) -> None:
        self._read_at = self._port.now_ms()
        self._port.set_timer(self._timer, 0)  # The first sample comes before the first window.

    def stamp(self, beacon: list[int]) -> None:
        self._catch_up()
        beacon[0], beacon[1], beacon[2] = self.cycle, self.phase_ms, self.flags

    def hold(self, duration_ms: int) -> None:
        self._catch_up()
        self._hold_ms = max(self._hold_ms, duration_ms)
        self._plan()

    def look(self) -> None:
        """The node has had an input."""
        if self._is_done != self._layer.node.algorithm.done:
            self.hold(_LINGER_MS)

    def hear(self, sender: int, beacon: Values) -> None:
        layer, cycle, phase_ms = self._layer, beacon[0], beacon[1]
        if not (0 <= cycle <= _NEVER and 0 <= phase_ms < self._every_ms):
            return
        self._catch_up()
        ahead_ms = max(-2, min(cycle - self.cycle, 2)) * self._every_ms + phase_ms - self.phase_ms
        if ahead_ms > self._near_ms:
            self._join(sender, cycle, phase_ms)
        elif ahead_ms > 1:
            self._late_ms = min(self._late_ms + ahead_ms, self._every_ms)
            self._set_time(cycle, phase_ms)
        if abs(ahead_ms) > 16 + (self._slack_ms >> 2):  # Pass the later time on.
            self._hold_ms = max(self._hold_ms, 2 * layer.soon_ms)
            layer.beacon_soon(1 + (ahead_ms < -self._awake_ms))
        if ahead_ms < -self._near_ms:  # A stranger, who listens only briefly.
            if self.heard_count < _FEW:
                layer.send_beacon()
            return
        if self._heard_in[sender] != self._count_number:
            self._heard_in[sender] = self._count_number
            self._count += 1
        if cycle == self.cycle:
            self.hear_flags(beacon[2])
        if ahead_ms > 1 or not self.heard_count:
            self._plan()

    def hear_flags(self, flags: int) -> None:
        if flags & GATEWAY_CALLS:
            self._whole_until = self.cycle + 1
        if flags != self.flags:
            self.flags |= flags
            self._layer.beacon_soon(1)
            self._count_votes()

    def _count_votes(self) -> None:
        votes = self.flags & MAJORITY
        for _ in range(self._voters >> 1):
            votes &= votes - 1
        if votes:
            self.flags |= MAJORITY
            self._lost = 0

    def _join(self, sender: int, cycle: int, phase_ms: int) -> None:
        """Move to another schedule. Call once in the old one's next window, for neighbours that miss the news now."""
        if self.is_open:
            self._close()
        self._call_in_ms = self._every_ms - self.phase_ms + _LISTEN_MS
        self._set_time(cycle, phase_ms)
        self._opened = cycle - (phase_ms < self._awake_ms)
        self.flags, self._lost, self._margin_ms = self._vote, _SEARCH_AT - 1, self._slack_ms + 2 * self._apart_ms
        self.heard_count = self._slow_ms = self._rate_q29 = 0
        self._hold_ms = max(self._hold_ms, _ANNOUNCE_MS)
        self._layer.log(JOINED, (sender, cycle))
        self._layer.beacon_soon(4, True)

    def _set_time(self, cycle: int, phase_ms: int) -> None:
        if cycle != self.cycle:
            self.flags = self._vote if (cycle ^ self.cycle) >> _VOTE_SHIFT else self.flags & MAJORITY
        self.cycle, self.phase_ms = cycle, phase_ms

    def _catch_up(self) -> None:
        now = self._port.now_ms()
        passed_ms = (now - self._read_at) & COUNTER_MASK
        if not passed_ms:
            return
        self._read_at = now
        if not self._layer.radio_on:
            passed_ms += mul(passed_ms, self._rate_q29)
        self._hold_ms = max(0, self._hold_ms - passed_ms)
        self._call_in_ms -= passed_ms
        self.phase_ms = phase_ms = self.phase_ms + passed_ms
        if phase_ms >= self._every_ms:
            self._set_time(min(self.cycle + phase_ms // self._every_ms, _NEVER), phase_ms % self._every_ms)

    def _doubt_ms(self) -> int:
        """How much earlier or later than foreseen the others may wake."""
        return max(self._margin_ms, self._apart_ms * (_WIDEN_AT <= self._lost < _NARROW_AT))

    def _plan(self) -> None:
        """Bring the radio and the node into line with the time, and set the timer for the next change."""
        layer = self._layer
        self._catch_up()
        if self._opened != self.cycle:
            self._open()
        self._is_done = layer.node.algorithm.done
        is_needed = (
            self._hold_ms or self.over_in < self.cycle <= self._whole_until or (layer.runs and not self._is_done)
        )
        if self.is_open and (self.phase_ms >= self._awake_ms or not (is_needed or self._least_ms == self._awake_ms)):
            self._close()
        wait_ms = self._awake_ms - self.phase_ms
        if not self.is_open:
            if self._call_in_ms < _NAP_MS_MIN:
                self._call()
            wait_ms = self._every_ms - self.phase_ms
            guard_ms = self._doubt_ms() + min(self._slow_ms, self._slack_ms) + self._start_up_ms
            nap_ms, lost = min(wait_ms - guard_ms, self._call_in_ms), self._lost
            # Calls seldom cross a weak link and back. So a lone node listens for a whole cycle, ever more rarely.
            listens = lost > _SEARCH_AT and not (lost & lost - 1 or self._count or self.heard_count)
            if nap_ms >= _NAP_MS_MIN and not (self._hold_ms or listens):
                if layer.radio_on:
                    layer.set_radio(False)
                self._port.set_timer(self._timer, nap_ms - mul(nap_ms, self._rate_q29))
                return
            self._switch_on()
            # The window may have begun while the radio started.
            wait_ms = min(self._every_ms - self.phase_ms, self._call_in_ms) if self._opened == self.cycle else 0
        self._port.set_timer(self._timer, max(0, min(wait_ms, self._hold_ms or wait_ms)))

    def _switch_on(self) -> None:
        layer = self._layer
        if not layer.radio_on:
            layer.set_radio(True)
            asked_at = self._read_at
            self._catch_up()
            self._start_up_ms = min((self._read_at - asked_at) & COUNTER_MASK, self._awake_ms)
            layer.beacon_soon(1, True)

    def _call(self) -> None:
        """Send a beacon between windows. If a group on another schedule hears it, the group that is behind moves."""
        self._switch_on()
        self._call_in_ms = self._call_gap_ms()
        self._hold_ms = max(self._hold_ms, _LISTEN_MS)
        self._layer.send_beacon()

    def _call_gap_ms(self) -> int:
        """Only a group without a majority searches, and the longer it has done so, the more slowly."""
        if self._lost < _SEARCH_AT:
            return _NEVER
        gap_ms = min(_CALL_GAP_MS * ((self._lost - _SEARCH_AT >> 1) + 1), self._every_ms >> 2)
        return self._layer.rng.around(max(gap_ms, self._least_ms // 3, _CALL_GAP_MS))

    def _open(self) -> None:
        layer = self._layer
        self._opened, self.is_open = self.cycle, True
        self._switch_on()
        least_ms = self._least_ms if self._least_ms < self._awake_ms else 0
        self._hold_ms = max(self._hold_ms, least_ms, self._doubt_ms() - self._late_ms)
        if self.called_in == self.cycle - 1:  # Else the flag would have to cross the network before windows close.
            self.flags |= GATEWAY_CALLS
        layer.beacon_soon(1, True)
        layer.review()
        if layer.runs and layer.node.algorithm.wake_timer is not None:
            layer.node.on_timer(layer.node.algorithm.wake_timer)

    def _close(self) -> None:
        layer, record = self._layer, self._record
        self.is_open = False
        layer.review()
        record[0], record[1], record[2] = self.cycle, self._late_ms, self._count
        self._lost = min(self._lost + 1, _LOST_MAX)
        if self._count and self.heard_count:
            self._learn()
        if self._count < min(self.heard_count, _FEW):
            self._margin_ms += 2 * self._slack_ms
        if not self._count:
            self.flags = self._vote
            if self._lost >= _NARROW_AT:
                self._margin_ms = self._slack_ms
        self._count_votes()
        self.heard_count, self._count, self._late_ms = self._count, 0, 0
        self._count_number = self._count_number % 255 + 1
        self._call_in_ms = min(self._call_in_ms, self._call_gap_ms())
        layer.soon_ms = 16 + 4 * self.heard_count
        layer.log(WINDOW, record)
        if self.cycle % _USAGE_EVERY == 0:
            layer.log_usage()

    def _learn(self) -> None:
        """Correct the clock's rate by how late it was, and the margin by how well that was foreseen."""
        slack_ms, margin_ms = self._slack_ms, self._margin_ms
        error_ms = self._late_ms - min(self._slow_ms, slack_ms)
        if self.cycle == 1 and self._lost < _WIDEN_AT:  # Most started together: this is the clocks' difference.
            self._slow_ms, margin_ms = min(error_ms, self._apart_ms), slack_ms + (self._apart_ms >> 2)
        else:  # It may be that of several sleeps, or two groups may have met. Too fast a clock would speed all up.
            self._slow_ms = min(self._slow_ms + (min(error_ms, margin_ms) >> 1), 3 * self._apart_ms)
            wanted_ms = 2 * min(abs(error_ms), self._apart_ms) + (slack_ms >> 1)
            margin_ms += wanted_ms - margin_ms >> (1 if margin_ms > 4 * slack_ms else 2)
        self._margin_ms = margin_ms
        self._rate_q29 = divide(max(0, self._slow_ms - slack_ms), self._every_ms)
