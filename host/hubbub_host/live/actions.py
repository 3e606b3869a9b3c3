"""Carrying out on a run what the page commands. The runner logs each."""

from hubbub_host.base.errors import InputError
from hubbub_host.fleets.runner import Runner
from hubbub_host.live import calls
from hubbub_host.live.network import FaultState, LiveNetwork
from hubbub_host.live.playback import Playback
from hubbub_host.scenario.faults import Fault


def act(runner: Runner, playback: Playback, action: calls.Action) -> None:
    now_s, pairs = runner.time_s, playback.network.pairs
    faults = playback.network.faults_at(now_s)
    lost = faults.stopped & runner.network.running  # Boards that went silent by themselves.

    def set_cut(links: set[int] | frozenset[int], cut: bool) -> None:
        for link in sorted(links - faults.cut if cut else links & faults.cut):
            runner.set_link_cut(*pairs[link], cut)

    match action:
        case calls.Reading(node=node, value=value, quantity=quantity):
            playback.check_node(node)
            if quantity >= len(playback.network.quantities):
                raise InputError(f"quantity number {quantity}", "there is none.", "Load the page again.")
            runner.set_reading(node, value, quantity)
        case calls.NodeFault(do="heal", node=node):
            playback.check_node(node)
            _rejoin(runner, playback.network, faults, node)
            set_cut(_own_cuts(playback.network, faults, node), False)
        case calls.NodeFault(do=kind, node=node):
            playback.check_node(node)
            name = f"node {playback.network.names[node]}"
            if node in lost and kind in ("start", "reboot"):
                raise InputError(name, "its board does not answer.", "Check its cable.")
            if node in faults.empty and kind in ("start", "reboot"):
                raise InputError(name, "its battery is empty.", "Recharge it.")
            if kind == "recharge" and playback.network.charge_at(node, now_s) is None:
                raise InputError(name, "it has no battery that runs down.", "Emulate a scenario with [battery].")
            runner.apply(Fault(now_s, kind, [node]))
        case calls.LinkFault(do=kind, links=links):
            if max(links, default=-1) >= len(pairs):
                raise InputError(f"link number {max(links)}", "there is none.", "Load the page again.")
            set_cut(set(links), kind == "cut_links")
        case calls.Mend():
            set_cut(faults.cut, False)
            for nodes in faults.apart:
                runner.apply(Fault(now_s, "heal", sorted(nodes)))
            if faults.empty:
                runner.apply(Fault(now_s, "recharge", sorted(faults.empty)))
            if stopped := faults.stopped - lost - runner.network.running:
                runner.apply(Fault(now_s, "start", sorted(stopped)))


def _rejoin(runner: Runner, network: LiveNetwork, faults: FaultState, node: int) -> None:
    """A heal mends all the node's links, so the neighbours that were cut off themselves are cut off again at once."""
    alone, links = frozenset([node]), network.links_of(node)
    undone = [alone] if alone in faults.apart else [nodes for nodes in faults.apart if node in nodes]
    if undone:
        runner.apply(Fault(runner.time_s, "heal", [node]))
        for nodes, cut in faults.apart.items():
            if nodes not in undone and cut & links:
                runner.apply(Fault(runner.time_s, "cut", sorted(nodes)))


def _own_cuts(network: LiveNetwork, faults: FaultState, node: int) -> set[int]:
    """Its links that were cut one by one. Those to a neighbour that has lost all its links that way are left cut."""
    cut = network.links_of(node) & faults.cut
    theirs = {link: network.links_of(sum(network.pairs[link]) - node) for link in cut}
    own = {link for link in cut if len(theirs[link]) == 1 or not theirs[link] <= faults.cut}
    return own if own or frozenset([node]) in faults.apart else cut
