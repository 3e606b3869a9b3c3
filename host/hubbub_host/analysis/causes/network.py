"""Causes of trouble in the links and the channel."""

from collections.abc import Iterator

import numpy as np

from hubbub_host.analysis.causes.advice import other_period, use_average
from hubbub_host.analysis.causes.cause import Cause, fell_short, has_failed_radio, settling_s
from hubbub_host.analysis.divisions import surplus_tokens, unlinked_parts
from hubbub_host.analysis.links import LinkStats, channel_load
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.wording import between, counted, nodes_named, printable, rounded
from hubbub_host.runlog.log import RunLog
from hubbub_host.scenario.links import BUSY_SHARE, GOOD_LINK, graph_of, groups_of

_DEAF_BELOW = 0.1
_FLAPS_MIN = 10
_WORKING_LINKS_LEAST = 1.2  # With fewer, bursts keep cutting nodes off, and no method helps.
_EASY_SHARE = 0.2  # Of a channel's time. A saturated one carries less than it is offered, so aim low.
_OVERFLOW_SHARE = 0.05  # Of the frames sent. The radio loses more than that anyway.
_LASTING_SHARE = 0.25  # Of the run.


def partition(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    curves, groups, show = outcome.curves, outcome.targets.groups, outcome.clock.show
    if len(groups.members) > 1:
        sizes = " + ".join([*(f"{len(group):,}" for group in groups.members[:8]), *["..."] * bool(groups.members[8:])])
        text = f"The run ends with {len(groups.members):,} groups ({sizes} nodes), and each finds its own answer. "
        label, stopped = groups.label, len(groups.members)
        across = {
            (a, b): min(chance, groups.delivery.get((b, a), 0))
            for (a, b), chance in groups.delivery.items()
            if label[a] < label[b] < stopped
        }
        best = max(across, key=across.__getitem__, default=None)
        if any(pair in groups.cut and across[pair] for pair in across):
            text += "The scenario cut them apart, and did not heal the cut."
        elif best and across[best]:
            text += (
                f"The best link between them, of {nodes_named(outcome.names, best)}, delivers "
                f"{across[best]:.0%} in its worse direction, where {GOOD_LINK:.0%} would be sure to join them."
            )
        else:
            text += "No link between running nodes joins them both ways."
        yield Cause("A partition", text, len(groups.members[1]) > 1 or outcome.are_all_alone)
    elif len(split := np.flatnonzero(curves.group_count > 1)):
        span = between(show(curves.time_s[split[0]]), show(curves.time_s[split[-1]]))
        most = int(curves.group_count.max())
        yield Cause("A partition, healed", f"{span} there were {'up to ' * (most > 2)}{most} groups.")


def divisions(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    """Links take some rounds to form and elections to settle, so only what outlasts those counts."""
    since_s = outcome.curves.end_s - settling_s(outcome)
    logs_links = outcome.event_counts["link"] or outcome.event_counts["leader"]
    if since_s <= 0 or not logs_links or outcome.log_gaps or not outcome.has_all_frames or has_failed_radio(outcome):
        return
    since, names = outcome.clock.show(since_s), outcome.names
    if parts := next(unlinked_parts(outcome, log, since_s), None):
        apart = sorted(node for part in parts[1:] for node in part)
        text = (
            f"The network joins {nodes_named(names, apart)} to {counted(len(parts[0]), 'other')}, but from {since} "
            f"or earlier the links that the nodes agreed on left them in {len(parts):,} parts, each working from its "
            "own data. Links that lose many frames are slow to be agreed, and soon given up. Better those between them."
        )
        yield Cause("The nodes did not all link up", text, True)
    if surplus := next(surplus_tokens(outcome, log, since_s), None):
        group, count = surplus
        text = (
            f"A group of {counted(len(group), 'node')} ends with {count:,} tokens, where algorithm.tokens is "
            f"{outcome.meta.configs[0]['settings']['tokens']}, and no election was under way. "
            "The extra ones cost airtime, and each carries an estimate of its own."
        )
        yield Cause("Too many tokens", text, True)


def weak_joins(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    """A weak link makes one group of two as soon as both its ends use it, though it may carry too little."""
    groups = outcome.targets.groups
    if outcome.diverged or not fell_short(outcome) or not outcome.groups or groups.is_directed:
        return
    group, delivery = outcome.groups[0], groups.delivery
    worse = {(a, b): min(delivery[a, b], delivery.get((b, a), 0)) for a in group for b in groups.neighbours(a)}
    good = graph_of(len(outcome.names), (pair for pair in worse if worse[pair] >= GOOD_LINK))
    part_of = {node: index for index, part in enumerate(groups_of(good)) for node in part}
    if across := [(a, b) for a, b in worse if a < b and part_of[a] != part_of[b]]:
        best = max(across, key=worse.__getitem__)
        text = (
            f"Without the links that deliver under {GOOD_LINK:.0%}, the largest group would fall into "
            f"{len({part_of[node] for node in group}):,} parts. The best link between them, of "
            f"{nodes_named(outcome.names, best)}, delivers {worse[best]:.0%} in its worse direction. "
            f"News crosses such links late, and nodes may take each other for gone. {_bear_losses(outcome)}"
        )
        yield Cause("Only weak links join the group", text, True)


def one_way_links(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    links, label = LinkStats(outcome, log), outcome.targets.groups.label
    pairs = list(zip(links.sender.tolist(), links.receiver.tolist(), strict=True))
    delivery = dict(outcome.targets.groups.delivery)
    if not outcome.meta.is_emulated and not outcome.faults and not outcome.log_gaps:
        delivery |= {pair: chance for pair, chance in zip(pairs, links.measured, strict=True) if not np.isnan(chance)}
    one_way = [(a, b) for a, b in pairs if delivery[a, b] >= GOOD_LINK and delivery.get((b, a), 0) < _DEAF_BELOW]
    unheard, deaf = log.events.first_times("unheard"), log.events.first_times("deaf")
    one_way = [(a, b) for a, b in one_way if b not in unheard and a not in deaf]  # Those have a cause of their own.
    if outcome.meta.is_collected:  # The links of a board that soon stopped were hardly measured.
        one_way = [pair for pair in one_way if outcome.targets.groups.running.issuperset(pair)]
    if not one_way or outcome.targets.groups.is_directed:
        return
    stopped = len(outcome.groups)

    def divides(pair: tuple[int, int]) -> bool:
        return bool(label[pair[0]] != label[pair[1]] and stopped not in label[list(pair)])

    one_way.sort(key=lambda pair: (not divides(pair), -delivery[pair]))
    examples = "; ".join(
        f"{printable(outcome.names[a])} to {printable(outcome.names[b])} delivers {delivery[a, b]:.0%}, "
        f"and back {delivery.get((b, a), 0):.0%}"
        for a, b in one_way[:3]
    )
    effect = "If the first did, it would join two groups." if divides(one_way[0]) else "Other links take their place."
    if not any(delivery.get((b, a), 0) for a, b in pairs if delivery[a, b]):
        effect = "No link has a way back: in a table of links, give each direction its own row."
    text = f"{examples}{'; ...' if one_way[3:] else '.'} Only a link that works both ways joins nodes. {effect}"
    yield Cause(counted(len(one_way), "one-way link"), text, divides(one_way[0]))


def busy_channel(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    load, counts = channel_load(outcome), outcome.counts
    busy = load.max(axis=1) > BUSY_SHARE
    if not busy.any():
        if counts["unsent"]:
            mend = "Send fewer frames at a time." if outcome.meta.own else other_period(outcome, 4)
            text = (
                f"{counted(counts['unsent'], 'frame')} got lost, because a node made them faster than its radio could "
                f"send them. The channel itself had room."
            )
            is_serious = fell_short(outcome) and counts["unsent"] > _OVERFLOW_SHARE * outcome.traffic.frames.sum()
            yield Cause("A radio's queue overflowed", f"{text} {mend}" if is_serious else text, is_serious)
        return
    node, is_lasting = int(load.max(axis=0).argmax()), busy.mean() > _LASTING_SHARE
    text = (
        f"Around {nodes_named(outcome.names, [node])}, the airtime of all that it hears came to as much as "
        f"{load.max():.0%} of the time, and somewhere it was over {BUSY_SHARE:.0%} for {busy.mean():.0%} of the run. "
    )
    channel = outcome.meta.scenario.get("network", {}).get("channel")
    if outcome.meta.is_emulated and channel in ("ideal", "rounds"):
        hides = "The ideal channel hides" if channel == "ideal" else "Rounds hide"
        yield Cause("Too much traffic for a real channel", f"{text}{hides} what that would do.")
        return
    if counts["collisions"] or counts["unsent"]:
        text += f"{counts['collisions']:,} attempts collided, and {counts['unsent']:,} frames met a full queue. "
    if is_lasting:
        wanted = load.max() * (1 + counts["unsent"] / outcome.traffic.frames.sum())
        yield Cause("A saturated channel", text + other_period(outcome, wanted / _EASY_SHARE), True)
    else:
        yield Cause("A channel that was busy for a while", text.strip(), bool(busy[-1]) and fell_short(outcome))


def bursts(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    """Nodes ride out a burst that is shorter than a few rounds."""
    burst_s = outcome.meta.scenario.get("network", {}).get("burst_ms", 0) / 1000
    lossy = [chance for chance in outcome.links.values() if 0 < chance < 1]
    is_off = fell_short(outcome) or not outcome.has_settled
    if outcome.meta.is_emulated and burst_s >= 2 * outcome.meta.beacon_s and lossy and is_off and not outcome.diverged:
        working = np.zeros(len(outcome.names))  # How many of each node's links work both ways, on average.
        for (a, b), chance in outcome.links.items():
            working[a] += chance * outcome.links.get((b, a), 0)
        text = (
            f"A lossy link is out for {1 - np.mean(lossy):.0%} of the time on average, and for about "
            f"{rounded(burst_s)} s at a stretch (network.burst_ms). Meanwhile no news crosses it, and its ends may "
            f"take each other for gone. {_bear_losses(outcome, working.min() >= _WORKING_LINKS_LEAST)}"
        )
        yield Cause("Links fail in long bursts", text, fell_short(outcome))


def flapping(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    least = _FLAPS_MIN + len(outcome.faults)
    if flaps := [drops for drops in log.events.link_drops() if drops[2] >= least]:
        count = len({frozenset(row[:2]) for row in flaps})
        text = (
            f"{counted(count, 'link')} went down {least} times or more, that of "
            f"{nodes_named(outcome.names, flaps[0][:2])} most often ({flaps[0][2]:,} times). "
            "Each change disturbs the estimates for a while."
        )
        yield Cause("Links that come and go", text, fell_short(outcome))


def _bear_losses(outcome: Outcome, holds_together: bool = True) -> str:
    if holds_together and not outcome.meta.weighted and (other := use_average(outcome)):
        return f"Better the links, or use the method that bears this best. {other}"
    return "Better the links, or give each node more of them."
