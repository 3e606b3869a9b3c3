"""Which tree a node belongs to, and through which parent."""

from hubbub_node.algorithm import Algorithm
from hubbub_node.algorithms.tree_children import Children
from hubbub_node.algorithms.tree_frames import (
    DEPTH,
    DIRECT,
    DOUBTFUL_TICKS,
    FLAGS,
    GONE_TICKS,
    NOBODY,
    NODE_BITS,
    PARENT,
    PING,
    ROOTED,
)
from hubbub_node.algorithms.tree_links import Links
from hubbub_node.algorithms.tree_trial import Trial
from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.fixed import COUNTER_MASK, newer
from hubbub_node.records import LINK

if TYPE_CHECKING:
    from hubbub_node.node import Node
    from hubbub_node.port import Config, Values

NO_TREE = const(-1)
_EPOCH_SHIFT = const(18)  # A tree's name is an epoch, a 6-bit rank and its root's number. The newer name wins.
_RANK_MAX = const(63)
_YOUNG_TICKS = const(24)
_TRUSTED_SCORE = const(64)
_POOR_SCORE = const(90)
_CLEARLY_BETTER = const(48)
_SPARE_TICKS = const(24)
_CLIMBS_MAX = const(8)
_EXPECTED_TICKS = const(14)
_FAREWELLS = const(8)


