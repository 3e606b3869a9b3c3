"""What the page is told just after an action, and what the nodes are then said to be waiting for."""

import random
from itertools import groupby

import networkx as nx
import numpy as np
import pytest

from commands import hubbub
from hubbub_host.live import calls
from hubbub_host.runlog.log import open_log
from live.live_page import events
from live.viewing import finished, run_acting, view
from running import Run

READINGS = [3.0, 8.0, 1.0, 20.0, 13.0, 5.0]
SIX = {"measurements": {"values": READINGS}}
GRAPHS = {"ring": nx.cycle_graph(6), "line": nx.path_graph(6), "complete": nx.complete_graph(6)}


def on_node(kind, node):
    return calls.NodeFault(do=kind, node=node)


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(2 * list(GRAPHS))))
def test_any_actions_change_the_verdict_at_once_and_touch_no_other_node(tmp_path, seed, kind):
    rng, graph = random.Random(seed), GRAPHS[kind]
    readings, stopped, apart, script, right, rejoined = list(READINGS), set(), set(), {}, {}, []
    for time_s in np.arange(3, 13, 0.25).tolist():
        script[time_s] = []
        for _ in range(rng.choice([1, 1, 2])):  # Two at one time, as in a pause.
            node, choice = rng.randrange(6), rng.random()
            if choice < 0.5:
                script[time_s].append(on_node("heal" if node in apart else "cut", node))
                rejoined += [node] * (node in apart)
                apart ^= {node}
            elif choice < 0.7:
                script[time_s].append(on_node("start" if node in stopped else "stop", node))
                stopped ^= {node}
            elif choice < 0.9:
                readings[node] = float(rng.randrange(20))
                script[time_s].append(calls.Reading(do="reading", node=node, value=readings[node]))
            else:
                script[time_s].append(calls.Mend(do="mend"))
                rejoined += apart
                stopped, apart = set(), set()
        joined = nx.restricted_view(graph, stopped, list(graph.edges(apart)))
        groups = map(sorted, nx.connected_components(joined))
        right[time_s] = {tuple(group): np.mean([readings[node] for node in group]) for group in groups}

    seen = {it["at_s"]: it for it in run_acting(tmp_path, script, duration_s=14, network={"kind": kind}, **SIX)}
    with open_log(tmp_path / "run") as log:
        playback, judged = finished(log), 0
        for time_s, means in right.items():
            for shown in (seen[time_s], view(playback, time_s, node=0)):
                members = (np.flatnonzero(np.equal(shown["group_of"], group)) for group in range(len(shown["groups"])))
                answers = {tuple(group): answer for group, (answer,) in zip(members, shown["answers"], strict=True)}
                assert answers == pytest.approx(means), time_s
                if (misfit := shown["misfit"][0]) is not None:
                    mean = next(mean for group, mean in means.items() if 0 in group)
                    off = abs(shown["node"]["estimate"][0] - mean)
                    assert (misfit <= 1e-3) == (off < 1e-3) or 1e-3 <= off < 0.02, time_s
                    judged += 1
    assert judged > 10
    assert sorted(node for _, detail in events(tmp_path / "run", "heal") for node in detail["nodes"]) == sorted(
        rejoined
    )


def test_rejoining_heals_a_node_s_own_cut_links_but_not_its_lone_neighbour_s(tmp_path):
    # The ring's links are 1-2, 1-6, 2-3, 3-4, 4-5 and 5-6. So nodes 1 and 2 both lose all of theirs.
    script = {1.0: calls.LinkFault(do="cut_links", links=[0, 1, 2]), 2.0: on_node("heal", 0)}
    seen = run_acting(tmp_path, script, duration_s=3, network={"kind": "ring"}, **SIX)
    assert [(it["cut"], it["node"]["can_rejoin"]) for it in (seen[5], seen[-1])] == [([0, 1, 2], True), ([0, 2], False)]


def test_a_typed_reading_of_a_second_quantity_replays(tmp_path, capsys):
    (tmp_path / "hall.csv").write_text("node,celsius,humidity\n1,20,40\n2,21,50\n3,25,\n")
    script = {2.25: calls.Reading(do="reading", node=2, value=75.0, quantity=1)}
    measurements = {"file": str(tmp_path / "hall.csv"), "value": ["celsius", "humidity"]}
    seen = run_acting(tmp_path, script, duration_s=6, measurements=measurements)
    assert [seen[at]["target"] for at in (8, 9)] == [pytest.approx([22, 45]), pytest.approx([22, 55])]
    assert seen[-1]["node"]["estimate"] == pytest.approx([22, 55])
    assert hubbub(capsys, "replay", tmp_path / "run")[0] == 0


def said_in_turn(run, from_s):
    with open_log(run.folder) as log:
        playback = finished(log)
        said = (view(playback, time_s)["waiting"] for time_s in np.arange(from_s, log.end_s, 0.1).tolist())
        return [sentences for sentences, _ in groupby(said)]


@pytest.mark.parametrize("algorithm", ["average", "rl-gossip"])
def test_the_nodes_wait_to_miss_a_neighbour_and_to_find_it_again(tmp_path, algorithm):
    faults = [{"at_s": 15, "kind": "stop", "nodes": [4]}, {"at_s": 45, "kind": "start", "nodes": [4]}]
    keys = {"duration_s": 55, "network": {"kind": "ring"}, "algorithm": {"name": algorithm}, "faults": faults}
    said = said_in_turn(Run(tmp_path, **keys, **SIX), 14)
    assert said[:2] == [[], ["Nodes 3, 5 have not yet missed node 4."]]
    assert said[-1] == []
    if algorithm == "rl-gossip":  # In an average, a node that starts is heard at once.
        assert said[-3:-1] == [[], ["The nodes have not yet found each other again."]]


def test_the_nodes_wait_for_their_first_token_and_for_a_lost_one(tmp_path):
    faults = [{"at_s": 10, "kind": "cut", "nodes": [1, 2, 3]}]
    keys = {"network": {"kind": "line", "nodes": 6}, "measurements": {"weights": [1.0]}, "faults": faults}
    said = [
        " ".join(it) for it in said_in_turn(Run(tmp_path, duration_s=30, algorithm={"name": "token-lms"}, **keys), 0)
    ]
    assert said[:2] == ["The nodes are electing a leader, which will issue the token.", ""]
    assert any(f"No token is moving among nodes {side}." in it for it in said for side in ("1, 2, 3", "4, 5, 6"))
    assert said[-1] == ""
