"""A run's outcome in words."""

import math
from collections.abc import Iterable

import numpy as np

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.targets import FitTargets, MeanTargets

_NAMES_SHOWN = 60


def verdict(outcome: Outcome) -> list[str]:
    """The first sentence is the headline."""
    summary = outcome.summary()
    if summary["diverged"]:
        sentences = _no_result(outcome)
    elif summary["error"] is None:
        sentences = ["No result: no node had an estimate when the run ended."]
    elif isinstance(outcome.targets, MeanTargets):
        sentences = _of_average(outcome, outcome.targets)
    else:
        assert isinstance(outcome.targets, FitTargets)
        sentences = _of_fit(outcome, outcome.targets)
    cost = f"{summary['frames']:,} frames and {summary['airtime_s']:.3g} s of airtime"
    return [*sentences, f"The whole run of {summary['duration_s']:g} s took {cost}."]


def cautions(outcome: Outcome) -> list[str]:
    """What a reader must know before trusting the verdict."""
    meta, names, curves = outcome.meta, outcome.names, outcome.curves
    notes = []
    if meta.get("ended_s") != meta["duration_s"]:
        notes.append(f"The run was cut short at {curves.end_s:g} s of {meta['duration_s']:g} s.")
    if meta["left_out"]:
        notes.append(f"Left out for having no reading: {listed(meta['left_out'])}.")
    if alone := [names[group[0]] for group in outcome.groups if len(group) == 1 and len(names) > 1]:
        notes.append(
            f"Left out of the network for having no usable link, so each has only its own data: {listed(alone)}."
        )
    for group in outcome.groups[1:]:
        if len(group) > 1:
            notes.append(
                f"Cut off from the largest group, with a target of their own: {listed(names[n] for n in group)}."
            )
    if stopped := sorted(set(range(len(names))) - outcome.targets.groups.running):
        notes.append(f"Stopped at the end: {listed(names[node] for node in stopped)}.")
    silent = [node for node in outcome.answerable if np.isnan(curves.final_error[node]) and not outcome.diverged]
    if silent and len(silent) < len(outcome.answerable):
        notes.append(f"Still without an estimate at the end: {listed(names[node] for node in silent)}.")
    if curves.first_spoiled_s is not None and not outcome.diverged:
        notes.append(
            f"From {curves.first_spoiled_s:g} s a number was saturated for a while (a wild reading, or too few rows). "
            "Those estimates are left out; the final ones are sound."
        )
    return notes


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def to_digits(value: float, resolution: float) -> str:
    """With enough digits to show differences of the given size."""
    digits = math.ceil(math.log10(abs(value) / resolution)) if value and resolution > 0 else 0
    return f"{value:.{min(max(digits, 5), 17)}g}"


def _no_result(outcome: Outcome) -> list[str]:
    first_s, step = outcome.curves.first_spoiled_s, outcome.meta["algorithm"].get("step")
    how = "its estimates grew far beyond the data" if first_s is None else f"its arithmetic saturated by {first_s:g} s"
    if step is None:
        return [f"No result: {how}.", "The data so far put the answer outside the range that the nodes can hold."]
    return [
        f"No result: the filter diverged, and {how}.",
        f"A step of {step:g} is too large here. Lower algorithm.step, or remove it and hubbub will choose.",
    ]


def _who(outcome: Outcome) -> str:
    count = len(outcome.groups[0])
    whole = len(outcome.groups) == 1
    return (
        "the one node" if count == 1 and whole else f"{count} nodes" if whole else f"the largest group's {count} nodes"
    )


def _of_average(outcome: Outcome, targets: MeanTargets) -> list[str]:
    summary, spread = outcome.summary(), float(targets.spread[outcome.groups[0][0]])
    kind = "weighted mean" if outcome.meta["weighted"] else "mean"
    value = "" if summary["target"] is None else f", {to_digits(summary['target'], spread * 1e-4)}"
    goal = f"the {kind} of {_who(outcome)}{value}"
    worst = (
        f"At the end the worst node is off by {summary['error']:.2g}, {summary['error_over_spread']:.2g} of the spread."
    )
    if summary["converged_s"] is None:
        return [f"Not within {outcome.tolerance:g} of the spread of {goal}.", worst]
    since = f"From {summary['converged_s']:g} s on, every node is within {outcome.tolerance:g} of the spread."
    return [f"Converged to {goal}.", since, worst]


def _of_fit(outcome: Outcome, targets: FitTargets) -> list[str]:
    summary = outcome.summary()
    goal = "the true weights" if targets.follows_truth else f"the least-squares fit of the rows of {_who(outcome)}"
    floor = "the noise" if targets.follows_truth else "the least possible"
    worst = (
        f"At the end the worst node's mean square error is {summary['mse_ratio']:.5g} times {floor}, "
        f"and its worst weight is off by {summary['error']:.2g}."
    )
    if outcome.meta["tracks"] and summary["msd_db"] is not None:
        return [
            f"Over the second half of the run, the mean square deviation from {goal} is {summary['msd_db']:.1f} dB.",
            worst,
        ]
    if summary["converged_s"] is None:
        return [f"Not within {outcome.tolerance:.0%} of {goal}, by mean square error.", worst]
    since = (
        f"From {summary['converged_s']:g} s on, every node's mean square error is within {outcome.tolerance:.0%} of it."
    )
    return [f"Converged to {goal}.", since, worst]
