"""How good each link has proved, judged from frames that were sent anyway."""

from hubbub_node.compat import const

_NEW_SHARE = const(176)  # Of 255. At a cold start a link that has carried one frame is presumed good.
_NEW_DOUBT = const(1)
_DOUBT_MAX = const(40)
_DOUBT_COST = const(20)
_MISSES_MAX = const(24)


class Links:
    """A link's `share` is the part of the other end's broadcasts that arrive. Its `doubt` grows with each frame of
    ours that goes unanswered, which is all that can be known of the way out."""

    def __init__(self, nodes: int) -> None:
        self.doubts = bytearray(bytes((_NEW_DOUBT,)) * nodes)
        self.known = 0  # How many nodes have been heard.
        self._shares = bytearray(nodes)  # 0 until the first frame.
        self._beats = bytearray(nodes)

    def hear(self, sender: int, beat: int, direct: int, young: bool) -> None:
        share, missed = self._shares[sender], (beat - self._beats[sender]) & 0xFF
        self._beats[sender] = beat
        if missed and not direct:
            missed -= 1
        if not share:
            self.known += 1
            share, missed = _NEW_SHARE if young else 1, min(missed, 4)
        if missed:
            for _ in range(min(missed, _MISSES_MAX)):
                share -= share >> 3
        self._shares[sender] = share if direct else share + ((255 - share) >> 3)

    def restart(self, sender: int) -> None:
        self._beats[sender], self.doubts[sender] = 0, _NEW_DOUBT

    def score(self, node_id: int) -> int:
        """Up to 255, for a perfect link."""
        return self._shares[node_id] - _DOUBT_COST * self.doubts[node_id]

    def doubt(self, node_id: int, more: int) -> None:
        self.doubts[node_id] = max(0, min(self.doubts[node_id] + more, _DOUBT_MAX))

    def approve(self, node_id: int) -> None:
        self._shares[node_id], self.doubts[node_id] = max(self._shares[node_id], _NEW_SHARE), 0
