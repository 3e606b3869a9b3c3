import networkx as nx
import numpy as np
import pandas as pd
import pytest

from averaging.nets import GRID, Net
from hubbub_node.algorithms.averaging.spreading import CALL
from running import LOSSY, Run, write_csv, write_links

RECOVERY_S = 60  # 120 periods.


def settled(folder, seed, network=GRID):
    net = Net(folder, network, seed)
    net.run_for(25)
    assert net.is_right()
    return net


@pytest.mark.parametrize(
    ("network", "seconds"),
    [
        ({"kind": "line", "nodes": 2}, 15),
        ({"kind": "complete", "nodes": 120}, 15),
        ({"kind": "line", "nodes": 100}, 150),
        ({"kind": "geometric", "nodes": 150}, 30),
        ({"kind": "line", "nodes": 12, "delivery": 0.3}, 90),
        ({"kind": "grid", "nodes": 25, "delivery": 0.3}, 60),
    ],
    ids=str,
)
def test_it_finds_the_exact_mean_and_then_is_nearly_silent(tmp_path, network, seconds):
    net = Net(tmp_path, {"delivery": LOSSY} | network)
    net.run_for(seconds)
    assert net.stays_right(40)
    assert net.frames_a_node_and_period(40) <= 1 / 4


def test_a_cold_start_of_a_hundred_needs_no_roll_call(tmp_path):
    net = Net(tmp_path, {"kind": "random", "nodes": 100, "probability": 0.2, "delivery": LOSSY})
    net.run_for(5)
    assert net.is_right() and {net.algorithm(node).header[CALL] for node in net.everyone} == {0}


def test_bursts_cause_roll_calls_that_change_no_estimate_and_grow_rare(tmp_path):
    net = Net(tmp_path, GRID | {"burst_ms": 2000})
    net.run_for(90)
    assert net.stays_right(510)
    assert net.frames_a_node_and_period(300) <= 1 / 2  # Each baseline sends 1.


@pytest.mark.parametrize("name", ["average", "push-sum", "flow-updating"])
def test_a_lone_node_reports_its_own_reading(tmp_path, name):
    run = Run(tmp_path, duration_s=20, measurements={"values": [21.5]}, algorithm={"name": name})
    assert run.estimates.estimate.tolist() == [21.5] * 20


def test_a_hub_with_99_leaves_that_cannot_hear_each_other(tmp_path):
    net = Net(tmp_path, {"links": write_links(tmp_path / "star.csv", [(1, leaf) for leaf in range(2, 101)], 0.7)})
    net.run_for(20)
    assert net.stays_right(60)


@pytest.mark.parametrize(("offset", "spread"), [(0, 1e-9), (-3e15, 1e15), (1e9, 1), (273.15, 0)])
def test_any_magnitude_and_offset(tmp_path, offset, spread):
    values = offset + spread * np.random.default_rng(1).random(9)
    run = Run(tmp_path, duration_s=20, network={"kind": "grid"}, measurements={"values": values.tolist()})
    assert run.final.estimate.to_numpy() == pytest.approx(values.mean(), abs=1e-6 * spread, rel=1e-15)


@pytest.mark.parametrize("name", ["average", "push-sum", "flow-updating"])
def test_a_node_relays_before_its_first_reading_and_changes_are_followed(tmp_path, name):
    rows = {"time": [0, 0, 60, 120], "node": [1, 3, 2, 3], "value": [10.0, 20.0, 60.0, 50.0]}
    measurements = {"file": write_csv(tmp_path / "readings.csv", **rows), "time": "time"}
    network = {"links": write_links(tmp_path / "links.csv", [(1, 2), (2, 3)])}
    run = Run(tmp_path, duration_s=180, network=network, measurements=measurements, algorithm={"name": name})
    assert run.at(59).estimate[["1", "3"]].to_numpy() == pytest.approx(15, abs=0.01)
    assert run.at(119).estimate.to_numpy() == pytest.approx(30, abs=0.01)
    assert run.final.estimate.to_numpy() == pytest.approx(40, abs=0.01)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("victim", ["root", "middle"])
def test_a_crash_and_a_late_return(tmp_path, seed, victim):
    net = settled(tmp_path, seed, GRID if seed % 2 else GRID | {"kind": "line"})
    node = 0 if victim == "root" else 12
    net.fleet.stop(node)
    groups = net.groups_without(node)
    assert not net.is_right(groups[0])
    net.run_for(RECOVERY_S)
    assert net.stays_right(20, *groups)
    net.fleet.start(node)
    net.run_for(RECOVERY_S)
    assert net.stays_right(20)


@pytest.mark.parametrize("seed", range(6))
def test_a_partition_and_its_merge(tmp_path, seed):
    net = settled(tmp_path, seed)
    net.fleet.set_cut(range(10), True)
    net.run_for(RECOVERY_S)
    assert net.stays_right(20, range(10), range(10, 25))
    net.fleet.set_cut(range(10), False)
    net.run_for(RECOVERY_S)
    assert net.stays_right(20)


@pytest.mark.parametrize("seed", range(6))
def test_the_others_stay_right_throughout_a_reboot_of_the_root(tmp_path, seed):
    net = settled(tmp_path, seed)
    root = 0
    net.fleet.start(root)
    others = [node for node in net.everyone if node != root]
    before = net.algorithm(others[0]).estimate()[0]
    for _ in range(RECOVERY_S):
        net.run_for(1)
        assert [net.algorithm(node).estimate()[0] for node in others] == pytest.approx([before] * 24, abs=8)
    assert net.is_right()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("ailment", ["deaf", "mute"])
