"""How many groups a run was meant to end in. With more, it is `split`: lone nodes meet their targets for nothing."""

from collections.abc import Collection

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.arrays import Pair
from hubbub_host.runlog.log import RunLog
from hubbub_host.scenario.faults import NetworkState
from hubbub_host.scenario.links import good_links, graph_of, groups_of, reaching_groups

PARTING_FAULTS = ("stop", "cut")
_SCRIPTED = (*PARTING_FAULTS, "start", "reboot", "heal")


def scripted_groups(log: RunLog, outcome: Outcome) -> int:
    """One, and as many more as the stops and cuts add. An empty battery is no scripted fault.

    The nodes may or may not use a weak link, so the faults are tried both with those and without.
    """
    groups, count = outcome.targets.groups, len(outcome.names)
    state = NetworkState(count)
    for _, kind, nodes in outcome.faults:
        if kind in _SCRIPTED:
            state.apply(kind, nodes)
    if not groups.cut and len(state.running) == count:
        return 1

    def parts(running: Collection[int], links: Collection[Pair]) -> int:
        among = [(a, b) for a, b in links if a in running and b in running]
        if groups.is_directed:
            return len(reaching_groups(running, among))
        return sum(group[0] in running for group in groups_of(graph_of(count, among)))

    weights = log.links.weights() if groups.is_weighted else None
    delivery = {pair: chance for pair, chance in groups.delivery.items() if chance and (not weights or pair in weights)}
    choices = [set(delivery)] if groups.is_directed else [set(good_links(delivery)), set(good_links(delivery, 1e-300))]
    return 1 + max(0, *(parts(state.running, links - groups.cut) - parts(range(count), links) for links in choices))
