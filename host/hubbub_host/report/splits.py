"""The list of the times in which the network was split."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from hubbub_host.analysis.events import title_of
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.splits import Split, splits
from hubbub_host.base.wording import counted, duration, listed, nodes_named, to_digits
from hubbub_host.report.parts import UNKNOWN, TextSection, TextTable
from hubbub_host.scenario.faults import SENSOR_FAULT_KINDS

_SPLITS_MAX = 200
_GROUPS_MAX = 12
_NAMES_MAX = 60


def splits_section(outcome: Outcome) -> TextSection | None:
    with outcome.read() as log:
        found = list(islice(splits(outcome, log), _SPLITS_MAX + 1))
    if not found:
        return None
    has_target = not outcome.question.is_vector and not outcome.targets.scores
    headings = ["From", "Lasted", "Began with", *["Target"] * has_target, "Group"]
    rows = []
    for split in found[:_SPLITS_MAX]:
        lasted = "to the end" if split.until_s is None else duration(split.until_s - split.from_s)
        when = [outcome.clock.show(split.from_s), lasted, _beginning(outcome, split)]
        for target, group in _groups(outcome, split):
            rows.append([*when, *[target] * has_target, group])
            when = [""] * len(when)
    text = "The running nodes were in groups that could not reach each other."
    text += " Each target is the group's last." * has_target
    text += f" These are the first {_SPLITS_MAX} splits; the timeline shows all." * (len(found) > _SPLITS_MAX)
    return TextSection("Splits", [text], table=TextTable(headings, rows, range(len(headings))), folded=len(rows) > 16)


def _beginning(outcome: Outcome, split: Split) -> str:
    faults = [
        f"{title_of(kind)} of {nodes_named(outcome.names, nodes, 4)}"
        for at_s, kind, nodes in outcome.faults
        if at_s == split.from_s and kind not in SENSOR_FAULT_KINDS
    ]
    more = f" and {len(faults) - 2:,} more" * (len(faults) > 2)
    return "; ".join(faults[:2]) + more or ("a change of links" if split.from_s else "the start of the run")


def _groups(outcome: Outcome, split: Split) -> Iterator[tuple[str, str]]:
    """The target and the members of each. Several lone nodes share a row."""
    curves, names = outcome.agreement, outcome.names
    within = (curves.time_s >= split.from_s) & (curves.time_s < (split.until_s or np.inf))
    lone = [group[0] for group in split.groups if len(group) == 1]
    groups = [group for group in split.groups if len(group) > 1 or len(lone) == 1]
    for group in groups[:_GROUPS_MAX]:
        targets = curves.target[np.flatnonzero(within)[-1:], :, 0][:, group]
        known = targets[~np.isnan(targets)]
        members = f"{counted(len(group), 'node')}: {listed((names[node] for node in group), _NAMES_MAX)}"
        yield to_digits(known[0], 0) if known.size else UNKNOWN, members
    if len(groups) > _GROUPS_MAX:
        yield "", f"and {counted(len(groups) - _GROUPS_MAX, 'smaller group')}"
    if len(lone) > 1:
        yield "", f"{len(lone):,} nodes, each alone: {listed((names[node] for node in lone), _NAMES_MAX)}"
