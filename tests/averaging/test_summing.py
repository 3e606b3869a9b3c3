"""`average` over a tree. Most networks here are small, since the rules are the same at any size."""

import numpy as np
import pytest

import hubbub
from averaging.nets import GRID, Net
from hubbub_host.base.errors import InputError
from running import LOSSY, Run, plan_of, write_csv, write_links

TREE = {"name": "average", "method": "tree"}


def settled(folder, seed, network=GRID):
    net = Net(folder, network, seed, algorithm=TREE)
    net.run_for(20)
    assert net.is_right()
    return net


def test_a_large_network_sums_by_default_on_a_few_frames_a_node(tmp_path):
    net = Net(tmp_path, {"kind": "geometric", "nodes": 300, "delivery": LOSSY})
    assert net.plan.setup.rule == "tree-sum"
    net.run_for(15)
    assert net.is_right() and len(net.emulator.channel.sent) < 30 * 300
    assert net.stays_right(60)
    assert net.frames_a_node_and_period(40) <= 1 / 7


def test_other_statistics_keep_the_table(tmp_path):
    tables = {"network": {"kind": "ring", "nodes": 300}, "algorithm": {"statistics": ["max"]}}
    assert plan_of(tmp_path, **tables).setup.rule != "tree-sum"
    with pytest.raises(InputError, match="a tree can only sum"):
        plan_of(tmp_path, algorithm=TREE | {"statistics": ["max"]})


def test_a_crowded_room_and_a_hub_whose_leaves_cannot_hear_each_other(tmp_path):
    star = write_links(tmp_path / "star.csv", [(100, leaf) for leaf in range(1, 100)], 0.7)
    for network in ({"kind": "complete", "nodes": 120}, {"links": star}):
        assert settled(tmp_path, 1, network).stays_right(20)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("node", [0, 12], ids=["root", "middle"])
def test_a_crash_a_return_and_a_reboot(tmp_path, seed, node):
    net = settled(tmp_path, seed, GRID if seed % 2 else GRID | {"kind": "line"})
    net.fleet.stop(node)
    net.run_for(45)
    assert net.stays_right(20, *net.groups_without(node))
    for _ in range(2):
        net.fleet.start(node)
        net.run_for(45)
        assert net.stays_right(20)


@pytest.mark.parametrize("seed", range(4))
def test_a_partition_and_its_merge(tmp_path, seed):
    net = settled(tmp_path, seed)
    net.fleet.set_cut(range(10), True)
    net.run_for(45)
    assert net.stays_right(20, range(10), range(10, 25))
    net.fleet.set_cut(range(10), False)
    net.run_for(45)
    assert net.stays_right(20)


@pytest.mark.parametrize("ailment", ["deaf", "mute"])
def test_a_node_whose_links_become_one_way_misleads_nobody(tmp_path, ailment):
    net = settled(tmp_path, 1)
    for pair in net.plan.problem.delivery:
        if pair[ailment == "deaf"] == 0:
            net.fleet.set_delivery(*pair, 0)
    net.run_for(60)
    assert net.stays_right(60, [0], *net.groups_without(0))


def test_several_quantities_with_a_gap_and_a_wild_reading(tmp_path):
    warm, damp = np.random.default_rng(1).normal(20, 2, (2, 9))
    warm[3], damp[5] = 1e12, np.nan
    readings = {"file": write_csv(tmp_path / "r.csv", node=range(1, 10), a=warm, b=damp), "value": ["a", "b"]}
    run = Run(tmp_path, duration_s=20, network={"kind": "grid"}, measurements=readings, algorithm=TREE)
    assert run.final.a_mean.to_numpy() == pytest.approx(warm.mean(), rel=1e-4)
    assert run.final.b_mean.to_numpy() == pytest.approx(np.nanmean(damp), rel=1e-6)


def test_asleep_each_window_ends_on_the_mean(tmp_path):
    tables = {"network": {"kind": "grid", "nodes": 16}, "measurements": {"drift": 0.01}, "sleep": {"every_s": 60}}
    run = Run(tmp_path, duration_s=3000, algorithm=TREE, **tables)
    result = hubbub.open_run(run.folder)
    assert result.errors[result.time_s > 1500].max() < 1e-3