class Tree(Algorithm):
    """The first node to wake names a tree, and whoever hears of a newer tree joins it under the sender.

    A node whose parent falls silent or restarts founds a tree of the next epoch, which sweeps every stale sum away.
    A subclass supplies the frames: `ping`, `on_moved` and `review`.
    """

    def __init__(self, node: "Node", settings: "Config") -> None:
        super().__init__(node, settings)
        beacon_ms: int = node.config["beacon_ms"]  # The period, or more in a room that is too crowded for it.
        self.step_ms = beacon_ms >> 2  # Long enough for all the neighbours of a node to answer it.
        self.period_ms = max(self.period_ms, self.step_ms)  # One tick.
        self.links = Links(node.config["nodes"])
        self.children = Children(node.config["nodes"])
        self.trial = Trial(self)
        self.tree = NO_TREE
        self.parent = NOBODY
        self.depth = 0
        self.announced = False  # This node has spoken in its present tree, so it may have children.
        self.attached = False  # The parent has listed this node.
        self.rooted = False
        self.unlisted_ticks = 0
        self.young = True
        self._ticks = 0
        self._rank = 0
        self._climbs = 0
        self._spare = NOBODY  # The best other parent that was heard of late.
        self._spare_depth = 0
        self._spare_ticks = 0
        self._former = NOBODY  # A parent that may not know yet that we left.
        self._former_counts_us = False
        self._farewells = 0
        self._wake_timer = node.add_timer(self._on_wake)
        node.on_reboot.append(self._on_reboot)

    def ping(self, receiver: int) -> None:
        raise NotImplementedError

    def on_moved(self, new_tree: bool) -> None:
        """This node has a new parent, or has become a root."""
        raise NotImplementedError

    def review(self) -> None:
        """What this node has to report may have changed."""
        raise NotImplementedError

    def start(self) -> None:
        """Each rank is rarer than the one below and wakes sooner. So in a network of any size few nodes wake
        before the first one's tree has reached them, and that tree, which has spread furthest, wins."""
        super().start()
        rng = self.node.rng
        while self._rank < _RANK_MAX and rng.below(8):
            self._rank += 1
        slot_ms = self.step_ms * 2 // 7
        self.node.port.set_timer(self._wake_timer, 1 + (_RANK_MAX - self._rank) * slot_ms + rng.below(slot_ms))

    def on_period(self) -> None:
        self._ticks = (self._ticks + 1) & 0xFF
        self.young = self.young and self._ticks < _YOUNG_TICKS
        if self._climbs and not self._ticks & 15:
            self._climbs -= 1
        self._spare_ticks = min(self._spare_ticks + 1, _SPARE_TICKS)
        if self._spare_ticks == _SPARE_TICKS:
            self._spare = NOBODY
        self.trial.tick()
        self._say_farewell()
        self._watch_children()
        if self.parent != NOBODY:
            self.unlisted_ticks += 1
            if self.unlisted_ticks >= GONE_TICKS:
                self.give_up_parent()
            elif self.unlisted_ticks >= DOUBTFUL_TICKS and self.unlisted_ticks & 1:
                self.links.doubt(self.parent, 1)
                self.ping(self.parent)

    def meet(self, sender: int, tree: int, body: "Values") -> None:
        """Hear a node of another tree."""
        flags = body[FLAGS]
        passed = flags & (DIRECT | PING) == DIRECT and self.trial.passes(sender)
        if self.tree != NO_TREE and not newer(tree, self.tree):
            if sender == self.parent:
                self.found(self.tree)
            elif not self.children.holds(sender):
                self.trial.propose(sender, 0)
        elif not (passed or self.tree == NO_TREE or self._trusts(sender)):
            self.trial.propose(sender, flags & PING)
        elif tree & NOBODY == self.node.id:  # It is left over from before this node restarted.
            self.found(tree)
        else:
            self._enter(tree, sender, body[DEPTH])

    def follow_parent(self, body: "Values") -> None:
        depth = min(body[DEPTH] + 1, 0xFFFF)
        if depth > self.depth or depth == 0xFFFF:
            self._climbs += 1
        self.depth = depth
        if self._climbs > _CLIMBS_MAX:  # Depths climb without end only round a loop.
            self.found(self.tree)

    def weigh(self, sender: int, body: "Values") -> None:
        """Hear a node of this tree as a possible parent."""
        flags, depth, links = body[FLAGS], body[DEPTH], self.links
        if sender == self._former and flags & (DIRECT | PING) == DIRECT:
            self._former = NOBODY
        free = not self.announced and self.parent != NOBODY
        if free and links.score(sender) > links.score(self.parent) + _CLEARLY_BETTER // 2:
            self.parent, self.depth = sender, min(depth + 1, 0xFFFF)
            return
        # No node below this one is eligible.
        eligible = not self.rooted and depth < self.depth
        if flags & ROOTED:
            eligible = depth <= self.depth or not self.rooted
        if not eligible or body[PARENT] & NOBODY == self.node.id:
            if sender == self._spare:
                self._spare = NOBODY
        elif self._spare == NOBODY or links.score(sender) >= links.score(self._spare):
            self._spare, self._spare_depth, self._spare_ticks = sender, depth, 0

    def has_poor_parent(self) -> bool:
        return self.attached and self.links.score(self.parent) < _POOR_SCORE

    def take_spare(self) -> bool:
        """Move under the spare parent, if it is clearly the better one."""
        spare, links = self._spare, self.links
        if spare == NOBODY or links.score(spare) < links.score(self.parent) + _CLEARLY_BETTER:
            return False
        if self._former != NOBODY and self._former_counts_us:
            return False
        self._former, self._former_counts_us = self.parent, self.attached
        self._farewells = _FAREWELLS if self.attached else 1
        self._set_parent(spare, self._spare_depth)
        self.on_moved(False)
        if self._former_counts_us:
            self._say_farewell()
        return True

    def give_up_parent(self) -> None:
        self._set_parent(NOBODY, -1)
        self.found(self.tree)

    def found(self, to_beat: int) -> None:
        epoch = ((to_beat >> _EPOCH_SHIFT) + 1) & (COUNTER_MASK >> _EPOCH_SHIFT)
        self._enter(epoch << _EPOCH_SHIFT | self._rank << NODE_BITS | self.node.id, NOBODY, -1)

    def attach(self) -> None:
        self.attached = True
        self.log_link(self.parent)

    def drop_child(self, child: int) -> None:
        self.children.drop(child)
        self.log_link(child)

    def log_link(self, neighbour: int) -> None:
        used = self.children.holds(neighbour) or (self.attached and neighbour == self.parent)
        self.node.port.log(LINK, (neighbour, 1 if used else 0))

    def _trusts(self, sender: int) -> bool:
        return sender == self.parent or self.children.holds(sender) > 0 or self.links.score(sender) >= _TRUSTED_SCORE

    def _enter(self, tree: int, parent: int, parent_depth: int) -> None:
        """Past a cold start, wait for word of each neighbour in the old tree, so that none is left behind."""
        children = self.children
        if self.attached and not self.young:
            children.put(self.parent, 0, 0, 0, 1)
        for index in range(children.size - 1, -1, -1):
            child = children.ids[index]
            if self.young or child == parent:
                self.drop_child(child)
            else:
                silence = max(children.silences[child], GONE_TICKS - _EXPECTED_TICKS)
                children.put(child, 0, 0, 0, 1)
                children.silences[child] = silence
        self._set_parent(parent, parent_depth)
        self.tree, self.announced, self.rooted = tree, False, parent == NOBODY
        self._former, self._climbs = NOBODY, 0
        self.trial.cancel()
        self.on_moved(True)

    def _set_parent(self, parent: int, parent_depth: int) -> None:
        if self.attached:
            self.attached = False
            self.log_link(self.parent)
        self.parent, self.depth, self.unlisted_ticks = parent, min(parent_depth + 1, 0xFFFF), 0
        self._spare = NOBODY

    def _watch_children(self) -> None:
        children, pings = self.children, 0
        for index in range(children.size - 1, -1, -1):
            child = children.ids[index]
            silence = children.silences[child] = children.silences[child] + 1
            if silence >= GONE_TICKS:
                self.drop_child(child)
            elif silence >= DOUBTFUL_TICKS and (silence & 1 or silence > GONE_TICKS - 12) and pings < 8:
                pings += 1
                self.ping(child)

    def _say_farewell(self) -> None:
        if self._former == NOBODY:
            return
        if self._farewells:
            self._farewells -= 1
            self.ping(self._former)
        elif self._former_counts_us:
            self.found(self.tree)
        else:
            self._former = NOBODY

    def _on_wake(self) -> None:
        if self.tree == NO_TREE:
            self.found(NO_TREE)

    def _on_reboot(self, neighbour: int) -> None:
        self.links.restart(neighbour)
        if neighbour == self.parent:
            self.found(self.tree)
