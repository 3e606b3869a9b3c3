"""The faults of a run's sensors, in words."""

from collections.abc import Collection

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.wording import nodes_named, printable
from hubbub_host.scenario.faults import SensorFault

_FAULTS_NAMED = 4


def faults_in_words(outcome: Outcome, nodes: Collection[int]) -> list[str]:
    """A sentence for each fault that these nodes' sensors have had so far. Those that still hold come first."""
    end_s, show = outcome.curves.end_s, outcome.clock.show
    alike: dict[tuple[bool, float, str], list[int]] = {}
    for node, until_s, fault in outcome.targets.health.spans:
        if node in nodes and fault.at_s <= end_s:
            ended = until_s <= end_s
            when = f"from {show(fault.at_s)} {f'to {show(until_s)}' if ended else 'on'}"
            which = f" in {printable(fault.quantity)}" if fault.quantity else ""
            alike.setdefault((ended, fault.at_s, f"{_doing(fault)}{which} {when}"), []).append(node)
    sentences = [
        f"The sensor{'s' * (len(who) > 1)} of {nodes_named(outcome.names, sorted(who))} {text}."
        for (_, _, text), who in sorted(alike.items())
    ]
    more = len(sentences) - _FAULTS_NAMED
    return sentences[:_FAULTS_NAMED] + [f"The log has {more:,} more."] * (more > 0)


def _doing(fault: SensorFault) -> str:
    given = fault.parameters
    match fault.kind:
        case "stick":
            return "stuck" + (f" at {given['value']:g}" if given else "")
        case "drift":
            return f"drifted by {given['rise_per_min']:g} a minute"
        case "lie":
            return f"lied ({', '.join(f'{key} = {value:g}' for key, value in given.items())})"
    return "gave nothing"
