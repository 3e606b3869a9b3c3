"""What a page would be told, without a browser."""

import json

from hubbub_host.fleets.runner import run_plan
from hubbub_host.live import calls
from hubbub_host.live.actions import act
from hubbub_host.live.playback import Playback
from running import plan_of


def view(playback, at_s=None, **more):
    return json.loads(json.dumps(playback.answer(calls.ViewQuery(do="view", at_s=at_s, **more)), allow_nan=False))


def finished(log):
    playback = Playback(log)
    playback.finish(log)
    return playback


def run_acting(folder, script, **tables):
    """Carries out {time: action or a list of them}, and gives what a live page saw at each pulse."""
    seen, playbacks = [], []

    def watch(runner):
        playbacks[:] = playbacks or [Playback(runner.log)]
        runner.pulse_ms = 250
        playbacks[0].catch_up(runner.time_s)
        due = script.get(runner.time_s, [])
        for action in due if isinstance(due, list) else [due]:
            act(runner, playbacks[0], action)
            playbacks[0].catch_up(runner.time_s)
        seen.append(view(playbacks[0], node=0))

    run_plan(plan_of(folder, **tables), folder / "run", watcher=watch)
    return seen
