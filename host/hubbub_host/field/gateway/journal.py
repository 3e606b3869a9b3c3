"""The gateway's files: a row for each status, with each sample in just one of them, and a row for each event."""

import mmap
import re
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from hubbub_host.base.files import as_text
from hubbub_host.base.wording import printable
from hubbub_host.field.gateway.board import Notify
from hubbub_host.field.gateway.growing_csv import GrowingCsv, Row
from hubbub_host.field.gateway.reports import Report, utc
from hubbub_node.field.frames import HEALTH

STATUSES_NAME = "gateway.csv"
EVENTS_NAME = "gateway-events.csv"
HEALTH_COLUMNS = [name for name in HEALTH.split() if name not in ("order", "width")]
_IDS_KEPT = 8  # For each node. After a reset, stored rows may fall due again until the clock has caught up.
_ID = re.compile(r"n\d+-\w+x")


class Journal:
    def __init__(self, folder: Path, estimate_columns: Sequence[str], notify: Notify) -> None:
        self.path = folder / STATUSES_NAME
        self._statuses = GrowingCsv(self.path, notify, _is_whole_status)
        self._events = GrowingCsv(folder / EVENTS_NAME, notify, lambda row: row.get("text", "").endswith("."))
        taken = ["utc", "node", "running", "hops", *HEALTH_COLUMNS, "trouble", "sampled_utc", "sample"]
        self._headings = _Cells(taken)
        self._estimate_headings = [self._headings.of(("estimate", name), name) for name in estimate_columns]
        self._node_cells = _Cells()
        self._ids: dict[int, deque[str]] = {}

    def is_new(self, report: Report) -> bool:
        """Whether its sample has not come before, to this gateway or to an earlier one."""
        if report.sample is None:
            return False
        node = report.status.node
        if node not in self._ids:
            self._ids[node] = deque(self._last_ids(node), _IDS_KEPT)
        if report.sample.id in self._ids[node]:
            return False
        self._ids[node].append(report.sample.id)
        return True

    def add_reports(self, reports: Iterable[Report], names: Sequence[str], columns: Sequence[str]) -> None:
        node_cells = [self._node_cells.of(node, name) for node, name in enumerate(names)]
        headings = {name: self._headings.of(("reading", name), name) for name in columns}
        self._statuses.add([self._row(report, node_cells[report.status.node], headings) for report in reports])

    def add_event(self, unix_s: float, kind: str, nodes: Sequence[int], names: Sequence[str], text: str) -> None:
        cells = [self._node_cells.of(node, name) for node, name in enumerate(names)]
        subjects = [cells[node] for node in nodes] or [""]
        self._events.add([{"utc": utc(unix_s), "event": kind, "node": it, "text": as_text(text)} for it in subjects])

    def check_written(self) -> None:
        self._statuses.check_written()
        self._events.check_written()

    def _row(self, report: Report, node_cell: str, headings: dict[str, str]) -> Row:
        status, sample = report.status, report.sample if report.is_new else None
        return {
            "utc": utc(report.unix_s),
            "node": node_cell,
            "running": int(status.is_running),
            **dict(zip(self._estimate_headings, report.estimate, strict=True)),
            "hops": status.hops,
            **{name: None if status.health[name] < 0 else status.health[name] for name in HEALTH_COLUMNS},
            "trouble": as_text(report.own_trouble),
            "sampled_utc": sample and utc(sample.unix_s or report.unix_s),
            **{heading: sample and sample.values.get(name) for name, heading in headings.items()},
            "sample": sample and sample.id,
        }

    def _last_ids(self, node: int) -> list[str]:
        """Searching from the end, since the file may hold months."""
        ids: list[str] = []
        for path in self._statuses.paths():
            with (
                suppress(OSError, ValueError),  # It may be absent or empty.
                path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
            ):
                at = len(data)
                while len(ids) < _IDS_KEPT and (at := data.rfind(b"n%d-" % node, 0, at)) >= 0:
                    if found := _ID.match(data[at : at + 40].decode("latin-1")):
                        ids.append(found[0])
        return ids[::-1]


def _is_whole_status(row: dict[str, str]) -> bool:
    """A sample's id comes last, and ends in a letter so that a part of one is known as such."""
    return "sample" in row and bool(row.get("sampled_utc")) == bool(_ID.fullmatch(row["sample"]))


class _Cells:
    """Users' names as cells that a spreadsheet takes as text, and that differ where the names do."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._cells: dict[object, str] = {}
        self._taken = set(taken)

    def of(self, key: object, name: str) -> str:
        if key not in self._cells:
            plain = cell = as_text(printable(name))
            number = 1
            while cell in self._taken:
                number += 1
                cell = f"{plain} ({number})"
            self._cells[key] = cell
            self._taken.add(cell)
        return self._cells[key]
