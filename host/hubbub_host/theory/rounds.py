"""For a user's algorithm in synchronous rounds: the network's own numbers, beside the rate that the run showed."""

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.chains import metropolis_matrix, second_eigenvalue, transition_matrix
from hubbub_host.judging.groups import Groups
from hubbub_host.runlog.log import RunLog
from hubbub_host.theory.prediction import Prediction

_NODES_MAX = 1200
_ROUNDING = 1e-11  # Of the estimates' size. Differences below this are not the rule's doing.
_MOMENTS = 64
_ROUNDS_MIN = 4


def predict(log: RunLog) -> Prediction:
    if log.meta.question not in ("mean", "fit"):  # P says nothing of a maximum or a median.
        return Prediction()
    groups, count = Groups(log), len(log.names)
    if groups.next_change_s <= log.end_s:
        return Prediction(caveats=["There is no one matrix P to compare with, as links or nodes come and go."])
    if len(groups.members) > 1 or not 1 < count <= _NODES_MAX:
        return Prediction()
    linked = np.zeros((count, count), dtype=bool)
    linked[tuple(np.array([pair for pair, exists in groups.delivery.items() if exists]).T)] = True
    facts = []
    if groups.is_weighted or (linked == linked.T).all():
        matrix = transition_matrix(count, log.links.weights()) if groups.is_weighted else metropolis_matrix(linked)
        weights = "the given weights" if groups.is_weighted else "Metropolis weights"
        facts.append((f"Second eigenvalue of P, in modulus, with {weights}", f"{second_eigenvalue(matrix):.6g}"))
    if not log.meta.timed and not log.meta.regressor_names and (measured := _measured_factor(log)):
        facts.append(measured)
    return Prediction(facts)


def _measured_factor(log: RunLog) -> tuple[str, str] | None:
    """Over the second half of the rounds in which the nodes' differences stayed above rounding."""
    times_s = log.estimates.times_s()
    spaced = np.unique(np.rint(np.geomspace(1, max(len(times_s), 1), _MOMENTS)).astype(int)) - 1
    rows = log.estimates.at(times_s[spaced].tolist()) if len(times_s) else np.empty((0, 3))
    by_time = {time_s: rows[rows[:, 0] == time_s, 2] for time_s in np.unique(rows[:, 0]).tolist()}
    sizes = {round(time_s / log.meta.period_s): _differences(values) for time_s, values in by_time.items()}
    clear = [number for number, size in sizes.items() if size > 0]
    if not clear or clear[-1] < _ROUNDS_MIN:
        return None
    last = clear[-1]
    first = min(clear, key=lambda number: abs(number - last / 2))
    if first == last:
        return None
    factor = (sizes[last] / sizes[first]) ** (1 / (last - first))
    return f"Factor on the nodes' differences in a round, measured from round {first:,} to {last:,}", f"{factor:.6g}"


def _differences(values: Floats) -> float:
    """Their standard deviation, or 0 where rounding or an overflow hides it."""
    if not np.isfinite(values).all():
        return 0.0
    size = float(values.std())
    return size if size > _ROUNDING * np.abs(values).max() else 0.0
