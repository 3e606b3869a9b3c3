"""The nodes of a deployment that has begun: those that it had, and those that its scenario has gained since."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from hubbub_host.base.files import digest_of
from hubbub_host.base.wording import counted, listed, nodes_named
from hubbub_host.field.roster import Deployment
from hubbub_host.planning.plan import Plan
from hubbub_host.scenario.keys import ScenarioKeys
from hubbub_host.scenario.problem import Problem
from hubbub_node.core.port import Config
from hubbub_node.maths.fixed import LIMIT

START_AFRESH = "load all boards afresh with --new, which saves their logs."
_ROWS = ("node", "time_s", "regressors", "value")


def with_nodes(deployment: Deployment, stored: Plan, last: ScenarioKeys, today: Plan) -> tuple[Plan, list[str]]:
    """Today's plan with the stored settings, scaling and rows; and its changes in words. Old nodes come first in it."""
    names, keys, source = today.problem.names, today.scenario.keys, today.scenario.source
    kept = _kept_nodes(deployment, today)
    if len(names) > (most := stored.configs[0]["nodes"]):
        cause = f"it now has {len(names):,} nodes, but its boards have room for {most:,}."
        raise source.error("network", cause, f"Add fewer, or {START_AFRESH} field.spare_nodes sets the room.")
    digests = {path.name: digest_of(path) for path in today.problem.files}
    is_edited = (keys.network, keys.measurements) != (last.network, last.measurements) or any(
        digests.get(name, digest) != digest for name, digest in deployment.meta.files.items()
    )
    if is_edited and any(_links_told(config, today) for config in today.configs):
        cause = "its nodes were told their links, so neither those nor the nodes can change."
        raise source.error("network", cause, f"Undo the change, or {START_AFRESH}")

    own_keys = {"id", "seed", *(key for keys in today.setup.overrides.values() for key in keys)}
    configs = [_filled(then, now) for then, now in zip(stored.configs[:kept], today.configs, strict=False)]
    for now in today.configs[kept:]:  # Its calibration is set later.
        own = {key: now[key] for key in own_keys if key in now}
        configs.append({key: value for key, value in configs[0].items() if key != "outputs"} | own)
        if "outputs" in now:  # With the scaling that the others have.
            then = next(config["outputs"] for config in (*stored.configs, now) if "outputs" in config)
            configs[-1]["outputs"] = now["outputs"] | {key: then[key] for key in ("words", "decoder")}
    configs = [deepcopy(config) for config in configs]
    plan = replace(today, configs=configs, setup=replace(today.setup, scaling=stored.setup.scaling))
    if not keys.sensor and (is_edited or names != deployment.names):
        plan = _with_rows_checked(stored, plan, kept)
    elif not keys.sensor:
        rows = {name: getattr(stored.problem, name) for name in _ROWS}
        plan = replace(plan, problem=replace(plan.problem, **rows), samples=stored.samples)
    changes = [f"{nodes_named(names, range(kept, len(names)))} added"] * (kept < len(names))
    return plan, changes + [f"{listed(deployment.names[kept:])} removed"] * (kept < len(deployment.names))


def _kept_nodes(deployment: Deployment, today: Plan) -> int:
    """How many of the nodes stay. The last ones may go again if they were added but never had a board."""
    old, names = deployment.names, today.problem.names
    gone = [node for node, name in enumerate(old) if name not in names]
    kept, boards = min(gone, default=len(old)), deployment.roster.boards
    if kept < deployment.planned or any(board.node >= kept for board in boards):
        cause = f"it no longer has {nodes_named(old, gone)}, and nodes cannot be removed or renamed in mid-season."
        mend = f"Undo the change, and retire a board with `hubbub collect --erase`. Or {START_AFRESH}"
        raise today.scenario.source.error("network", cause, mend)
    return kept


def _links_told(config: Config, plan: Plan) -> bool:
    return config["told"] is not None or "settings" in plan.setup.overrides.get(config["id"], ())


def _filled(then: Config, now: Config) -> Config:
    """Only a setting that did not exist then takes today's value."""
    both = (key for key in then if isinstance(then[key], dict) and isinstance(now.get(key), dict))
    return now | then | {key: _filled(then[key], now[key]) for key in both}


def _with_rows_checked(stored: Plan, plan: Plan, kept: int) -> Plan:
    """The old nodes' rows must be those that they have, and the new ones' must fit the scale that those use."""
    problem, scaling, source = plan.problem, stored.setup.scaling, plan.scenario.source
    then, now = _rows_by_node(stored.problem, kept), _rows_by_node(problem, kept)
    for before, after in ((getattr(stored.problem, name), getattr(problem, name)) for name in _ROWS):
        if (before is None) != (after is None) or not (
            before is None or np.array_equal(before[then], after[now], True)
        ):
            cause = "the rows have changed since the first boards were loaded with them."
            raise source.error("measurements", cause, f"Add rows only for new nodes, or {START_AFRESH}")
    samples, added = scaling.encode(problem.regressors, problem.value), problem.node >= kept
    samples[now] = stored.samples[then]
    low, high = scaling.value_range
    is_clipped = np.any((problem.value[added] < low) | (problem.value[added] > high))
    if is_clipped or (not scaling.floats and np.any(np.abs(samples[added]) == LIMIT)):
        cause = f"the rows of the {counted(len(problem.names) - kept, 'new node')} lie beyond the scale of the others."
        raise source.error("measurements", cause, f"Give measurements.ranges, and {START_AFRESH}")
    return replace(plan, samples=samples)


def _rows_by_node(problem: Problem, nodes: int) -> np.ndarray:
    """The places of the first nodes' rows."""
    return np.argsort(problem.node, kind="stable")[: np.count_nonzero(problem.node < nodes)]
