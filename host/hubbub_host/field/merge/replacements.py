"""Boards whose node another board has taken. One that runs on, or regains power, no longer counts as that node."""

from dataclasses import dataclass, replace

import numpy as np

from hubbub_host.base.wording import counted, listed, printable
from hubbub_host.field.merge.boots import Boot, HeardClocks
from hubbub_host.field.merge.rows import CollectedRows
from hubbub_host.field.roster import BOOTS_PER_BOARD, Deployment
from hubbub_host.runlog.log import RunLog

_LATE_S = 2.0  # A board that has power while it is replaced takes a moment to learn of that.


@dataclass
class Replacement:
    old: int  # Places in the roster.
    new: int
    at_s: float


class Replacements:
    """Make it once the boots are aligned."""

    def __init__(self, deployment: Deployment, boots: list[Boot]) -> None:
        self._deployment, self._boards, self._boots = deployment, deployment.roster.boards, boots
        self.of_board: dict[int, Replacement] = {}
        self.apart: dict[int, str] = {}  # By place in the roster: the name under which its later samples stand.
        for old in range(len(self._boards)):
            if (new := deployment.successor_of(old)) is not None:
                # The rosters of version 0.1.0 do not say when a board was loaded.
                began_s = (boot.from_s for boot in boots if self._board_of(boot.node, boot.number, boot.board) == new)
                at_s = self._boards[new].loaded_s or min(began_s, default=np.inf)
                self.of_board[old] = Replacement(old, new, at_s)
        self.as_node = {boot: part for boot in boots if (part := self._while_node(boot))}

    @property
    def next_node(self) -> int:
        return len(self._deployment.names) + len(self.apart)

    def set_apart(self, number: int) -> None:
        """This board's later samples have been given to `next_node`."""
        name = wanted = f"{self._deployment.names[self._boards[number].node]}-replaced"
        count = 1
        while name in (*self._deployment.names, *self.apart.values()):
            count += 1
            name = f"{wanted}-{count}"
        self.apart[number] = name

    def between_nodes(self, heard_clocks: list[HeardClocks]) -> list[HeardClocks]:
        """Without what a board sent or heard after it was replaced."""
        found = []
        for clocks in heard_clocks:
            sender, receiver = self.as_node.get(clocks.sender), self.as_node.get(clocks.receiver)
            if sender and receiver:
                kept = (clocks.sent_ms <= sender.last_ms) & (clocks.heard_ms <= receiver.last_ms)
                parts = clocks.sent_ms[kept], clocks.heard_ms[kept], clocks.contacts[kept]
                found += [HeardClocks(sender, receiver, *parts)] * bool(kept.any())
        return found

    def log_events(self, rows: CollectedRows) -> list[str]:
        """Return a note on each board that ran after it was replaced."""
        notes, names = [], self._deployment.names
        if self.apart:
            further = list(range(len(names), self.next_node))
            rows.event(0.0, None, "stop", nodes=further, planned=False, cause="not replaced yet")
        for number, replacement in self.of_board.items():
            old, at_s = self._boards[number], replacement.at_s
            if not np.isfinite(at_s):
                continue
            rows.event(at_s, old.node, "board_replaced", old=old.mac, new=self._boards[replacement.new].mac)
            if old.fetched_s is None:
                rows.event(old.loaded_s or 0.0, old.node, "log_gap", cause="its board was replaced", records=None)
            heard = self._heard_after(replacement)
            own = [max(boot.from_s, at_s) for boot in self._boots_of(number) if boot.to_s > at_s + _LATE_S]
            if not (heard or own or number in self.apart):
                continue
            from_s = round(min([*own, *heard.values()], default=at_s), 3)
            heard_by = listed(names[node] for node in sorted(heard))
            rows.event(from_s, old.node, "replaced_board_ran", board=old.mac, heard_by=heard_by or None)
            note = f"Board {old.mac} was replaced as node {printable(names[old.node])} at {at_s:,.0f} s, but ran"
            note += f" at {from_s:,.0f} s." + f" It was heard by {counted(len(heard), 'node')}." * bool(heard)
            if number in self.apart:
                note += f" Its later samples stand under {printable(self.apart[number])}, and count in no answer."
            notes.append(note + " Free it with `hubbub collect --erase`." * (not old.is_erased))
        return notes

    def add_nodes(self, log: RunLog) -> None:
        """Each is like the node that its board had been, but never runs."""
        if not self.apart:
            return
        meta, places, first = log.meta, log.positions(), len(log.names)
        nodes = [self._boards[number].node for number in self.apart]
        places |= {first + at: places[node] for at, node in enumerate(nodes) if node in places}
        log.set_nodes([*log.names, *self.apart.values()], places)
        capacities = meta.capacities_mah and [*meta.capacities_mah, *(meta.capacities_mah[node] for node in nodes)]
        log.set_meta(configs=[*meta.configs, *(meta.configs[node] for node in nodes)], capacities_mah=capacities)

    def _board_of(self, node: int, boot_number: int, known: int = -1) -> int | None:
        """A boot that was only heard tells its board by its number."""
        if known >= 0:
            return known
        own = [at for at, board in enumerate(self._boards) if board.node == node and board.has_run]
        return own[min(boot_number // BOOTS_PER_BOARD, len(own) - 1)] if own else None

    def _boots_of(self, number: int) -> list[Boot]:
        return [boot for boot in self._boots if self._board_of(boot.node, boot.number, boot.board) == number]

    def _while_node(self, boot: Boot) -> Boot | None:
        board = self._board_of(boot.node, boot.number, boot.board)
        at_s = self.of_board[board].at_s if board in self.of_board else np.inf
        if boot.to_s <= at_s:
            return boot
        if boot.from_s >= at_s:
            return None
        last_ms = int(np.interp(at_s, boot.time_s(boot.knots_ms), boot.knots_ms))
        return replace(boot, last_ms=last_ms, records=[record for record in boot.records if record[0] <= last_ms])

    def _heard_after(self, replacement: Replacement) -> dict[int, float]:
        """When each node first heard the old board, knowing that it was replaced."""
        heard: dict[int, float] = {}
        for boot in self._boots:
            for up_ms, node, number in boot.replaced_heard:
                if self._board_of(node, number) == replacement.old:
                    heard[boot.node] = min(float(boot.time_s(up_ms)), heard.get(boot.node, np.inf))
        return heard
