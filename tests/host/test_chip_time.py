"""A chip's time in the emulator: its table, the checks before a run, the causes after one, and the replay."""

import re

import numpy as np
import pytest

import hubbub
from chip_costs import CASES, other_settings
from hubbub_host.analysis.causes import causes
from hubbub_host.fleets.preflight import check
from hubbub_host.planning import chip_time
from hubbub_host.planning.algorithms import known_algorithms
from hubbub_host.planning.load import check_scenario
from hubbub_host.planning.plan import make_plan
from hubbub_host.replay.emulated import replay_emulated
from hubbub_host.runlog.log import open_log
from hubbub_host.scenario.source import Source
from node_work import EXAMPLES
from running import Run, plan_of


def processor_line(plan, platform="sim"):
    (line,) = [line for line in check(plan, platform) if "processor" in line]
    return line


def test_every_algorithm_and_module_has_been_counted():
    assert set(known_algorithms()) <= {algorithm["name"] for algorithm, _ in CASES}
    plans = [make_plan(check_scenario(next(other_settings(*case)), Source(EXAMPLES / "a.toml"))) for case in CASES]
    assert {chip_time.table_name(plan.setup) for plan in plans} == set(chip_time.cost_tables()) - {"send", "byte"}
    for plan in plans:
        chip = plan.chip_time
        assert min(*chip.frame_us.values(), chip.other_frame_us, np.min(chip.timer_us), chip.sample_us) > 0


def test_a_fixed_time_makes_a_chip_busy_for_that_time_a_frame(tmp_path):
    run = Run(tmp_path, duration_s=20, network={"nodes": 6, "processing_ms": 3}, algorithm={"name": "push-sum"})
    with open_log(run.folder) as log:
        heard = [
            count for (count,) in log.db.execute("SELECT sum(heard) FROM links GROUP BY receiver ORDER BY receiver")
        ]
    assert hubbub.open_run(run.folder).busy_share == pytest.approx(np.array(heard) * 0.003 / 20)
    assert run.summary["busy_share"] == pytest.approx(max(heard) * 0.003 / 20)


@pytest.mark.parametrize("network", [{"processing_ms": 0}, {"channel": "ideal"}])
def test_chips_that_take_no_time_are_neither_checked_nor_reported(tmp_path, network):
    run = Run(tmp_path, duration_s=3, network=network)
    assert run.summary["busy_share"] is None
    assert not any("processor" in line for line in check(run.plan, "sim"))
    assert "can keep up" in processor_line(run.plan, "field")


@pytest.mark.parametrize(("period_ms", "is_busy"), [(20, False), (5, True)])
def test_the_check_foresees_the_busiest_chip_and_the_run_names_it(tmp_path, period_ms, is_busy):
    network = {"kind": "complete", "nodes": 8, "channel": "ideal", "processing_ms": "chip"}
    run = Run(tmp_path, duration_s=3, network=network, algorithm={"name": "push-sum", "period_ms": period_ms})
    line = processor_line(run.plan)
    assert line.startswith("Warning") == is_busy
    assert int(re.search(r"about (\d+)%", line)[1]) / 100 == pytest.approx(run.summary["busy_share"], rel=0.15)
    assert ("Nodes could not keep up" in [cause.title for cause in causes(run.outcome)]) == is_busy


def test_the_warning_names_the_hub_and_a_period_that_is_enough(tmp_path):
    (tmp_path / "links.csv").write_text("from,to,delivery\n" + "".join(f"hub,{n},1\n{n},hub,1\n" for n in range(12)))
    tables = {"duration_s": 10, "network": {"links": "links.csv", "processing_ms": 10}}
    run = Run(tmp_path, algorithm={"name": "push-sum", "period_ms": 50}, **tables)
    line = processor_line(run.plan)
    assert re.match(r"Warning: node hub needs about 2[34]\d% .* fall behind", line)  # 12 frames of 10 ms in 50 ms.
    (cause,) = [cause for cause in causes(run.outcome) if cause.title == "Nodes could not keep up"]
    lost = f"{run.summary['overruns']:,}"
    assert cause.serious
    assert re.search(f"node hub worked for 100%.* {lost} frames met a full .* {lost} of them at node hub", cause.text)
    enough = int(re.search(r"period_ms to about (\d+)", line)[1])
    assert "can keep up" in processor_line(
        plan_of(tmp_path, algorithm={"name": "push-sum", "period_ms": enough}, **tables)
    )


def test_too_many_rows_are_told_from_too_many_frames(tmp_path):
    rows = {"every_ms": 0.3, "drift": 0.1}
    assert "give it fewer a second" in processor_line(
        plan_of(tmp_path, duration_s=0.5, network={"nodes": 2}, measurements=rows)
    )


def test_on_a_desk_a_board_also_pays_for_the_frames_that_it_filters(tmp_path):
    plan = plan_of(
        tmp_path, duration_s=5, network={"kind": "line", "nodes": 20}, algorithm={"name": "push-sum", "period_ms": 50}
    )
    desk, field = (int(re.search(r"(\d+)%", processor_line(plan, on))[1]) for on in ("virtual", "field"))
    assert desk - field == pytest.approx(17 * 20 * plan.chip_time.other_frame_us / 1e4, abs=2)


def test_a_replay_takes_its_times_from_the_log(tmp_path, monkeypatch):
    run = Run(tmp_path, duration_s=5, network={"nodes": 8}, algorithm={"name": "rl-gossip", "period_ms": 30})
    monkeypatch.setattr(chip_time, "INSTRUCTIONS_A_MS", 1000)
    with open_log(run.folder) as log:
        finding = replay_emulated(log, tmp_path / "again")
    assert finding.frames > 500
    assert not finding.differences


def test_the_check_of_a_short_run_does_not_take_its_cold_start_for_the_whole(tmp_path):
    network = {"nodes": 10, "processing_ms": 5}
    line = processor_line(
        plan_of(tmp_path, duration_s=10, network=network, algorithm={"name": "rl-gossip", "period_ms": 100})
    )
    # Nine neighbours send ten frames a second, of which 90% arrive and take 5 ms each. Beacons add a little.
    assert 40 <= int(re.search(r"can keep up.* about (\d+)%", line)[1]) <= 55
