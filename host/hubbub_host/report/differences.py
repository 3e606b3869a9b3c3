"""How the runs of a comparison differ: in their keys, their faults and their cost."""

from collections.abc import Iterator, Sequence
from typing import Any

from hubbub_host.analysis.events import title_of
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.names import short_names
from hubbub_host.base.wording import counted, listed, nodes_named, rounded
from hubbub_host.report.parts import UNKNOWN, TextSection, TextTable
from hubbub_host.report.time_axis import later_faults

_ALIKE = 1.02  # Figures that are within this ratio count as the same.
_FAULTS_MAX = 60
_RUNS_MAX = 8


def differing_keys(outcomes: Sequence[Outcome]) -> dict[str, list[str]]:
    """The scenario keys whose values are not the same in all. Faults have a table of their own."""
    flat = [dict(_flatten(outcome.meta.scenario | {"seed": outcome.meta.seed})) for outcome in outcomes]
    keys = dict.fromkeys(key for scenario in flat for key in scenario if key != "faults")
    values = {key: [str(scenario.get(key, "default")) for scenario in flat] for key in keys}
    return {key: short_names(texts, 200) for key, texts in values.items() if len(set(texts)) > 1}


def _flatten(table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", item) for inner, item in value.items())
        else:
            yield key, value


def have_same_faults(outcomes: Sequence[Outcome]) -> bool:
    first, *rest = map(_faults, outcomes)
    return all(faults == first for faults in rest)


def faults_section(outcomes: Sequence[Outcome], labels: Sequence[str]) -> TextSection | None:
    if have_same_faults(outcomes):
        return None
    each = [_faults(outcome) for outcome in outcomes]
    times_s = sorted({time_s for faults in each for time_s in faults})
    rows = [[f"{time_s:,.12g} s", *("; ".join(faults.get(time_s, [UNKNOWN])) for faults in each)] for time_s in times_s]
    unlike = [row for row in rows if len(set(row[1:])) > 1]
    notes = [f"The runs have the same faults at {counted(len(rows) - len(unlike), 'other time')}."] * (unlike != rows)
    notes += [f"These are the first {_FAULTS_MAX} of {len(unlike):,} differences."] * (len(unlike) > _FAULTS_MAX)
    table = TextTable(["Time", *labels], unlike[:_FAULTS_MAX], range(len(labels) + 1))
    return TextSection("How the faults differ", notes, table=table)


def _faults(outcome: Outcome) -> dict[float, list[str]]:
    """In words, by time. Boards carry a fault out a moment late, so the scenario's time counts where one is near."""
    given = outcome.meta.scenario.get("faults", [])
    found: dict[float, list[str]] = {}
    for time_s, kind, nodes in later_faults(outcome):
        near = [fault for fault in given if fault["kind"] == kind and abs(fault["at_s"] - time_s) < 1]
        near.sort(key=lambda fault: (abs(fault["at_s"] - time_s), len(fault["nodes"]) != len(nodes)))
        asked = near[0] if near else {"at_s": round(time_s, 3)}
        how = ", ".join(f"{key} = {value}" for key, value in asked.items() if key not in ("at_s", "kind", "nodes"))
        words = f"{title_of(kind)} of {nodes_named(outcome.names, sorted(nodes), 60)}" + f" ({how})" * bool(how)
        found.setdefault(asked["at_s"], []).append(words)
    return {time_s: sorted(words) for time_s, words in found.items()}


def cheaper(outcomes: Sequence[Outcome], labels: Sequence[str]) -> list[str]:
    """Which run costs the least airtime, and by how much. The first sentence is the headline."""
    runs = dict(zip(labels, outcomes, strict=True))
    summaries = {label: run.summary() for label, run in runs.items()}
    unranked = _unranked(runs)
    for label in unranked:
        del runs[label], summaries[label]
    reasons = [f"{label} {reason}." for label, reason in unranked.items()][:_RUNS_MAX]
    if len(runs) < 2:
        return [f"Only {next(iter(runs))} can be ranked.", *reasons] if runs else ["No run has a result."]
    rates = {label: 60 * summary["airtime_s"] / (summary["duration_s"] or 1) for label, summary in summaries.items()}
    rest = [
        _ranked(rates, "airtime for each minute of the run", " s"),
        *reasons,
    ]

    # A run converges only after its last fault, and after its target has stopped moving.
    goal, times_s = "converge", {label: run.converged_s for label, run in runs.items()}
    if not have_same_faults([*runs.values()]):
        goal = "first reach the tolerance"
        times_s = {label: run.curves.intervals.first_on_s for label, run in runs.items()}
    reached_s = {label: time_s for label, time_s in times_s.items() if time_s is not None}
    if not reached_s or any(run.meta.tracks or run.tracking or not run.has_all_frames for run in runs.values()):
        return [_cheapest(rates, "for each minute", runs), _accuracy(summaries), *rest]
    costs = {label: runs[label].traffic.spent(time_s)[1] for label, time_s in reached_s.items()}
    spent = [f"{label} ({rounded(summaries[label]['airtime_s'])} s of airtime)" for label in runs if label not in costs]
    rest = [f"Did not {goal.removeprefix('first ')}: {listed(spent, _RUNS_MAX)}."] * bool(spent) + rest
    if len(costs) == 1:
        ((label, cost),) = costs.items()
        return [f"Only {label} managed to {goal.removeprefix('first ')}, with {rounded(cost)} s of airtime.", *rest]
    ranks = _ranked(costs, f"airtime to {goal}", " s"), _ranked(reached_s, f"time to {goal}", " s")
    return [_cheapest(costs, f"to {goal}", runs), *ranks, *rest]


def _unranked(runs: dict[str, Outcome]) -> dict[str, str]:
    """With the reasons. Nodes that are apart agree with themselves at little cost, which is no merit."""
    reasons = {label: "has no result" for label, run in runs.items() if run.summary()["error"] is None}
    rest = {label: run for label, run in runs.items() if label not in reasons}
    fewest = min((len(run.groups) for run in rest.values()), default=1)
    for label, run in rest.items():
        if len(run.groups) > fewest and (not run.faults or have_same_faults([*rest.values()])):
            reasons[label] = f"ended split into {len(run.groups):,} groups, each with its own answer"
    return reasons


def _cheapest(costs: dict[str, float], purpose: str, runs: dict[str, Outcome]) -> str:
    (best, least), (second, more), *rest = sorted(costs.items(), key=lambda item: item[1])
    if more <= least * _ALIKE:
        return f"{best} and {second} take about the same airtime {purpose}."
    if runs[second].meta.is_emulated and not runs[best].meta.is_emulated:
        return f"{best} seems to take less airtime than {second} {purpose}, but boards do not count retries."
    share = min(1 - least / more, 0.99 if least else 1)
    return f"{best} is {'cheapest' if rest else 'cheaper'}: it takes {share:.0%} less airtime than {second} {purpose}."


def _ranked(figures: dict[str, float], what: str, unit: str = "") -> str:
    """From the least to the most, each with its ratio to the least."""
    ranked = sorted(figures.items(), key=lambda item: item[1])
    least, parts = ranked[0][1], []
    for label, figure in ranked:
        has_ratio = least * _ALIKE < figure < 1e3 * least
        parts.append(f"{label} {rounded(figure)}{unit}" + (f" ({figure / least:.3g} times)" if has_ratio else ""))
    return f"{what.capitalize()}: {listed(parts, _RUNS_MAX)}."


def _accuracy(runs: dict[str, dict[str, Any]]) -> str:
    """A cheap run may be a poor one. This is by the first measure that all have."""
    measures = {
        "score": "mean score",
        "tracking_rms_error": "tracking error",
        "prediction_mse": "mean square error of prediction",
        "error": "final error",
    }
    key = next(key for key in measures if all(run.get(key) is not None for run in runs.values()))
    return _ranked({label: run[key] for label, run in runs.items()}, measures[key])
