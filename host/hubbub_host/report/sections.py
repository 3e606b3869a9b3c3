"""The text and tables of the page. To add some, put a function in SECTIONS."""

import re
from collections.abc import Callable
from pprint import pformat

import numpy as np

from hubbub_host.analysis.causes import causes
from hubbub_host.analysis.events import notable, title_of
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.units import name_and_unit
from hubbub_host.base.wording import counted, duration, listed, rounded, to_digits
from hubbub_host.judging.curves import Interval
from hubbub_host.report.computed import computed_section
from hubbub_host.report.field import battery_section, gateway_section
from hubbub_host.report.outputs import outputs_section
from hubbub_host.report.parts import UNKNOWN, TextSection, TextTable
from hubbub_host.report.readings import readings_section
from hubbub_host.report.splits import splits_section
from hubbub_host.report.time_axis import later_faults
from hubbub_host.runlog.log import RunLog
from hubbub_host.scenario.faults import EMPTY

_CELLS_MAX = 60_000


def _causes(outcome: Outcome) -> TextSection | None:
    found = causes(outcome)
    title = "Likely causes of trouble" if any(cause.serious for cause in found) else "Worth knowing"
    return TextSection(title, causes=found) if found else None


def _theory(outcome: Outcome) -> TextSection | None:
    prediction = outcome.prediction
    if not prediction.facts and not prediction.caveats:
        return None
    facts, late_db = list(prediction.facts), outcome.summary().get("msd_db")
    if prediction.steady_msd and late_db is not None:
        gap_db = late_db - 10 * np.log10(prediction.steady_msd)
        facts.append(
            ("Measured MSD, second half", f"{late_db:.1f} dB ({gap_db:+.1f} dB from the steady state in theory)")
        )
    return TextSection("Theory", prediction.caveats, table=TextTable((), facts, (0, 1)) if facts else None)


def _intervals(outcome: Outcome) -> TextSection | None:
    intervals, clock = outcome.curves.intervals, outcome.clock
    if outcome.diverged or outcome.meta.tracks or not intervals.count:
        return None
    worst = max(intervals.kept[1:] or intervals.kept, key=lambda interval: interval.peak)
    at = f"{worst.peak_s:.12g}" if clock.start is None else f'"{clock.stamp(worst.peak_s)}"'
    name = "" if worst.node is None else outcome.names[worst.node]
    name = name if re.fullmatch(r"\w[\w.-]*", name) else "NODE"  # Shells differ in how they quote.
    which = (
        ""
        if intervals.count == len(intervals.kept)
        else f" Of {intervals.count:,}, these are the first, last and longest."
    )
    with outcome.read() as log:
        rows = [
            [
                clock.show(interval.from_s),
                "to the end" if interval.until_s is None else duration(interval.until_s - interval.from_s),
                UNKNOWN
                if interval.node is None
                else f"{rounded(interval.peak)} at node {outcome.names[interval.node]}",
                _beginning(outcome, log, interval),
            ]
            for interval in intervals.kept
        ]
    return TextSection(
        "When nodes were wrong",
        [
            f"The intervals in which some node had no estimate within {outcome.question.tolerance_text}.{which} "
            "For one node at one moment, ask:"
        ],
        listing=f"hubbub why DIR {name} {at}",
        table=TextTable(("From", "Lasted", "Largest error", "What came just before"), rows, range(4)),
        folded=len(rows) > 6,
    )


def _beginning(outcome: Outcome, log: RunLog, interval: Interval) -> str:
    if not interval.after_s:
        return "the start of the run"
    events, left_out = notable(outcome, log, interval.after_s, interval.from_s, most=2)
    reasons = [event.sentence(outcome.names) for event in events if event.kind != "console"]
    span = {"after_s": interval.after_s, "to_s": interval.from_s}
    counts = {
        f"new {outcome.question.sample_noun}": log.samples.count(**span),
        "link change": len(log.events.of("link", **span)),
        "new delivery rate": log.link_changes.count(**span),
        "further event": left_out,
    }
    reasons += [counted(count, what) for what, count in counts.items() if count]
    if interval.new_groups:
        reasons.append("the network split" if interval.new_groups > 0 else "a group joined another, or stopped")
    return "; ".join(reasons) or "nothing in the log"


def _events(outcome: Outcome) -> TextSection | None:
    with outcome.read() as log:
        events, left_out = notable(outcome, log)
    if not events:
        return None
    rows = [
        [
            outcome.clock.show(event.time_s),
            title_of(event.kind),
            listed((outcome.names[node] for node in event.nodes), 8),
            event.detail,
        ]
        for event in events
    ]
    more = [f"{left_out:,} later events are left out; `hubbub export --events` writes them all."] * bool(left_out)
    return TextSection(
        "Events", more, table=TextTable(("Time", "Event", "Nodes", "Detail"), rows, range(4)), folded=True
    )


