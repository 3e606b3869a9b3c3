"""Several runs on one page, and in one figure."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.rules import same_rules
from hubbub_host.analysis.verdict import verdict, warnings
from hubbub_host.base.arrays import Floats
from hubbub_host.base.errors import InputError
from hubbub_host.base.names import short_names
from hubbub_host.base.wording import listed, rounded
from hubbub_host.report.chart import PAGE, Axis, Chart, Dash, Layer, Line, Panel, View
from hubbub_host.report.differences import cheaper, differing_keys, faults_section, have_same_faults
from hubbub_host.report.figures import Figure
from hubbub_host.report.markup import write_page
from hubbub_host.report.measures import airtime_axis, airtime_spent, headline, headline_axis, measure_of
from hubbub_host.report.parts import UNKNOWN, Article, Picture, TextSection, TextTable, where
from hubbub_host.report.style import COLOURS
from hubbub_host.report.time_axis import busy_until_s, fault_marks, run_time_axis

_DASHES: tuple[Dash, ...] = ("-", "--", "-.", ":")  # So that the runs differ in grey too.


def check_comparable(outcomes: Sequence[Outcome]) -> None:
    first = outcomes[0]
    for outcome in outcomes:
        if outcome.question.noun != first.question.noun:
            cause = f"this run finds {outcome.question.noun}, but {first.folder.name} finds {first.question.noun}."
            raise InputError(outcome.folder, cause, "Compare runs that answer the same question.")


def labels_of(outcomes: Sequence[Outcome]) -> list[str]:
    """The first of these that tells the runs apart: algorithm, where they ran, the one key that differs, folder."""
    keys = differing_keys(outcomes)
    paths = [outcome.folder.parts for outcome in outcomes]
    choices = [
        [outcome.meta.algorithm_name for outcome in outcomes],
        [where(outcome.meta).split(" ", 1)[1].removeprefix("the ").removeprefix("a ") for outcome in outcomes],
        *(_by_key(key, values) for key, values in keys.items() if len(keys) == 1 and have_same_faults(outcomes)),
        *(["/".join(parts[-depth:]) for parts in paths] for depth in range(1, max(map(len, paths)))),
    ]
    numbered = [f"run {number + 1}" for number in range(len(outcomes))]
    labels = next((labels for labels in choices if len(set(labels)) == len(outcomes)), numbered)
    return [label + outcome.meta.rule_remark for label, outcome in zip(labels, outcomes, strict=True)]


def _by_key(key: str, values: list[str]) -> list[str]:
    return [f"{key.split('.')[-1]} = {value}" for value in short_names(values, 60)]


def errors_figure(outcomes: Sequence[Outcome], view: View = PAGE) -> Chart | None:
    curves = [outcome.curves for outcome in outcomes]
    rounds_s = {outcome.clock.round_s for outcome in outcomes}
    round_s = rounds_s.pop() if len(rounds_s) == 1 else None
    axis = run_time_axis(min(run.from_s for run in curves), max(run.end_s for run in curves), round_s)
    if all(ends_s := [busy_until_s(outcome) or 0.0 for outcome in outcomes]):
        axis.busy_until = max(ends_s)
    faults = fault_marks(outcomes[0])
    if not have_same_faults(outcomes):  # Each in its run's colour.
        each = ((index, marks) for index, run in enumerate(outcomes) for marks in fault_marks(run, named=False))
        faults = [replace(marks, colour=COLOURS[index % 7]) for index, marks in each]
    return _overlay(outcomes, view, axis, "time_s", [run.time_s for run in curves], faults)


def airtimes_figure(outcomes: Sequence[Outcome], view: View = PAGE) -> Chart | None:
    airtimes_s = [airtime_spent(outcome) for outcome in outcomes]
    shown = [spent[(spent > 0) & ~np.isnan(headline(run))] for run, spent in zip(outcomes, airtimes_s, strict=True)]
    return _overlay(outcomes, view, airtime_axis(np.concatenate(shown)), "airtime_s", airtimes_s, [])


OVERLAYS = {
    "Error": Figure(errors_figure, "The worst node's error or, for fits, the mean square deviation of the weights."),
    "Error against airtime": Figure(airtimes_figure, "The same against its cost: further left is cheaper."),
}


def write_comparison(path: Path, outcomes: Sequence[Outcome]) -> None:
    labels = labels_of(outcomes)
    parts: list[Picture | TextSection] = [TextSection("Results", table=results_table(outcomes))]
    for title, (describe, caption) in OVERLAYS.items():
        if (chart := describe(outcomes)) is not None:
            parts.append(Picture(title, caption, chart))
    parts += filter(None, [faults_section(outcomes, labels)])
    if keys := differing_keys(outcomes):
        rows = [[key, *values] for key, values in keys.items()]
        parts.append(
            TextSection("How the scenarios differ", table=TextTable(["", *labels], rows, range(len(labels) + 1)))
        )
    for label, outcome in zip(labels, outcomes, strict=True):
        parts.append(TextSection(label, [" ".join(verdict(outcome)), *warnings(outcome)]))
    rehearsed = [label for label, outcome in zip(labels, outcomes, strict=True) if outcome.meta.is_rehearsal]
    notice = f"Rehearsed in the emulator, with no board: {listed(rehearsed)}." * bool(rehearsed)
    answer, notes = cheaper(outcomes, labels), list(unlike(outcomes))
    write_page(path, [Article("Comparison", " · ".join(labels), parts, answer, cautions=notes, notice=notice)])


def unlike(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """What makes a comparison less than fair."""
    first = outcomes[0]
    if any((outcome.names, outcome.links) != (first.names, first.links) for outcome in outcomes):
        yield "These runs are not on the same network."
    lengths_s = [outcome.curves.end_s for outcome in outcomes]
    if max(lengths_s) > 1.01 * min(lengths_s):
        each = (f"{label} {length_s:,.12g} s" for label, length_s in zip(labels_of(outcomes), lengths_s, strict=True))
        yield (
            f"These runs are of unequal length: {listed(each, 8)}. "
            "A longer one has had more time to lower its final error, and to add to its airtime."
        )
    if not have_same_faults(outcomes):
        yield "These runs do not have the same faults, and a later fault makes a run converge later."
    targets = [outcome.targets.target[-1, 0] for outcome in outcomes]
    if any(t.shape != targets[0].shape or not np.allclose(t, targets[0], 1e-9, 0, equal_nan=True) for t in targets):
        yield "These runs do not end with the same target."
    yield from same_rules((outcome.meta.algorithm_name, outcome.meta.rule) for outcome in outcomes)
    if len({outcome.curves is outcome.agreement for outcome in outcomes}) > 1:
        yield "Some of these runs are judged against the truth, and others against what was read."
    if len({outcome.meta.is_emulated for outcome in outcomes}) > 1:
        yield "Boards do not see their MAC's retries, so their airtime is a lower bound; the emulator's includes them."


def results_table(outcomes: Sequence[Outcome]) -> TextTable:
    rows, has_truth = [], any(outcome.meta.truth for outcome in outcomes)
    tracks = any(outcome.tracking for outcome in outcomes)
    predicts = any(outcome.meta.tracks and outcome.question.predictions for outcome in outcomes)
    for label, outcome in zip(labels_of(outcomes), outcomes, strict=True):
        summary = outcome.summary()
        error = "no result" if summary["error"] is None else f"{summary['error']:.2g}"
        heading, figure = outcome.question.key_figure(summary)
        converging = (summary[key] for key in ("converged_s", "frames_to_converge", "airtime_to_converge_s"))
        numbers = [UNKNOWN if value is None else rounded(value) for value in (*converging, summary["airtime_s"])]
        true = UNKNOWN if summary.get("truth_rms_error") is None else f"{summary['truth_rms_error']:.2g}"
        predicted = UNKNOWN if summary.get("prediction_mse") is None else f"{summary['prediction_mse']:.3g}"
        tracking = UNKNOWN if summary["tracking_rms_error"] is None else f"{summary['tracking_rms_error']:.2g}"
        errors = [*[tracking] * tracks, error, *[true] * has_truth]
        rows.append([label, *[predicted] * predicts, figure or UNKNOWN, *errors, *numbers])
    headings = [
        "Run",
        *["Prediction MSE"] * predicts,
        heading,
        *["Tracking error"] * tracks,
        "Final error",
        *["RMS from truth"] * has_truth,
        "Converged (s)",
    ]
    return TextTable([*headings, "Frames by then", "Airtime by then (s)", "All airtime (s)"], rows)


def _overlay(
    outcomes: Sequence[Outcome], view: View, axis: Axis, x_name: str, xs: list[Floats], marks: list[Layer]
) -> Chart | None:
    """A run that diverged has no line."""
    labels, measure = labels_of(outcomes), measure_of(outcomes[0])
    ys = [headline(outcome, view) * (np.nan if outcome.diverged else 1) for outcome in outcomes]
    if np.isnan(np.concatenate(ys)).all():
        return None
    lines: list[Layer] = []
    for index, (outcome, label, x, y) in enumerate(zip(outcomes, short_names(labels, 40), xs, ys, strict=True)):
        colour, dash = COLOURS[index % 7], _DASHES[(index if view.narrow else index // 7) % len(_DASHES)]
        name = label + " (no result)" * outcome.diverged
        lines.append(Line(x, measure.drawn(y), colour=colour, dash=dash, width=1.2, label=name))
    return Chart(
        [Panel(axis, headline_axis(outcomes[0], np.concatenate(ys)), lines + marks)],
        lambda: [
            ("run", [label for label, x in zip(labels, xs, strict=True) for _ in x]),
            (x_name, np.concatenate(xs)),
            (measure.column, measure.drawn(np.concatenate(ys))),
        ],
        height_in=2.1 if view.narrow else 2.8,
    )
