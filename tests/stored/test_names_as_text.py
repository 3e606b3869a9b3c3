"""Names are no formulas in any CSV that we write, and read back as they were."""

import csv
import re

from hypothesis import given
from hypothesis import strategies as st

import hubbub as api
from commands import hubbub
from hubbub_host.base.files import as_text, from_text

NAMES = ["=1+1", "'=1+1", "@SUM(A1)", "-x", "+49 30", "'t Zand", 'a,"b"', "-5"]
FORMULA = re.compile(r"\s*[=+\-@]")


@given(st.lists(st.text("'=+-@ \t1.a", max_size=4)))
def test_marks_come_off_as_they_went_on(cells):
    assert from_text([as_text(cell) for cell in cells]) == cells


def test_a_saved_scenario_a_replay_and_exports_keep_names_as_text_and_run_again(tmp_path, capsys):
    values = [float(number) for number in range(len(NAMES))]
    scenario = api.Scenario(
        duration_s=5,
        network=api.positions({name: (number, 0) for number, name in enumerate(NAMES)}),
        measurements=api.readings({"=a": values, "@b": values}, node=NAMES),
        faults=[{"at_s": 1, "kind": "reboot", "nodes": ["=1+1"]}],
    )
    first = api.load(scenario.save(tmp_path / "saved.toml")).run(out=tmp_path / "run")
    assert hubbub(capsys, "replay", first.folder, "--scenario", "--out", tmp_path / "again")[0] == 0
    tables = ("frames", "samples", "estimates", "events", "links", "positions")
    assert hubbub(capsys, "export", first.folder, *(f"--{table}={tmp_path / table}.csv" for table in tables))[0] == 0
    for path in tmp_path.rglob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            for cell in (cell for row in csv.reader(file) for cell in row if FORMULA.match(cell)):
                assert re.fullmatch(r"-[\d.e-]+", cell), path
    again = api.load(tmp_path / "again" / "scenario.toml").run()
    assert sorted(first.nodes) == sorted(again.nodes) == sorted(NAMES)
    assert again.summary["target"] == [3.5, 3.5] and [*again.summary["statistics"]] == ["=a_mean", "@b_mean"]
    assert [event.detail["nodes"] for event in again.events("reboot")] == [["=1+1"]]
