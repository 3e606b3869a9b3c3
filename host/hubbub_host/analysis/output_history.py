"""What each node's outputs did through a run."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hubbub_host.analysis.exports import node_names, write_timed
from hubbub_host.base.arrays import Floats
from hubbub_host.base.errors import InputError
from hubbub_host.runlog.log import RunLog

FRESH, AGREES = "fresh", "agrees"


@dataclass
class OutputHistory:
    """Each change, by node. A value holds until the next, and is NaN while the log cannot tell, as without power."""

    columns: list[str]  # FRESH, with a light AGREES, and then the pins.
    pins_at: int
    time_s: dict[int, Floats]
    values: dict[int, Floats]  # By change and column, from 0 to 1.
    end_s: float

    def held_s(self, node: int) -> Floats:
        return np.asarray(np.diff(np.minimum(np.r_[self.time_s[node], self.end_s], self.end_s)))

    def mean_over(self, node: int, column: int, edges_s: Floats) -> Floats:
        """Between each two edges, so that a short pulse leaves its trace."""
        values, held_s = self.values[node][:, column], self.held_s(node)
        times_s = self.time_s[node][0] + np.r_[0, np.cumsum(held_s)]
        total, known_s = (
            np.diff(np.interp(edges_s, times_s, np.r_[0, np.cumsum(held_s * part)]))
            for part in (np.nan_to_num(values), ~np.isnan(values))
        )
        return np.asarray(np.divide(total, known_s, out=np.full(len(total), np.nan), where=known_s > 1e-9))


def output_history(log: RunLog) -> OutputHistory | None:
    settings = [config["outputs"] for config in log.meta.configs if "outputs" in config]
    if not settings:
        return None
    states = [FRESH, AGREES] if "within" in settings[0] else [FRESH]
    pins = max((each["pins"] for each in settings), key=len)
    rows: dict[int, list[list[float]]] = {}
    for time_s, node, kind, detail in log.events.of("output", "log_gap"):
        if kind == "output":
            levels = [detail["pins"].get(pin, np.nan) for pin in pins]
            rows.setdefault(node, []).append([time_s, *(detail[state] for state in states), *levels])
        elif node in rows and detail.get("cause") in ("reset", "power cut or reset", "it never returned"):
            rows[node].append([time_s, *[np.nan] * (len(states) + len(pins))])
    arrays = {node: np.array(rows[node], dtype=float) for node in sorted(rows)}
    times, values = ({node: array[:, part] for node, array in arrays.items()} for part in (0, slice(1, None)))
    return OutputHistory([*states, *pins], len(states), times, values, log.end_s) if rows else None


def export_outputs(log: RunLog, path: Path) -> None:
    history, names = output_history(log), node_names(log)
    if history is None:
        raise InputError(log.folder, "this run logged no outputs.", "Leave out --outputs.")
    changes = (
        (time_s, node, values)
        for node in history.time_s
        for time_s, values in zip(history.time_s[node].tolist(), history.values[node].tolist(), strict=True)
    )
    rows = (
        [time_s, names[node], *("" if np.isnan(value) else f"{value:.5g}" for value in values)]
        for time_s, node, values in sorted(changes, key=lambda change: change[:2])
    )
    taken = ("time_s", "node", "clock", *history.columns[: history.pins_at])
    pins = [f"pin_{pin}" if pin in taken else pin for pin in history.columns[history.pins_at :]]
    write_timed(log, path, ["time_s", "node", *history.columns[: history.pins_at], *pins], rows)
