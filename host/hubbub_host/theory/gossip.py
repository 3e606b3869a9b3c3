"""What theory predicts for a logged run of pull gossip or RL gossip."""

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.chains import metropolis_matrix, other_eigenvalues, transition_matrix
from hubbub_host.judging.groups import Groups
from hubbub_host.runlog.log import RunLog
from hubbub_host.runlog.meta import Meta
from hubbub_host.scenario.faults import FAULT_KINDS, LINK_FAULT_KINDS
from hubbub_host.theory.gossip_courses import Course, Gossip, pull_course, rl_course
from hubbub_host.theory.gossip_references import pull_weights
from hubbub_host.theory.prediction import Prediction
from hubbub_node.algorithms.gossip.pull import WAITING_BEACONS
from hubbub_node.maths.fixed import ONE

_NODES_MAX = 1200  # The algebra is dense.
_AGREED = 1e-3  # Of the spread.


def predict(log: RunLog) -> Prediction:
    """For the largest group, as it stands at the run's end."""
    meta = log.meta
    pulls = meta.algorithm_name == "pull-gossip"
    groups = Groups(log)
    groups.advance(log.end_s)
    group = groups.members[0] if groups.members else []
    if not 1 < len(group) <= _NODES_MAX:
        return Prediction(caveats=[f"Theory is worked out for groups of 2 to {_NODES_MAX:,} linked nodes."])
    start_s = WAITING_BEACONS * meta.beacon_s if pulls else _first_links_s(log)
    if meta.weighted:
        matrix = transition_matrix(len(group), groups.shares(group))
    else:
        matrix = metropolis_matrix(log.events.links_in_use(len(log.names))[np.ix_(group, group)])
    gossip = _gossip(meta, group, matrix, _readings(log, start_s if pulls else log.end_s)[group])
    eigenvalues = other_eigenvalues(matrix)
    gap = float((1 - eigenvalues.real).min())
    if gap < 1e-12:
        return Prediction(caveats=["When the run ended, the links in use did not give the largest group one mean."])
    prediction = Prediction(_chain_facts(gossip, float(np.abs(eigenvalues).max()), gap))
    upsets = _upsets(log, len(groups.members))
    late = bool(np.isnan(gossip.readings).any())
    changing = log.samples.count(start_s if pulls else 0) > 0
    if late or (pulls and upsets):
        cause = "some nodes had no reading yet" if late else upsets[0]
        prediction.caveats.append(f"There is no prediction of the estimates, as {cause}.")
    elif pulls:
        _predict_pull(prediction, gossip, start_s, log.end_s, changing)
    else:
        prediction.limit = gossip.target
        if upsets or changing:
            cause = upsets[0] if upsets else "readings change"
            prediction.caveats.append(f"There is no predicted curve, as {cause}. The limit is that of the run's end.")
        elif meta.algorithm["step"] is None:
            prediction.caveats.append(
                "There is no predicted curve: the paper's differential equation needs a small, given step, "
                "and without one each node takes the largest that it can."
            )
        elif meta.algorithm["reference"] == "distributed" and len(set(meta.settings.get("divisors", ()))) > 1:
            prediction.caveats.append(
                "There is no predicted curve, as the nodes tune the distributed reference's gain."
            )
        elif start_s < log.end_s:
            _add_course(prediction, gossip, _rl_course(gossip, meta, group, log.end_s - start_s), start_s)
    if prediction.error_curve is not None:
        time_s, error = prediction.error_curve
        prediction.error_curve = time_s, np.maximum(error, meta.scaling.decoder[0, 0])
        if time_s[-1] < 0.999 * log.end_s:
            prediction.caveats.append(f"The curve is worked out for the first {time_s[-1]:.4g} s only.")
    return prediction


