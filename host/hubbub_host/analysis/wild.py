"""Wild sensors in words, with what to do about them."""

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.wording import nodes_named, printable, rounded
from hubbub_host.judging.wild import Wild

WILD_TITLES = "A wild sensor", "Wild sensors"
_DESCRIBED_MAX = 3


def asks_mean(outcome: Outcome) -> bool:
    """Whether the nodes work out a mean, which any one reading can move without bound."""
    own = outcome.meta.own
    return not (own.target or own.score) if own else "mean" in outcome.meta.algorithm.get("statistics", ["mean"])


def wild_sentences(outcome: Outcome) -> list[str]:
    found = _wildest_first(outcome)
    sentences = [_in_words(outcome, wild).replace("node", "Node", 1) for wild in found[:_DESCRIBED_MAX]]
    if more := sorted({wild.node for wild in found[_DESCRIBED_MAX:]}):
        sentences.append(f"There are more at {nodes_named(outcome.names, more, 20)}.")
    return [*sentences, _remedy(outcome, found[0])] if found else []


def _wildest_first(outcome: Outcome) -> list[Wild]:
    """Those that last to the end come before the rest."""
    return sorted(outcome.targets.wild.found.values(), key=lambda wild: (-wild.last_s, -wild.beyond))


def _in_words(outcome: Outcome, wild: Wild) -> str:
    show, quantity = outcome.clock.show, printable(outcome.meta.quantities[wild.quantity])
    lasts = wild.last_s >= outcome.curves.end_s
    if not outcome.meta.timed or (lasts and wild.first_s <= outcome.meta.every_s):
        when = ""
    elif lasts:
        when = f" from {show(wild.first_s)} on"
    elif wild.first_s == wild.last_s:
        when = f" at {show(wild.first_s)}"
    else:
        when = f" between {show(wild.first_s)} and {show(wild.last_s)}"
    low, high = (f"{end:.6g}" for end in wild.others)
    what = f"{wild.reading:.{10 if wild.reading.is_integer() else 6}g}" + f" for {quantity}" * (quantity != "value")
    moved = "then moved the mean" if asks_mean(outcome) else "would have moved a plain mean"
    return (
        f"{nodes_named(outcome.names, [wild.node])} read {what}{when}, "
        f"while the sound ones read {low}{f' to {high}' * (high != low)}. "
        f"Wild readings {moved} by {'+' * (wild.shift > 0)}{rounded(float(f'{wild.shift:.2g}'))}."
    )


def _remedy(outcome: Outcome, wild: Wild) -> str:
    meta, asked = outcome.meta, outcome.meta.algorithm.get("statistics", [])
    if meta.own:
        return ""
    if {"median", "p50"} & set(asked):
        ways = ["The median stays among the sound readings."]
    else:
        algorithm = "" if meta.algorithm_name == "average" else 'name = "average" and '
        ways = [f'For an answer that it cannot spoil, set {algorithm}statistics = ["median"] under [algorithm].']
    keys = meta.scenario.get("measurements", {})
    is_from_file = "file" in keys and keys.get("per_node") != "mean"
    if "sensor" in meta.scenario:
        ways.append("To leave such readings out, narrow sensor.ranges.")
    elif is_from_file and not outcome.targets.health.fault_of(wild.node, wild.last_s):
        ways.append(f"If it marks a missing reading, set missing = [{wild.reading!r}] under [measurements].")
    return " ".join(ways)
