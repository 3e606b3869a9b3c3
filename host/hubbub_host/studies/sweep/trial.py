"""One run of a sweep, boiled down to what the table and the curves need. This is what workers execute."""

import tempfile
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hubbub_host.analysis.causes import causes
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.arrays import Floats
from hubbub_host.base.errors import HubbubError, WriteError
from hubbub_host.fleets.runner import run_plan
from hubbub_host.judging.errors import judge_rows
from hubbub_host.questions import question_of
from hubbub_host.runlog.log import RunLog, open_log
from hubbub_host.scenario.source import Source
from hubbub_host.studies.sweep.design import plan_of_cell
from hubbub_host.studies.sweep.splits import scripted_groups

# The updates after which a learning curve is sampled: each at first, then about every hundredth part further.
UPDATES = np.unique(np.rint(1.01 ** np.arange(2100))).astype(np.int64)
Result = dict[str, Any]  # "summary", "curves", "scripted_groups" and "tracks"; or "failure".


@dataclass(frozen=True)
class Trial:
    cell: int
    seed: int
    source: Source
    tables: dict[str, Any]


def run_trial(trial: Trial) -> Result:
    try:
        plan = plan_of_cell(trial.tables | {"seed": trial.seed}, trial.source)
        with tempfile.TemporaryDirectory(prefix="hubbub-sweep-") as folder:
            run_plan(plan, Path(folder), is_temporary=True)
            with open_log(Path(folder)) as log:
                outcome = Outcome(log)
                summary = outcome.summary() | {"causes": [cause.title for cause in causes(outcome) if cause.serious]}
                return {
                    "summary": summary,
                    "curves": _curves(log, outcome),
                    "scripted_groups": scripted_groups(log, outcome),
                    "tracks": log.meta.tracks,
                }
    except WriteError:  # The disk is full. That is no result of this run, and would befall every other.
        raise
    except HubbubError as error:
        return {"failure": " ".join(str(error).splitlines())}
    except Exception as error:
        return {"failure": traceback.format_exception_only(error)[-1].strip()}


def _curves(log: RunLog, outcome: Outcome) -> dict[str, list[list[float]]]:
    """The mean square deviation against each axis.

    Where true weights are known it is from them, whatever the algorithm's own target, so that variants compare.
    """
    curves, traffic = outcome.curves, outcome.traffic
    truth = log.true_weights.array()
    target = _truth_at(truth, curves.time_s)[:, None, :] if len(truth) else curves.target
    squares = np.square(curves.estimate - target).sum(axis=2)
    squares[~outcome.targets.health.at(curves.time_s) & (curves is not outcome.agreement)] = np.nan
    known = ~np.isnan(squares).all(axis=1)
    time_s, msd = curves.time_s[known], np.nanmean(squares[known], axis=1)
    found = {
        "time_s": (time_s, msd),
        "airtime_s": (np.interp(time_s, traffic.marks_s, traffic.airtime_by_s), msd),
        "updates": _by_updates(log, truth) or (time_s * 1000 / outcome.meta.algorithm["period_ms"], msd),
    }
    return {axis: [x.tolist(), y.tolist()] for axis, (x, y) in found.items()}


def _by_updates(log: RunLog, truth: Floats) -> tuple[Floats, Floats] | None:
    """A token's own weights after each update. Without tokens, an update is a period."""
    rows, seen = [], 0
    for chunk in log.visits.updates(log.meta.columns):
        rows.append(chunk[UPDATES[(seen < UPDATES) & (seen + len(chunk) >= UPDATES)] - seen - 1])
        seen += len(chunk)
    if not seen:
        return None
    visits = np.concatenate(rows)
    if len(truth):
        deviation = visits[:, 2:] - _truth_at(truth, visits[:, 0])
    else:
        order, deviation = np.argsort(visits[:, 0], kind="stable"), np.empty_like(visits[:, 2:])
        deviation[order] = np.concatenate(
            [judged.deviation for judged in judge_rows(visits[order], question_of(log).targets)]
        )
    msd = np.square(deviation).sum(axis=1)
    return UPDATES[: len(msd)][~np.isnan(msd)].astype(float), msd[~np.isnan(msd)]


def _truth_at(truth: Floats, time_s: Floats) -> Floats:
    return truth[np.searchsorted(truth[:, 0], time_s, side="right") - 1, 1:]
