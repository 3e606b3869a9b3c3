"""Causes of trouble in what a node has too little of."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from hubbub_host.analysis.causes.cause import Cause, fell_short
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.wording import counted, nodes_named
from hubbub_host.planning.chip_time import BUSY_CHIP, remedy
from hubbub_host.runlog.log import RunLog
from hubbub_node.core.samples import DEPTH


def busy_chips(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    """Boards count what their rings lose, but do not time their work."""
    lost = Counter[int]()
    for event in log.events.last_of_each_boot("radio"):
        lost[event.node] += event.detail.get("overruns", 0)
    shares = np.zeros(len(outcome.names)) if outcome.busy_share is None else outcome.busy_share
    node, busy = int(shares.argmax()), int(np.sum(shares >= BUSY_CHIP))
    sentences, rows_share = [], 0.0
    if busy:
        more = f", and those of {busy - 1:,} more for over {BUSY_CHIP:.0%}" * (busy > 1)
        who = nodes_named(outcome.names, [node])
        sentences.append(f"The processor of {who} worked for {shares[node]:.0%} of its time{more}.")
        sentences.append("Frames and timers wait for it, so the node acts on old news.")
        if outcome.meta.timed and outcome.meta.chip_time:
            rows_s = log.samples.count(0, log.end_s) / len(outcome.names) / log.end_s
            rows_share = rows_s * outcome.meta.chip_time["sample_us"] / 1e6
    if lost.total():
        worst, most = lost.most_common(1)[0]
        sentences.append(
            f"{counted(lost.total(), 'frame')} met a full receive ring and got lost, "
            f"{most:,} of them at {nodes_named(outcome.names, [worst])}."
        )
    if sentences:
        is_serious = fell_short(outcome) or bool(busy and lost.total())
        yield Cause("Nodes could not keep up", " ".join([*sentences, remedy(shares[node], rows_share)]), is_serious)


def empty_batteries(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    if outcome.lifetime and outcome.lifetime.deaths:
        deaths, meta = outcome.lifetime.deaths, outcome.meta
        mend = "raise sleep.every_s" if "sleep" in meta.scenario else "add a [sleep] table"
        text = (
            f"It happened at {nodes_named(outcome.names, dict.fromkeys(node for _, node in deaths))}, first at "
            f"{outcome.clock.show(deaths[0][0])}. A node then stops, and its data leave the target. For a longer life, "
            f"{mend}, raise battery.capacity_mah, or name the node in battery.mains."
        )
        yield Cause("Batteries ran out", text, bool(outcome.lifetime.empty))


def dropped(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    counts = outcome.counts
    if counts["dropped_samples"]:
        text = f"{counted(counts['dropped_samples'], 'row')} came faster than the nodes could use them."
        is_loss = outcome.meta.tracks and not outcome.meta.model  # One generated row is as good as another.
        if is_loss:
            key = "forgetting" if outcome.meta.algorithm_name == "token-rls" else "step"
            text += (
                f" A filter that tracks takes one row an update, and a node keeps only its newest {DEPTH} unused ones. "
                f"To fit every row, remove algorithm.{key}; to use more of them, lower algorithm.period_ms."
            )
        yield Cause("Samples were dropped", text, is_loss)
    if counts["forged"]:
        text = f"{counted(counts['forged'], 'frame')} named this run but lacked its key. They were dropped."
        yield Cause("Frames failed authentication", text)
