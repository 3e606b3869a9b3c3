"""Saving a file under `--live`."""

import json
import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from commands import hubbub
from hubbub_host.live import saves, stuck
from hubbub_host.live.saves import Saves, code_files
from hubbub_host.runlog.log import open_log

ALGORITHM = """from hubbub_node.user import Algorithm
class Fixed(Algorithm):
    def on_period(self):
        self.estimate = {}
"""
SCENARIO = "duration_s = {}\nlog.every_ms = 200\nmeasurements.values = [1, 2, 6]\nalgorithm.name = 'own.py'\n"


def save_by_renaming(path, text):
    path.with_suffix(".tmp").write_text(text)
    os.replace(path.with_suffix(".tmp"), path)


def test_each_save_restarts_the_run_on_the_same_page_and_an_error_waits_for_the_next(page, serve, tmp_path):
    own, scenario, run = tmp_path / "own.py", tmp_path / "class.toml", tmp_path / "run"
    own.write_text(ALGORITHM.format(2))
    scenario.write_text(SCENARIO.format(3600))
    served = serve("run", scenario, "--live", "--out", run, "--no-report")
    page.goto(served.address)
    headline, message = page.locator("#headline"), page.locator("#message")
    expect(headline).to_have_text("0 of 3 nodes on target")
    page.locator("#pause").click()
    expect(page.locator("#pause")).to_have_text("Play")

    own.write_text(ALGORITHM.format("3 <b>"))
    expect(message).to_contain_text("own.py, line 4: this is not valid Python")
    expect(message).to_contain_text("self.estimate = 3 <b>")
    save_by_renaming(own, ALGORITHM.format("1 / 0"))
    expect(message).to_contain_text("ZeroDivisionError")
    save_by_renaming(own, ALGORITHM.format(3))
    expect(headline).to_have_text("All 3 nodes on target")
    expect(message).to_be_hidden()
    expect(page.locator("#pause")).to_have_text("Pause")

    scenario.write_text(SCENARIO.format(1))
    expect(message).to_contain_text("Save own.py or class.toml to run again.")
    assert page.url == served.address
    served.interrupt()
    status, output = served.finish()
    assert status == 0 and output.count("so the run starts again") == 4
    assert json.loads((run / "summary.json").read_text())["error"] == 0
    endings = []
    for folder in sorted((run / "earlier").iterdir()):
        with open_log(folder) as log:
            endings.append(log.meta.own.source.split("= ")[-1].strip())
    assert endings == ["2", "1 / 0", "3"]


@pytest.mark.parametrize(("estimate", "status"), [("3", 0), ("1 / 0", 2), ("(", 2)])
def test_a_command_that_nobody_attends_ends_with_its_run(capsys, tmp_path, monkeypatch, estimate, status):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(ALGORITHM.format(estimate))
    Path("class.toml").write_text(SCENARIO.format(0.6))
    assert hubbub(capsys, "run", "class.toml", "--live", "--no-report")[0] == status


@pytest.mark.parametrize("place", ["own.py", "fan.py"])
def test_an_endless_loop_is_an_error_like_any_other(capsys, tmp_path, monkeypatch, place):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(stuck, "STUCK_S", 0.3)
    loop = "\n        while {}:\n            self = 0\n"
    Path("own.py").write_text(ALGORITHM.format("3" + loop.format(place == "own.py")))
    Path("fan.py").write_text("\n\n\ndef on_estimate(value):" + loop.format(f"value and {place == 'fan.py'}"))
    Path("class.toml").write_text(SCENARIO.format(3600) + "outputs = { file = 'fan.py', led = 2 }\n")
    status, _, errors = hubbub(capsys, "run", "class.toml", "--live")
    assert status == 2 and re.search(rf"{place}, line [56]: on_\w+ has not returned", errors), errors


def test_a_save_counts_only_once_the_file_is_whole_again(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(saves.time, "monotonic", lambda: now[0])

    def saved_after(*gaps_s):
        for gap_s in gaps_s:
            now[0] += gap_s
            found = watched.saved()
        return found

    own = tmp_path / "own.py"
    own.write_text("one")
    watched = Saves([own])
    (tmp_path / ".own.py.swp").write_text("an editor's")
    assert saved_after(0, 5) is None
    own.rename(tmp_path / "own.py~")
    assert saved_after(0, 0.5) is None
    own.write_text("")
    assert saved_after(0, 0.5) is None
    own.write_text("t")
    assert saved_after(0.1) is None
    own.write_text("two")
    assert saved_after(0.1) is None and saved_after(0.1) == own

    watched, stamp = Saves([own]), own.stat().st_mtime_ns
    own.write_text("six")
    os.utime(own, ns=(stamp, stamp))  # As on a disk whose times are coarse.
    assert saved_after(0, 0.1) == own


def test_only_a_scenario_that_names_code_is_watched(tmp_path):
    scenario = tmp_path / "class.toml"
    scenario.write_text("algorithm.name = 'average'\nsensor = 3\n")
    assert code_files(scenario) == []
    scenario.write_text("algorithm.name = 'own.py'\nsensor.file = 'board.py'\nnonsense = 1\n")
    assert code_files(scenario) == [tmp_path / "own.py", tmp_path / "board.py"]