def _kinds(outcome: Outcome) -> TextSection | None:
    traffic = outcome.traffic
    totals = (total.sum(axis=(0, 1)) for total in (traffic.frames, traffic.attempts, traffic.airtime_s))
    known = outcome.meta.is_emulated
    rows = [
        [kind, f"{frames:,.0f}", f"{attempts:,.0f}" if known else UNKNOWN, rounded(airtime_s)]
        for kind, frames, attempts, airtime_s in zip(traffic.kinds, *totals, strict=True)
    ]
    note = ["A board does not see its MAC's retries, so each frame counts once: the airtime is a lower bound."]
    table = TextTable(("Kind", "Frames", "Attempts", "Airtime (s)"), rows)
    notes = [*_logged_frames(outcome), *note * (not known)]
    return TextSection("Frames by kind", notes, table=table, folded=True) if rows else None


def _logged_frames(outcome: Outcome) -> list[str]:
    """For a table that adds up single frames, if the log lacks some."""
    logged, sent = int(outcome.traffic.frames.sum()), outcome.summary()["frames"]
    if logged < sent:
        return [f"This table is partial: it has the {logged:,} of {sent:,} frames that were logged one by one."]
    return ["This table is partial: it lacks the frames that fell into gaps in the log."] * bool(outcome.log_gaps)


def _nodes(outcome: Outcome) -> TextSection:
    curves, targets = outcome.curves, outcome.targets.of_node
    frames, airtime_s = (total.sum(axis=(0, 2)) for total in (outcome.traffic.frames, outcome.traffic.airtime_s))
    notes = _logged_frames(outcome)
    unit = name_and_unit(outcome.meta.value_name)[1]
    columns = outcome.question.labels if outcome.question.is_vector else ["Estimate" + f" ({unit})" * bool(unit)]
    if len(columns) > (most := _CELLS_MAX // (2 * len(outcome.names))):
        notes.append(f"This table is partial: it has {most:,} of {len(columns):,} numbers. estimates.csv has all.")
        columns = columns[:most]
    rows = []
    for node, name in enumerate(outcome.names):
        error = np.nan if outcome.diverged else float(curves.final_error[node])
        is_shown = not np.isnan(error) or (curves.final_unhealthy[node] and not outcome.diverged)
        estimate = np.where(is_shown, curves.final_estimate[node], np.nan)
        values = np.column_stack([estimate, targets[node]])[: len(columns)].ravel().tolist()
        numbers = [UNKNOWN if np.isnan(value) else to_digits(value, error) for value in values]
        shown_error = UNKNOWN if np.isnan(error) else f"{error:.2g}"
        rows.append([name, *numbers, shown_error, f"{frames[node]:,.0f}", rounded(airtime_s[node])])
    headings = ["Node", *(word for column in columns for word in (column, "Target")), "Error", "Frames", "Airtime (s)"]
    if outcome.usage and not outcome.has_all_frames:
        notes = ["Frames and airtime are partial: they are of the frames logged one by one. The nodes counted all."]
        headings.append("All frames")
        for row, sent in zip(rows, np.sum([*outcome.usage.frames.values()], axis=0), strict=True):
            row.append(f"{sent:,.0f}")
    if outcome.busy_share is not None:
        headings.append("Chip busy")
        for row, share in zip(rows, outcome.busy_share, strict=True):
            row.append(f"{share:.1%}")
    return TextSection("Each node at the end", notes, table=TextTable(headings, rows), folded=True)


def _counts(outcome: Outcome) -> TextSection | None:
    rows = [[name.replace("_", " "), f"{count:,}"] for name, count in sorted(outcome.counts.items())]
    lost_power = any(kind in ("stop", "reboot", EMPTY) for _, kind, _ in later_faults(outcome))
    is_partial = not outcome.meta.is_emulated and (lost_power or outcome.event_counts["reset"])
    note = ["This table is partial: a board that lost its power took its latest counts with it."] * bool(is_partial)
    title = "What the nodes and their radios counted"
    return TextSection(title, note, table=TextTable((), rows), folded=True) if rows else None


def _told(outcome: Outcome) -> TextSection | None:
    return TextSection("What the nodes were told", outcome.meta.told) if outcome.meta.told else None


def _scenario(outcome: Outcome) -> TextSection:
    meta = outcome.meta
    versions = ", ".join(f"{name} {version}" for name, version in meta.versions.items())
    paragraphs = [*meta.notes, f"Started {meta.started}, with {versions}."]
    return TextSection(
        "Scenario and inputs", paragraphs, listing=meta.scenario_text or pformat(meta.scenario), folded=True
    )


# Each follows the verdict, the figure of that title, or all the figures ("end").
SECTIONS: list[tuple[str, Callable[[Outcome], TextSection | None]]] = [
    ("verdict", _causes),
    ("verdict", computed_section),
    ("Readings by node", readings_section),
    ("Error against airtime", _theory),
    ("Error by node", _intervals),
    ("Outputs", outputs_section),
    ("Timeline", splits_section),
    ("Timeline", _events),
    ("Charge", battery_section),
    ("Charge", gateway_section),
    ("end", _told),
    ("end", _nodes),
    ("end", _kinds),
    ("end", _counts),
    ("end", _scenario),
]
