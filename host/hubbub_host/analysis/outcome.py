"""All that a run came to, gathered from its log."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hubbub_host.analysis.errors import Curves, Judged, judge
from hubbub_host.analysis.groups import FAULT_KINDS
from hubbub_host.analysis.targets import FitTargets, MeanTargets, Targets, targets_of
from hubbub_host.analysis.tokens import tokens_alive
from hubbub_host.analysis.traffic import Traffic, measure_traffic
from hubbub_host.run.log import RunLog

SPREAD_TOLERANCE = 1e-3  # An average has converged within this share of the readings' spread.
MSE_TOLERANCE = 1e-2  # A fit has converged once it adds no more than this share to the least mean square error.
_DIVERGED_ABOVE = 10  # Times the size of the data themselves.


@dataclass
class Outcome:
    meta: dict[str, Any]
    names: list[str]
    targets: Targets  # As they stand at the end.
    curves: Curves
    traffic: Traffic
    counts: Counter[str]  # Summed over nodes and boots.
    faults: list[tuple[float, str, list[int]]]
    links: list[tuple[int, int, float]]
    positions: dict[int, tuple[float, float]]
    tokens: int | None
    log_gaps: int

    @property
    def groups(self) -> list[list[int]]:
        return self.targets.groups.members

    @property
    def tolerance(self) -> float:
        return SPREAD_TOLERANCE if isinstance(self.targets, MeanTargets) else MSE_TOLERANCE

    @property
    def answerable(self) -> list[int]:
        """The running nodes that have a target."""
        return [node for group in self.groups for node in group if not np.isnan(self.targets.of_node[node, 0])]

    @property
    def diverged(self) -> bool:
        """Saturated at the end or, with a step of the user's, on its way there."""
        if self.curves.final_spoiled.any():
            return True
        if self.meta["algorithm"].get("step") is None:
            return False
        values = self.targets.samples[:, 2]
        if isinstance(self.targets, FitTargets):
            excess = self.curves.final_misfit * self.targets.mse
            return bool(np.any(excess > _DIVERGED_ABOVE**2 * np.mean(values**2)))
        return bool(np.any(self.curves.final_error > _DIVERGED_ABOVE * np.ptp(values)) and np.ptp(values))

    def summary(self) -> dict[str, Any]:
        curves, diverged = self.curves, self.diverged
        is_fit = isinstance(self.targets, FitTargets)
        target = [_number(value) for value in self.targets.of_node[self.groups[0][0]]] if self.groups else [None]
        misfit = None if diverged else _worst(curves.final_misfit)
        summary = {
            "algorithm": self.meta["algorithm"]["name"],
            "nodes": len(self.names),
            "duration_s": curves.end_s,
            "frames": int(self.traffic.frames.sum()),
            "airtime_s": round(float(self.traffic.airtime_s.sum()), 6),
            "log_gaps": self.log_gaps,
            "tokens": self.tokens,
            "target": target if is_fit else target[0],
            "error": None if diverged else _worst(curves.final_error),
            "converged_s": None if diverged else curves.converged_s(self.answerable),
            "diverged": diverged,
            "saturations": self.counts["saturations"],
            "groups": len(self.groups),
            "left_out": self.meta["left_out"],
            "finished": self.meta.get("ended_s") == self.meta["duration_s"],
        }
        if not is_fit:
            return summary | {"error_over_spread": misfit}
        late_msd = _number(curves.mean_square_deviation(curves.end_s / 2))
        return summary | {
            "mse_ratio": None if misfit is None else 1 + misfit,
            "msd_db": 10 * math.log10(late_msd) if late_msd and not diverged else None,
        }


def analyse(log: RunLog, each: Callable[[Judged], None] = lambda judged: None) -> Outcome:
    """`each` sees every estimate on the way, so that writing them out needs no second pass."""
    targets = targets_of(log)
    tolerance = SPREAD_TOLERANCE if isinstance(targets, MeanTargets) else MSE_TOLERANCE
    curves = Curves(log, targets.of_node.shape[1], tolerance)
    for judged in judge(log, targets):
        curves.add(judged)
        each(judged)
    placed = log.db.execute("SELECT node, x, y FROM nodes WHERE x IS NOT NULL")
    return Outcome(
        meta=log.meta(),
        names=log.names(),
        targets=targets,
        curves=curves,
        traffic=measure_traffic(log),
        counts=_counts(log),
        faults=[(time_s, kind, detail["nodes"]) for time_s, _, kind, detail in log.events(FAULT_KINDS)],
        links=log.db.execute("SELECT sender, receiver, delivery FROM links").fetchall(),
        positions={node: (x, y) for node, x, y in placed},
        tokens=tokens_alive(log, targets.groups.running),
        log_gaps=len(log.events(["log_gap"])),
    )


def _counts(log: RunLog) -> Counter[str]:
    """A node's counters run from its boot, so the last report of each boot counts."""
    boots: Counter[int] = Counter()
    latest: dict[tuple[int, int, str], dict[str, int]] = {}
    for _, node, kind, detail in log.events(("boot", "counts", "radio")):
        if kind == "boot":
            boots[node] += 1
        else:
            latest[node, boots[node], kind] = detail
    return sum(map(Counter, latest.values()), Counter())


def _number(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None


def _worst(values: Any) -> float | None:
    return _number(np.fmax.reduce(values))