def _predict_pull(prediction: Prediction, gossip: Gossip, start_s: float, end_s: float, changing: bool) -> None:
    if end_s <= start_s:
        prediction.caveats.append(f"The run ended before the nodes' first step, at {start_s:g} s.")
        return
    course = pull_course(gossip, end_s - start_s)
    weights = pull_weights(gossip.eta, gossip.rates, gossip.steps_at(course.time_s[-1]), gossip.delay_s)
    bias = float(weights @ course.bias[-1])
    if np.isfinite(gossip.halved_after) and np.ptp(course.bias[-1]) > _AGREED * np.ptp(gossip.readings):
        prediction.caveats.append("The steps fall before the nodes agree, so the limit is that of their last ratios.")
    prediction.limit = gossip.target + bias
    prediction.facts += [
        ("Expected limit, less the target", f"{bias if abs(bias) > 1e-9 * np.ptp(gossip.readings) else 0:.3g}"),
        ("Its standard deviation between runs", f"{course.scatter[-1]:.2g}"),
    ]
    if gossip.noise_variance and not np.isfinite(gossip.halved_after):
        prediction.caveats.append("With noise and a constant step there is no limit: the nodes wander off together.")
    if changing:
        prediction.caveats.append(f"Pull gossip averages the readings held at {start_s:g} s. Later ones do not enter.")
    else:
        _add_course(prediction, gossip, course, start_s)


def _rl_course(gossip: Gossip, meta: Meta, group: list[int], duration_s: float) -> Course:
    settings = meta.settings
    feedback, mixing = np.zeros(len(group)), None
    if meta.algorithm["reference"] == "distributed":
        feedback += 1 / settings["feedback_divisor"]
        mixing = gossip.rates * 4 * settings["relaxation_q27"] / ONE / np.maximum(1 - np.diag(gossip.matrix), 1 / 3)
    else:
        feedback[[group.index(node) for node in settings["chosen"]] or [0]] = 1 / settings["feedback_divisor"]
    return rl_course(gossip, duration_s, feedback, settings["exchange"] == "pull", mixing)


def _add_course(prediction: Prediction, gossip: Gossip, course: Course, start_s: float) -> None:
    prediction.error_curve = start_s + course.time_s, course.error
    if gossip.steps.max() > 0.2:
        prediction.caveats.append("The course assumes small steps. With these it is only a rough guide.")


def _chain_facts(gossip: Gossip, second: float, gap: float) -> list[tuple[str, str]]:
    low, high = max(0.0, gossip.eta.min()), gossip.eta.max()
    return [
        ("Stationary weights η", f"all 1/{len(gossip.eta)}" if high - low < 1e-9 else f"{low:.3g} to {high:.3g}"),
        ("Second eigenvalue of P, in modulus", f"{second:.6g}"),
        ("Spectral gap of P", f"{gap:.3g}"),
    ]


def _gossip(meta: Meta, group: list[int], matrix: Floats, readings: Floats) -> Gossip:
    configs, keys = [meta.configs[node] for node in group], meta.algorithm
    first = configs[0]["settings"]
    rises_after, last_q29 = first.get("growth", (0, 0))
    return Gossip(
        matrix,
        readings,
        rates=np.array([1000 / config["period_ms"] for config in configs]),
        steps=np.array([config["settings"].get("step_q29", 0) / ONE for config in configs]),
        halved_after=keys["step_halved_after"] or np.inf,
        by_roots=keys["sampling"] == "sqrt",
        two_hop_share=keys["two_hop_share"] if keys["hops"] == 2 else 0,
        noise_variance=keys["noise_variance"],
        delay_s=keys["delay_ms"] / 1000,
        doubled_after_s=rises_after * configs[0]["period_ms"] / 1000 / np.log2(9 / 8) if rises_after else np.inf,
        growth_max=last_q29 / first["step_q29"] if rises_after else 1.0,
    )


def _readings(log: RunLog, time_s: float) -> Floats:
    readings = np.full(len(log.names), np.nan)
    nodes, values = log.samples.latest(time_s).T
    readings[nodes.astype(int)] = values
    return readings


def _first_links_s(log: RunLog) -> float:
    """When a typical node had its first link."""
    times = list(log.events.first_times("link").values())
    return float(np.median(times)) if len(times) else log.end_s


def _upsets(log: RunLog, groups: int) -> list[str]:
    found = {
        "the run has faults": log.events.of(*FAULT_KINDS, *LINK_FAULT_KINDS),
        "the links change": log.link_changes.last_number,
        "the network is in several parts": groups > 1,
    }
    return [cause for cause, present in found.items() if present]
