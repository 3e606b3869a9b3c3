"""A node's position as two more columns of its rows: regressors, to fit a field over space, or quantities."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hubbub_host.base.wording import listed
from hubbub_host.scenario.truth import Truth, tolerance_of_weights

if TYPE_CHECKING:
    from hubbub_host.scenario.problem import Problem

NAMES = ["position_x", "position_y"]
_KEY = "measurements.position"


def with_position_columns(problem: "Problem", role: str | None) -> "Problem":
    """Each row gets the position that its node has at the row's time."""
    if role is None:
        return problem
    if lost := [name for node, name in enumerate(problem.names) if node not in problem.positions]:
        mend = 'Give network.positions, or use a kind such as "grid".'
        raise problem.source.error(_KEY, f"these nodes have no position: {listed(lost, 8)}.", mend)
    if taken := sorted({*problem.quantities, *problem.regressor_names} & set(NAMES)):
        raise problem.source.error(_KEY, f"the readings have a column {taken[0]} already.", "Rename that column.")
    if problem.tracks and problem.time_s is None:
        mend = "Give measurements.time, or for generated readings every_ms."
        raise problem.source.error(_KEY, "the nodes move, but their rows have no times.", mend)
    places = _places(problem, problem.node, problem.time_s)
    truth = problem.truth and _true_rows(problem, problem.truth, places, role)
    if role == "quantities":
        value, names = np.column_stack([problem.value, places]), problem.further_names + NAMES
        return replace(problem, value=value, further_names=names, truth=truth)
    regressors = np.hstack([problem.regressors, places])
    return replace(problem, regressors=regressors, regressor_names=problem.regressor_names + NAMES, truth=truth)


def _places(problem: "Problem", node: np.ndarray, time_s: np.ndarray | None) -> np.ndarray:
    if problem.tracks is None or time_s is None:
        return np.array([problem.positions[number] for number in range(len(problem.names))], dtype=float).take(node, 0)
    moments_s, starts = np.unique(time_s, return_index=True)
    by_moment = zip(moments_s.tolist(), np.split(node, starts[1:]), strict=True)
    return np.concatenate([problem.tracks.at(moment_s)[nodes] for moment_s, nodes in by_moment])


def _true_rows(problem: "Problem", truth: Truth, places: np.ndarray, role: str) -> Truth:
    """The generated truth of each row, with the columns that the rows now have."""
    time_s = np.zeros(len(places)) if problem.time_s is None else problem.time_s
    true = np.interp(time_s, *truth.trend.T)
    for node in range(len(problem.names)):
        own, rows = truth.rows[truth.rows[:, 1] == node], problem.node == node
        true[rows] += own[np.searchsorted(own[:, 0], time_s[rows], side="right") - 1, 2]
    rows = np.column_stack([time_s, problem.node, true, problem.regressors, places])
    if role == "quantities":
        return Truth(rows, truth.tolerance)
    return Truth(rows, tolerance_of_weights(rows[:, 3:], float(np.mean((problem.value - true) ** 2)), problem.value))
