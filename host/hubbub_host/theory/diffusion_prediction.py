"""What theory predicts for a logged run of diffusion LMS."""

from itertools import islice

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.chains import metropolis_matrix, transition_matrix
from hubbub_host.inputs.names import node_name
from hubbub_host.judging.groups import Groups
from hubbub_host.runlog.log import RunLog
from hubbub_host.scenario.faults import FAULT_KINDS, LINK_FAULT_KINDS
from hubbub_host.theory.diffusion import Diffusion
from hubbub_host.theory.lms_signals import signals_of
from hubbub_host.theory.prediction import Prediction

_WEIGHTS_MAX = 400  # Of all nodes together. The algebra is dense.
_STEPS_MAX = 3000
_CELLS_MAX = 30_000_000  # Over all the steps of the curve.
_STARVED_SHARE = 0.05
_SETTLED_DB = 0.5


def predict(log: RunLog) -> Prediction:
    """For the largest group at the run's end."""
    meta, groups = log.meta, Groups(log)
    groups.advance(log.end_s)
    group = groups.members[0] if groups.members else []
    if obstacle := _obstacle(log, group):
        return Prediction(caveats=[obstacle])
    signals, truth, caveats = signals_of(log, group)
    found = Prediction(caveats=caveats)
    if meta.weighted:
        matrix = transition_matrix(len(group), groups.shares(group))
    else:
        matrix = metropolis_matrix(log.events.links_in_use(len(log.names))[np.ix_(group, group)])
    own = {node_name(name): step for name, step in meta.algorithm["node_steps"].items()}
    steps = [own.get(log.names[node], meta.algorithm["step"]) for node in group]
    delivery = log.links.delivery()
    theory = Diffusion(matrix, signals, steps, [[delivery.get((sender, to), 1.0) for sender in group] for to in group])
    if (steady := theory.steady_state()) is None:
        caveats.append("By theory there is no steady state: the step is too large, or the regressors are collinear.")
        return found
    found.node_msd = np.full(len(log.names), np.nan)
    found.node_msd[group] = theory.node_msd(steady)
    found.steady_msd, emse = float(theory.node_msd(steady).mean()), float(theory.node_emse(steady).mean())
    values = {"MSD": found.steady_msd, "EMSE": emse, "MSE": emse + float(signals.noise_variance.mean())}
    found.facts = [
        (f"Steady {name}, adapt-then-combine", f"{10 * np.log10(value):.1f} dB" if value > 0 else "0")
        for name, value in values.items()
    ]
    if not meta.timed and log.end_s / meta.period_s * len(log.names) > 2 * log.samples.last_number:
        caveats.append("The rows are used over and over, but the theory is for fresh ones.")
    if log.events.of(*FAULT_KINDS, *LINK_FAULT_KINDS) or log.link_changes.last_number or len(group) < len(log.names):
        caveats.append("The prediction is for the largest group as it stands at the end, so there is no curve.")
    else:
        _add_curve(found, log, theory, truth)
    return found


def _obstacle(log: RunLog, group: list[int]) -> str | None:
    meta = log.meta
    if meta.rule != "diffusion-lms" or meta.algorithm["step"] is None:
        return f"The theory here is that of adapt-then-combine with a step, and this run's rule is {meta.rule}."
    if not 0 < len(group) * len(meta.regressor_names) <= _WEIGHTS_MAX:
        return f"Theory is worked out for groups with up to {_WEIGHTS_MAX} weights in all."
    if log.true_weights.last_number > 1:
        return "The true weights move, but the theory is for a fixed model: it leaves out the lag."
    if meta.truth and (meta.truth.faults or meta.scenario.get("measurements", {}).get("bias")):
        return "Sensors have faults or a bias, but the theory is for noise with a mean of 0."
    updates = log.end_s / meta.period_s * len(log.names)
    if "sleep" in meta.scenario or (meta.timed and log.samples.last_number < (1 - _STARVED_SHARE) * updates):
        return "The theory is for nodes that take a row in every period, and these do not."
    return None


def _add_curve(found: Prediction, log: RunLog, theory: Diffusion, truth: Floats) -> None:
    """A node shows the result of a step once it has combined it, a period later."""
    period_s = log.meta.period_s
    whole = max(int(log.end_s / period_s), 1)
    count = min(whole, _STEPS_MAX, _CELLS_MAX // (len(log.names) * len(truth)) ** 2)
    linked_s = float(np.median(list(log.events.first_times("link").values()) or [0]))
    course = islice(theory.course(truth, int(linked_s / period_s)), count)
    msd = np.array([theory.node_msd(state).mean() for state in course])
    time_s: Floats = np.arange(2.0, count + 2) * period_s
    if found.steady_msd and abs(10 * np.log10(msd[-1] / found.steady_msd)) < _SETTLED_DB:
        time_s, msd = np.append(time_s, time_s[-1] + log.end_s), np.append(msd, found.steady_msd)
    elif count < whole:
        found.caveats.append(f"The curve is worked out for the first {time_s[-1]:.4g} s only.")
    else:
        found.caveats.append("The run is too short to reach the steady state.")
    found.msd_curve = time_s, msd
