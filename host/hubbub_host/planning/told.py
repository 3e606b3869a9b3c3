"""What a run's nodes are told that they could not know in a field. Results say it, and deployments check it."""

from collections.abc import Iterator
from typing import NamedTuple

from hubbub_host.base.wording import listed_in_quotes, nodes_named
from hubbub_host.planning.algorithms.base import DEFAULT_SLOTS
from hubbub_host.planning.plan import Plan


class FromLinks(NamedTuple):
    """Something that the nodes are told from the scenario's links, which must therefore be the real ones."""

    key: str  # The scenario key that asks for it.
    what: str  # It follows "the nodes are told".
    otherwise: str  # How to do without it.

    @property
    def sentence(self) -> str:
        return f"The nodes are told {self.what}, from the scenario's links."


def from_links(plan: Plan) -> Iterator[FromLinks]:
    problem, configs = plan.problem, plan.configs
    if problem.transition is not None:
        yield FromLinks("network.links", "their neighbours and the links' weights", "remove the weights")
    if "route" in configs[0]["settings"]:
        yield FromLinks("algorithm.walk", "their neighbours and their places on the ring", "choose another walk")
    hubs = [config["id"] for config in configs if config["neighbours_max"] > DEFAULT_SLOTS and config["told"] is None]
    if hubs and not problem.is_in_rounds:
        what = f"to keep over {DEFAULT_SLOTS} neighbours at {nodes_named(problem.names, hubs)}"
        yield FromLinks("network", what, "name a network without such a hub")


def require_measured_links(plan: Plan) -> None:
    """In a field the radio decides who hears whom, whatever shape or distances the scenario has."""
    if not plan.scenario.keys.network.links and (told := next(from_links(plan), None)):
        cause = f"the nodes would be told {told.what}, but this network's links were not measured."
        mend = f"Measure them with `hubbub survey` and name its links.csv in network.links, or {told.otherwise}."
        raise plan.scenario.source.error(told.key, cause, mend)


def told_sentences(plan: Plan) -> list[str]:
    """A user's own algorithm gets unscaled numbers, and its keys may mean anything."""
    problem, sentences = plan.problem, [told.sentence for told in from_links(plan)]
    if plan.setup.module_source is not None:
        return sentences
    if (step := getattr(plan.scenario.algorithm, "step", None)) is not None:
        sentences.append(f"The nodes are told their step, {step:g}, and do not choose it.")
    columns = [*problem.regressor_names[problem.intercept :], problem.value_name]
    if bare := [column for column in columns if column not in problem.ranges]:
        sentences.append(
            f"The nodes are told a range for {listed_in_quotes(bare)} that is taken from all rows, later ones "
            "included. Give measurements.ranges to have nothing taken from the rows."
        )
    return sentences
