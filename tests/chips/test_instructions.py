"""Budgets of RISC-V instructions. The counts are deterministic, and docs/evidence.md has their method."""

from statistics import geometric_mean

import numpy as np
import pytest

from board_heap import NODES, room
from chip_costs import CASES, busy_over_counted, longest_call, other_settings
from hubbub_host.fleets.pace import longest_call_ms
from hubbub_host.planning.chip_time import INSTRUCTIONS_A_MS
from instructions import DURATION_S, counts, rig_firmware
from node_work import count_work
from running import write_csv

pytestmark = pytest.mark.parametrize("rig", ["rv32imc"], indirect=True)


@pytest.fixture(scope="module")
def firmware(rig, tmp_path_factory):
    return rig_firmware(tmp_path_factory.mktemp("firmware"))


@pytest.mark.parametrize(
    ("name", "duration_s", "all_work"),
    [("rl-gossip", 50, 80_000), ("average", DURATION_S, 110_000), ("token-lms", DURATION_S, 135_000)],
)
def test_a_frame_and_an_idle_pass_keep_their_budgets(firmware, name, duration_s, all_work):
    plan, heard = room({"name": name}, duration_s)
    for driver in ("desk", "deployed"):
        result = counts(firmware, plan, heard, driver)
        assert result["frame"] <= 80_000
        assert result["work"] <= all_work
        assert result["idle"] <= 17_000


def test_a_frame_keeps_its_budget_with_the_greenhouses_six_statistics(firmware, tmp_path):
    rows = np.random.default_rng(1).uniform(15, 70, (2, NODES)).round(2)
    file = write_csv(tmp_path / "r.csv", node=range(1, NODES + 1), celsius=rows[0], humidity=rows[1])
    readings = {"file": str(tmp_path / file), "value": ["celsius", "humidity"]}
    plan, heard = room({"name": "average", "statistics": ["mean", "min", "max"]}, DURATION_S, readings=readings)
    result = counts(firmware, plan, heard, "deployed")
    assert result["frame"] <= 80_000 and result["idle"] <= 17_000


@pytest.mark.parametrize(
    ("name", "duration_s", "all_work"), [("rl-gossip", 50, 80_000), ("average", DURATION_S, 115_000)]
)
def test_an_output_and_a_sensor_keep_those_budgets(firmware, tmp_path, name, duration_s, all_work):
    """`average` has no sensor here: the recording would never answer a reading that is not the recorded one."""
    board = tmp_path / "board.py"
    board.write_text("def read():\n    return 21\ndef on_estimate(celsius):\n    celsius is None or celsius > 28\n")
    sensor = {"sensor": {"file": str(board), "ranges": {"celsius": [-40, 125]}, "every_ms": 10_000}}
    plan, heard = room({"name": name}, duration_s, outputs={"file": str(board)}, **sensor if name != "average" else {})
    for driver in ("desk", "deployed")[name != "average" :]:
        result = counts(firmware, plan, heard, driver)
        assert result["frame"] <= 80_000 and result["work"] <= all_work and result["idle"] <= 17_000


@pytest.mark.parametrize(("name", "weights"), [("token-lms", 50), ("token-rls", 8)])
def test_the_largest_visit_fits_the_default_period_and_the_hosts_estimate(firmware, name, weights):
    plan, heard = room({"name": name}, 30, weights)
    longest = counts(firmware, plan, heard, "desk")["longest"]
    assert longest <= plan.configs[0]["period_ms"] * INSTRUCTIONS_A_MS
    # A recording does not answer, so only a node that gets all the emulated one's inputs makes every kind of call.
    in_step = count_work(firmware, plan.scenario.keys.model_dump(exclude_unset=True))
    assert longest_call_ms(plan) * INSTRUCTIONS_A_MS == pytest.approx(longest_call(in_step), rel=0.25)


def test_the_emulators_busy_time_is_the_rigs_work_in_settings_that_were_not_fitted(firmware):
    """Single runs scatter, since the time that MicroPython's allocator takes depends on how the heap happens to lie."""
    ratios = [
        busy_over_counted(firmware, list(other_settings(algorithm, most))[number % 2] | {"duration_s": 12})
        for number, (algorithm, most) in enumerate(case for case in CASES if len(case[0]) == 1)
    ]
    assert len(ratios) >= 10
    assert geometric_mean(ratios) == pytest.approx(1, abs=0.15)
    assert 1 / 1.6 < min(ratios) <= max(ratios) < 1.6