def test_a_node_whose_links_become_one_way_misleads_nobody(tmp_path, seed, ailment):
    net = settled(tmp_path, seed)
    node = 0
    for pair in net.plan.problem.delivery:
        if pair[ailment == "deaf"] == node:
            net.fleet.set_delivery(*pair, 0)
    net.run_for(RECOVERY_S)
    assert net.stays_right(100, [node], *net.groups_without(node))
    assert net.frames_a_node_and_period(60) <= 1 / 4


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("delivery", [0.02, 0.1, 0.3])
def test_the_log_says_whether_a_weak_link_joins_two_rooms(tmp_path, seed, delivery):
    pairs = [*nx.complete_graph(range(1, 5)).edges, *nx.complete_graph(range(5, 9)).edges, (4, 5)]
    network = {"links": write_links(tmp_path / "links.csv", pairs, [0.9] * 12 + [delivery])}
    run = Run(tmp_path, seed=seed, duration_s=200, network=network, measurements={"values": [0.0] * 4 + [8.0] * 4})
    assert run.final.estimate.tolist() in ([[4] * 8] if delivery == 0.3 else [[4] * 8, [0] * 4 + [8] * 4])
    assert run.summary["error"] == 0


@pytest.mark.parametrize("seed", range(3))
def test_on_the_intel_lab_s_links(tmp_path, shared_data, seed):
    links = pd.read_csv(shared_data / "intel-lab/connectivity.txt", sep=r"\s+", names=["from", "to", "delivery"])
    links = links[~links["from"].isin([0, 5, 15]) & ~links.to.isin([0, 5, 15]) & (links["from"] != links.to)]
    net = Net(tmp_path, {"links": write_csv(tmp_path / "links.csv", **links.dropna())}, seed)
    net.run_for(90)
    assert net.stays_right(200)
    assert net.frames_a_node_and_period(200) <= 1 / 4


def test_asleep_a_node_that_nobody_hears_stops_counting_a_crowd_that_it_hears(tmp_path):
    network = {"kind": "complete", "nodes": 20, "delivery": {"low": 0.1, "high": 0.9}}
    net = Net(tmp_path, network, sleep={"every_s": 20, "awake_s": 2})
    net.run_for(70)
    for other in range(1, 20):
        net.fleet.set_delivery(0, other, 0)
    net.run_for(240)
    assert net.is_right([0]) and net.is_right(range(1, 20))


def test_given_weights_it_finds_the_weighted_mean_and_says_how(tmp_path):
    chain = np.array([[0.5, 0.5, 0], [0.1, 0.6, 0.3], [0, 0.9, 0.1]])
    first, second = np.nonzero(chain)
    columns = {"from": first + 1, "to": second + 1, "delivery": 0.9, "weight": chain[first, second]}
    tables = {"network": {"links": write_csv(tmp_path / "links.csv", **columns)}, "measurements": {"values": [1, 2, 9]}}
    run = Run(tmp_path, duration_s=120, algorithm={"name": "average"}, **tables)
    assert run.final.estimate.to_numpy() == pytest.approx(np.linalg.matrix_power(chain, 200)[0] @ [1, 2, 9], abs=1e-3)
    assert any("rl-gossip" in note for note in run.plan.problem.notes)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["complete", "line", "grid"])
def test_on_links_of_80_percent_it_is_quiet_and_shows_a_crash_within_24_periods(tmp_path, kind, seed):
    net = Net(tmp_path, {"kind": kind, "nodes": 12, "delivery": 0.8}, seed)
    net.run_for(200 + 2.5 * seed)
    assert net.frames_a_node_and_period(160) <= 1 / 8
    net.fleet.stop(5)
    net.run_for(12)
    assert net.stays_right(5, *net.groups_without(5))


@pytest.mark.parametrize("network", [GRID, {"kind": "grid", "nodes": 130}], ids=["small", "two blocks"])
def test_readings_that_outrun_the_versions_end_in_the_exact_mean(tmp_path, network):
    net = settled(tmp_path, 1, network)
    samples, rng = net.plan.samples.copy(), np.random.default_rng(1)
    values = net.readings.copy()
    head = net.algorithm(3).table.heads[3] + (0xFFFF // len(values) - 6) * len(values)
    net.algorithm(3).publish(head)
    for other in rng.integers(len(values), size=20):
        net.readings[3] = values[other]
        net.fleet.inject(3, samples[other].tolist())
        net.run_for(1)
    net.run_for(10)
    assert net.algorithm(0).header[CALL] > 0
    assert net.stays_right(10)


@pytest.mark.parametrize("missed", range(1, 8))
def test_a_node_catches_up_on_any_number_of_missed_versions(tmp_path, missed):
    """A summary holds versions modulo 3."""
    net = settled(tmp_path, 1, {"kind": "complete", "nodes": 9, "delivery": 1.0})
    net.fleet.set_cut([8], True)
    for other in range(1, missed + 1):
        net.readings[0] = net.readings[other]
        net.fleet.inject(0, net.plan.samples[other].tolist())
        net.run_for(0.1)
    net.fleet.set_cut([8], False)
    net.run_for(8)
    assert net.is_right() and net.algorithm(8).header[CALL] == 0


@pytest.mark.parametrize("other", range(1, 5))
def test_a_reading_after_a_reboot_replaces_the_one_before_it(tmp_path, other):
    net = settled(tmp_path, other)
    net.readings[0] = net.readings[other]
    net.emulator.start(0).on_sample(net.plan.samples[other].tolist())
    net.run_for(5)
    assert net.stays_right(20)


def test_readings_every_50_ms_in_a_crowd_leave_most_of_the_channel_free(tmp_path):
    tables = {"duration_s": 20, "network": {"nodes": 40}, "measurements": {"drift": 0.1, "every_ms": 50}}
    assert Run(tmp_path, **tables).summary["airtime_s"] < 20 * 0.4
