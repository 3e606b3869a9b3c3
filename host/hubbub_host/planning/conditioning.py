"""Scaling for readings that the host has not seen, and the integers with which a board applies it."""

from dataclasses import replace

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.base.errors import InputError
from hubbub_host.base.scaling import Scaling
from hubbub_host.planning.plan import Plan, plan_for
from hubbub_host.scenario.problem import Problem
from hubbub_host.scenario.sensor import Sensing
from hubbub_node.maths.fixed import LIMIT

_ATTEMPTS = 12
_HALVINGS_MAX = 9


def plan_for_ranges(plan: Plan, sensing: Sensing) -> Plan:
    """Condition on the stand-in rows, and leave room for every reading within the sensor's ranges."""
    if plan.problem.fault_free:  # A board's own sensor has none of the scenario's faults.
        plan = plan_for(plan.scenario, plan.problem.fault_free)
    problem = plan.problem
    if plan.setup.scaling.floats or not problem.regressors.size:  # Readings are scaled from their ranges alone.
        return plan
    if problem.regressors.size and getattr(plan.scenario.algorithm, "step", None) is None:
        return _with_room(plan, sensing)
    middle = (sensing.low + sensing.high) / 2
    corners = np.array([[*middle[:-1], value] for value in (sensing.low[-1], sensing.high[-1])])
    for _ in range(_ATTEMPTS):
        plan = plan_for(plan.scenario, _with_rows(problem, corners))
        corners = _corners_beyond(plan.setup.scaling, sensing, problem.intercept)
        if not len(corners):
            return plan
        problem = plan.problem
    raise _too_wide(problem)


def _with_room(plan: Plan, sensing: Sensing) -> Plan:
    """Among the rows, corners would spoil the whitening. Halving both sides of a fit leaves its weights as they are."""
    scaling, settings, halvings = plan.setup.scaling, dict(plan.setup.settings), 0
    while len(_corners_beyond(scaling, sensing, plan.problem.intercept)):
        scaling, halvings = replace(scaling, encoder=scaling.encoder / 2), halvings + 1
        if halvings > _HALVINGS_MAX:
            raise _too_wide(plan.problem)
    changed = {}
    if "pull" in settings:  # Diffusion weighs its links against sums of products, in units of 2 ** shift.
        shift = settings["shift"] - 2 * halvings
        changed = {"shift": max(shift, 0), "pull": max(settings["pull"] >> max(-shift, 0), 1)}
    configs = [config | {"settings": config["settings"] | changed} for config in plan.configs]
    setup = replace(plan.setup, scaling=scaling, settings=settings | changed)
    return replace(plan, setup=setup, configs=configs)


def _too_wide(problem: Problem) -> InputError:
    cause = "beside how little the pilot run varies, they are too wide for the nodes' 32-bit arithmetic."
    mend = "Narrow the ranges to what can occur, or use a pilot run that varies as much as the real one will."
    return problem.source.error("sensor.ranges", cause, mend)


def _with_rows(problem: Problem, rows: Floats) -> Problem:
    """They come last and at different nodes, so that they count as held together."""
    assert problem.time_s is not None
    ones = np.ones((len(rows), int(problem.intercept)))
    return replace(
        problem,
        node=np.r_[problem.node, np.arange(len(rows)) % len(problem.names)],
        time_s=np.r_[problem.time_s, np.full(len(rows), problem.time_s[-1])],
        regressors=np.vstack([problem.regressors, np.hstack([ones, rows[:, :-1]])]),
        value=np.r_[problem.value, rows[:, -1]],
        notes=[],
    )


def _corners_beyond(scaling: Scaling, sensing: Sensing, intercept: bool) -> Floats:
    rising = scaling.encoder[int(intercept) :].T > 0
    corners = np.where(np.vstack([rising, ~rising]), sensing.high, sensing.low)
    words = (np.hstack([np.ones((len(corners), int(intercept))), corners]) - scaling.centre) @ scaling.encoder
    values = corners[:, -1]
    is_clipped = (values < scaling.value_range[0]) | (values > scaling.value_range[1])
    return np.asarray(corners[is_clipped | (np.abs(words).max(axis=1) > LIMIT)])
