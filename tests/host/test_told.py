"""No default sets nodes up from the links. What a method must be told is said, and needs measured links."""

from operator import eq

import pytest

import hubbub
from commands import hubbub as command
from hubbub_host.fleets.emulated import EmulatedFleet
from hubbub_host.planning.algorithms import known_algorithms
from hubbub_host.planning.load import load_scenario
from hubbub_host.planning.plan import make_plan
from hubbub_host.planning.told import from_links, require_measured_links, told_sentences
from running import Run, plan_of, write_links

DEFAULTS = [{"name": name} for name in known_algorithms()] + [
    {"name": "rl-gossip", "reference": "distributed"},
    {"name": "pull-gossip", "sampling": "sqrt", "node_periods_ms": {"low": 50, "high": 90}},
]
RING = """duration_s = 8
[network]
{}
[measurements]
weights = [1, 2]
rows = 20
[algorithm]
name = "token-rls"
walk = "ring"
"""


def star(folder, leaves):
    return {"links": write_links(folder / "links.csv", [(0, leaf) for leaf in range(1, leaves + 1)])}


@pytest.mark.parametrize("algorithm", DEFAULTS, ids=lambda keys: " ".join(map(str, keys.values())))
def test_nodes_get_the_same_settings_on_any_network(tmp_path, algorithm):
    rows = {"weights": [1, 2], "rows": 20} if known_algorithms()[algorithm["name"]].question.takes_rows else {}
    line, room = (
        plan_of(
            tmp_path, network={"kind": kind, "nodes": 50}, measurements=rows, algorithm={"period_ms": 50} | algorithm
        )
        for kind in ("line", "complete")
    )
    assert all(map(eq, line.configs, room.configs)) and (line.samples == room.samples).all()
    assert not list(from_links(room))


@pytest.mark.parametrize("kind", ["room", "star", "line"])
def test_a_group_lengthens_its_beacons_by_the_most_that_one_node_hears(tmp_path, kind):
    """The leaves of the star hear one node each, and their first hellos collide at the hub."""
    networks = {"room": {"kind": "complete", "nodes": 25}, "line": {"kind": "line", "nodes": 25}}
    network = (networks.get(kind) or star(tmp_path, 24)) | {"processing_ms": 0}
    fleet = EmulatedFleet(plan_of(tmp_path, network=network, algorithm={"name": "pull-gossip", "period_ms": 20}))
    nodes = [fleet.emulator.start(number) for number in range(25)]
    fleet.advance(4)
    assert {node.algorithm.discovery.beacon_ms for node in nodes} == {50 if kind == "line" else 6 * 24}
    assert max(node.algorithm.neighbours.degree for node in nodes) == (2 if kind == "line" else 24)


def test_a_ring_says_what_it_was_told_and_is_deployed_only_from_measured_links(capsys, tmp_path):
    (path := tmp_path / "ring.toml").write_text(RING.format('kind = "grid"\nnodes = 4'))
    sentence = "The nodes are told their neighbours and their places on the ring, from the scenario's links."
    assert sentence in " ".join(command(capsys, "run", path, "--out", tmp_path / "run")[1].split())
    assert sentence in hubbub.open_run(tmp_path / "run").told
    assert "places on the ring" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")

    for options in ((), ("--rehearse", tmp_path / "refused")):
        status, _, errors = command(capsys, "deploy", path, *options)
        assert status == 2 and "not measured" in errors and "hubbub survey" in errors
    write_links(tmp_path / "links.csv", [(1, 2), (2, 3), (3, 1)])
    path.write_text(RING.format('links = "links.csv"'))
    require_measured_links(make_plan(load_scenario(path)))


def test_weights_a_hub_a_step_and_rows_are_each_named(tmp_path):
    def told(network, ranges=(-1, 1), **algorithm):
        measurements = {"ranges": {"value": list(ranges)}} if ranges else {}
        tables = {"network": network, "measurements": measurements, "algorithm": {"name": "rl-gossip"} | algorithm}
        return " ".join(told_sentences(plan_of(tmp_path, **tables)))

    assert told({}) == told(star(tmp_path, 32)) == told(star(tmp_path, 40), name="average") == ""
    assert "over 32 neighbours at node 0" in told(star(tmp_path, 40))
    assert "their step, 0.05" in told({}, step=0.05)
    assert 'a range for "value" that is taken from all rows' in told({}, ranges=None)
    (tmp_path / "weights.csv").write_text("from,to,delivery,weight\n1,2,1,1\n2,1,1,1\n")
    assert "the links' weights" in told({"links": "weights.csv"})


def test_a_ring_takes_in_a_node_whose_links_come_late(tmp_path):
    rows = [f"{time_s},{a},{b},1\n{time_s},{b},{a},1\n" for time_s, a, b in ((0, 1, 2), (0, 2, 3), (2, 3, 4))]
    (tmp_path / "links.csv").write_text("time_s,from,to,delivery\n" + "".join(rows))
    tables = {"measurements": {"weights": [1, 2], "rows": 20}, "algorithm": {"name": "token-rls", "walk": "ring"}}
    run = Run(tmp_path, duration_s=20, network={"links": "links.csv"}, **tables)
    assert run.summary["converged_s"] and run.summary["groups"] == 1
    assert any("later ones too" in note for note in run.plan.problem.notes)
