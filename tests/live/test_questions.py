"""Each kind of question on the page, live and played back."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

from hubbub_host.live import calls
from hubbub_host.runlog.log import open_log
from live.viewing import finished, run_acting, view

EXAMPLES = Path(__file__).parents[2] / "examples"
KINDS = {
    "kalman/kalman.toml": "Estimating level and slope from the readings, scored by level error",
    "w-msr/liars.toml": "Estimating a number from the readings, scored by disagreement",
    "gradient-tracking/ridge.toml": "A fit of d on u1, u2 and u3",
    "max-consensus/max.toml": "The maximum of the readings",
    "tracking.toml": "Tracking the weights of d on u1 and u2",
}


@pytest.mark.parametrize("example", KINDS)
def test_a_question_is_named_and_each_side_of_a_cut_has_its_answer(tmp_path, example):
    tables = tomllib.loads((EXAMPLES / example).read_text()) | {"duration_s": 6}
    tables["measurements"].pop("jumps", None)
    tables["faults"] = [fault for fault in tables.get("faults", []) if not fault["at_s"]]
    if (name := tables["algorithm"]["name"]).endswith(".py"):
        tables["algorithm"]["name"] = str((EXAMPLES / example).with_name(name))
    seen = {it["at_s"]: it for it in run_acting(tmp_path, {4.25: calls.NodeFault(do="cut", node=0)}, **tables)}
    with open_log(tmp_path / "run") as log:
        playback = finished(log)
        setup, played = playback.answer(calls.SetupQuery(do="setup")), view(playback, 5.25, node=0)
        just_cut = view(playback, 4.25)
        rows = np.concatenate(list(log.estimates.between(5.1 - setup["every_s"], 5.25)))[-len(setup["names"]) :]
    assert setup["task"] == KINDS[example]
    assert seen[4.25]["groups"] == played["groups"] == [len(rows) - 1, 1]
    assert just_cut["groups"] == played["groups"] or (just_cut["is_pending"] and set(just_cut["misfit"]) == {None})
    assert seen[5.25]["misfit"] == pytest.approx(played["misfit"])
    estimates = rows[np.argsort(rows[:, 1]), 2 : 2 + len(setup["columns"])]
    if setup["tracks"]:
        assert played["deviation"] == pytest.approx(np.nanmean(np.sum((estimates - [1, -1]) ** 2, axis=1)))
    if not setup["has_target"]:
        healthy = np.delete(estimates, [0, *played["faulty"]], axis=0)
        assert np.array(played["answers"]) == pytest.approx(np.array([np.median(healthy, axis=0), estimates[0]]))
