"""What theory predicts for a logged run of a token that carries a filter."""

from typing import Any

import numpy as np

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.chains import transition_matrix
from hubbub_host.inputs.names import node_name
from hubbub_host.judging.groups import Groups
from hubbub_host.runlog.log import RunLog
from hubbub_host.scenario.faults import FAULT_KINDS
from hubbub_host.theory import lms
from hubbub_host.theory.lms_signals import signals_of
from hubbub_host.theory.prediction import Prediction

_EXACT_UNKNOWNS_MAX = 800
_VISITS_MAX = 300_000
_CURVE_POINTS = 150
_STARVED_SHARE = 0.05
_PASSES_PER_MEMORY_MAX = 0.2


def predict(log: RunLog) -> Prediction:
    """For the largest group at the run's end. Arrays have an entry for each node of the run, NaN outside it."""
    groups = Groups(log)
    groups.advance(log.end_s)
    if not groups.members:
        return Prediction(caveats=["No node was running at the end."])
    return _TokenRun(log, groups).predict()


class _TokenRun:
    def __init__(self, log: RunLog, groups: Groups) -> None:
        self._log, self._groups, self._meta = log, groups, log.meta
        self._algorithm: dict[str, Any] = self._meta.algorithm
        self._group, self._names = groups.members[0], log.names
        self._found = Prediction()
        self._caveats = self._found.caveats
        visits = log.visits.array(_VISITS_MAX)
        time_s, node, self._updated = visits[np.isin(visits[:, 1], self._group)][:, [0, 1, 4]].T
        self._time_s, self._places = time_s, np.searchsorted(self._group, node)  # Of each visit within the group.
        self._faults = bool(log.events.of(*FAULT_KINDS))

    def predict(self) -> Prediction:
        found, algorithm = self._found, self._algorithm
        if not (self._updated == 1).any():
            return Prediction(caveats=["The run ended before a token had learned anything."])
        stepped = algorithm["name"] == "token-lms" and algorithm["step"] is not None
        forgetting = algorithm.get("forgetting", 1)
        noise: Floats | float = 1.0
        if stepped or forgetting < 1 or algorithm["walk"] == "learned":
            self._signals, self._truth, caveats = signals_of(self._log, self._group)
            noise = self._signals.noise_variance
            self._caveats += caveats
        matrix = self._matrix(noise)
        shares = lms.visit_shares(matrix)
        found.visit_shares = self._for_all_nodes(shares)
        waits = 1 / shares[shares > 1e-12]
        up_to = "" if np.isclose(waits.min(), waits.max()) else f" to {waits.max():,.1f}"
        found.facts.append(("Hops between a node's visits (12)", f"{waits.min():,.1f}{up_to}"))
        if self._faults or len(self._group) < len(self._names):
            self._caveats.append("The prediction is for the largest group as it stands at the end.")
        if algorithm["walk"] == "learned":
            self._caveats.append("Nodes judge their noise from a few rows, so their shares scatter about these.")
        if not stepped and forgetting == 1:
            self._caveats.append(
                "The mean-square theory is for token-lms with a step and token-rls with forgetting."
                + ("" if self._meta.tracks else " This run has no steady error: it ends at the fit itself.")
            )
        elif self._log.true_weights.last_number > 1:
            self._caveats.append("The true weights move, but the theory is for a fixed model: it leaves out the lag.")
        elif self._meta.truth and (self._meta.truth.faults or self._meta.scenario.get("measurements", {}).get("bias")):
            self._caveats.append("Sensors have faults or a bias, but the theory is for noise with a mean of 0.")
        elif stepped:
            self._add_lms(matrix, shares)
        else:
            self._add_rls(self._update_shares(shares), forgetting)
        return found

    def _matrix(self, noise: Floats | float) -> Floats:
        walk, count = self._algorithm["walk"], len(self._group)
        if walk == "ring":
            matrix = self._ring()
        elif walk == "metropolis" and self._meta.weighted:
            matrix = transition_matrix(count, self._groups.shares(self._group))
        else:
            matrix = lms.walk_matrix(self._linked(), walk, noise)
        return matrix if self._algorithm["self_loops"] else lms.without_self_loops(matrix)

    def _linked(self) -> Floats:
        """The links in use, which in a crowded room are fewer than the good ones."""
        return np.asarray(self._log.events.links_in_use(len(self._names))[np.ix_(self._group, self._group)])

    def _ring(self) -> Floats:
        routes = [self._meta.configs[node]["settings"]["route"] for node in self._group]
        linked, place = self._linked(), {node: index for index, node in enumerate(self._group)}
        if not all(
            after in place and (linked[index, place[after]] or place[after] == index)
            for index, route in enumerate(routes)
            for _, after in route
        ):
            self._caveats.append("The ring is broken, so the token mostly walks as Metropolis does.")
            return lms.walk_matrix(linked)
        self._found.facts.append(("Relays in a lap of the ring", str(sum(map(len, routes)) - len(routes))))
        turn = np.argsort(np.argsort([route[0][0] for route in routes]))
        return lms.walk_matrix(linked, "ring")[np.ix_(turn, turn)]

    def _update_shares(self, shares: Floats) -> Floats:
        """Where rows come more slowly than the token, updates follow the rows and not the walk."""
        starved = 1 - self._updated.mean()
        if starved < _STARVED_SHARE:
            return shares
        self._caveats.append(
            f"{starved:.0%} of visits made no update, so the nodes are weighted by the updates that they made."
        )
        updates = np.bincount(self._places, self._updated, len(shares))
        return np.asarray(updates / updates.sum())

    def _add_lms(self, matrix: Floats, shares: Floats) -> None:
        found, signals = self._found, self._signals
        own = {node_name(name): step for name, step in self._algorithm["node_steps"].items()}
        steps = np.array([own.get(self._names[node], self._algorithm["step"]) for node in self._group])
        steady = lms.equation_22(shares, signals, steps)
        updates = self._update_shares(shares) if np.isfinite(steady.msd) else shares
        steady = lms.equation_22(updates, signals, steps)
        found.facts += _facts("equation (22)", steady)
        powers = np.linalg.eigvalsh(np.tensordot(updates * steps, signals.covariance, 1))
        excited = powers > 1e-14 * powers.max()
        small = len(matrix) * len(powers) * (len(powers) + 1) // 2 <= _EXACT_UNKNOWNS_MAX
        exact = small and updates is shares and bool(excited.all())
        if exact:
            steady = lms.exact_steady_state(matrix, signals, steps)
            found.facts += _facts("exact", steady)
        elif not excited.all():
            self._caveats.append("The regressors are collinear or nearly so: only the directions that they span count.")
        elif not small:
            self._caveats.append("The exact theory is too large here, so the walk is taken to mix at once, as in (22).")
        if not np.isfinite(steady.msd):
            self._caveats.append("By theory this step is too large: the filter diverges in the mean square.")
            return
        memory = 1 / powers[excited].min()
        found.facts.append(("Updates for the slowest error to fall by a factor of e", f"{memory:,.0f}"))
        if not self._one_token(steady.msd, memory):
            return
        found.steady_msd = steady.msd
        if steady.node_msd is not None:
            found.node_msd, found.steady_msd = self._for_all_nodes(steady.node_msd), float(np.nanmean(steady.node_msd))
        if self._faults:
            return
        time_s, places = self._time_s[self._updated == 1], self._places[self._updated == 1]
        counts = _points(len(places))
        if exact:
            curve = lms.learning_curve(matrix, signals, steps, self._truth, counts, int(places[0]))[0]
        else:
            curve = lms.averaged_curve(updates, signals, steps, self._truth, counts)
        token_msd = np.exp(np.interp(np.arange(1, len(places) + 1), counts, np.log(np.maximum(curve, 1e-300))))
        found.msd_curve = _as_nodes_hold_it(time_s, places, token_msd)

    def _add_rls(self, shares: Floats, forgetting: float) -> None:
        """The usual result for a memory of many rows."""
        covariance = self._signals.covariance
        inverse = np.linalg.pinv(np.tensordot(shares, covariance, 1), 1e-14, hermitian=True)
        noise = np.tensordot(shares * self._signals.noise_variance, covariance, 1)
        msd, memory = (1 - forgetting) / (1 + forgetting) * np.trace(inverse @ noise @ inverse), 1 / (1 - forgetting)
        self._found.facts.append(("Steady MSD", _decibels(msd)))
        if memory < 5 * max(len(inverse), len(shares)):
            self._caveats.append(f"A memory of {memory:.0f} rows is short for this theory: expect a larger error.")
        if self._one_token(msd, memory):
            self._found.steady_msd = float(msd)

    def _one_token(self, msd: float, memory: float) -> bool:
        """Name what else spoils a steady state, and say whether it is still worth drawing."""
        caveats, tokens = self._caveats, self._algorithm["tokens"]
        rows, updates = self._log.samples.last_number, self._log.visits.last_number
        if not self._meta.timed and updates > rows and memory > _PASSES_PER_MEMORY_MAX * rows:
            caveats.append(
                f"The filter remembers about {memory:,.0f} updates but there are only {rows:,} rows, used over and "
                "over. It settles closer to their least-squares fit than predicted, but that fit has its own error."
            )
        if updates < 5 * memory * tokens:
            caveats.append("The run is too short to reach the steady state.")
        if tokens > 1:
            caveats.append(
                f"These figures are for one token. {tokens} that merge lie between {_decibels(msd / tokens)} and that."
            )
        return bool(tokens == 1)

    def _for_all_nodes(self, values: Floats) -> Floats:
        spread = np.full(len(self._names), np.nan)
        spread[self._group] = values
        return spread


def _as_nodes_hold_it(time_s: Floats, places: Ints, token_msd: Floats) -> tuple[Floats, Floats]:
    """The mean over nodes, each of which shows the estimate of its last visit."""
    ends = _points(len(time_s))
    held, means = np.full(places.max() + 1, np.nan), []
    for start, end in zip([0, *ends[:-1]], ends, strict=True):
        held[places[start:end]] = token_msd[start:end]
        means.append(np.nanmean(held))
    return time_s[ends - 1], np.array(means)


def _points(last: int) -> Ints:
    """Numbers of updates that show a curve well on a linear axis and on a logarithmic one."""
    return np.unique(np.r_[np.geomspace(1, last, _CURVE_POINTS), np.linspace(1, last, _CURVE_POINTS)].astype(np.int64))


def _facts(source: str, steady: lms.SteadyState) -> list[tuple[str, str]]:
    values = {"MSD": steady.msd, "EMSE": steady.emse, "MSE": steady.mse}
    return [(f"Steady {name}, {source}", _decibels(value)) for name, value in values.items()]


def _decibels(value: float) -> str:
    return "diverges" if np.isinf(value) else f"{10 * np.log10(value):.1f} dB" if value > 0 else "0"
