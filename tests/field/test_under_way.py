"""A deployment outlives changes of hubbub's planning, but not of the user's inputs or of the protocol."""

import json
import struct
import time
from datetime import timedelta
from pathlib import Path

import pytest

from hubbub_host.base.errors import InputError
from hubbub_host.field.package import Package
from hubbub_host.field.roster import Board, Deployment
from hubbub_host.field.under_way import as_edited, other_protocol
from hubbub_host.planning import plan as planning
from hubbub_host.planning.load import load_scenario
from hubbub_host.planning.scaling import readings
from hubbub_node.algorithms.averaging.average import Average
from hubbub_node.core.layout import Layout

STORED = 'network = { nodes = 2 }\nmeasurements = { file = "rows.csv", time = "time" }\n'
SENSED = 'network = { nodes = 2 }\nsensor = { file = "sensor.py", every_ms = 500, ranges = { value = [0, 9] } }\n'
FILES = {"rows.csv": "node,time,value\n1,0,4\n2,0,6\n1,3,5\n", "sensor.py": "def read():\n    return 4\n"}
FILES["own.py"] = "from hubbub_node.user import Algorithm\nclass Own(Algorithm):\n    def on_period(self): pass\n"
PUSH_SUM = 'algorithm.name = "push-sum"\nmeasurements.values = '
OWN = 'measurements.values = [1, 4]\nalgorithm.name = "own.py"\n'
RING = 'network.nodes = 3\nmeasurements.weights = [1.0]\nalgorithm = { name = "token-lms", walk = "ring" }\n'


def package_of(scenario):
    Path("field.toml").write_text(scenario)
    return Package(planning.make_plan(load_scenario(Path("field.toml"))))


def edited(deployment, scenario):
    Path("field.toml").write_text(scenario)
    return as_edited(deployment, load_scenario(Path("field.toml")))


@pytest.fixture(autouse=True)
def files(only_the_tests_own_boards_and_folders):
    for name, text in FILES.items():
        Path(name).write_text(text)


@pytest.fixture
def upgrade(monkeypatch):
    """A hubbub with another beacon interval, other scaling, and one more setting."""

    def configs(*arguments):
        return [config | {"beacon_ms": 777, "novel": 1} for config in first_configs(*arguments)]

    def apply():
        monkeypatch.setattr(planning, "_configs", configs)
        monkeypatch.setattr(readings, "LINEAR", 1 << 20)

    first_configs = planning._configs
    return apply


@pytest.mark.parametrize("scenario", [STORED, SENSED], ids=["stored", "sensed"])
def test_a_later_board_gets_what_the_first_got(upgrade, scenario):
    first = package_of(scenario)
    deployment = Deployment.create(first)
    upgrade()
    later = package_of(scenario + "# A comment changes nothing, and nor does:\nbattery = { capacity_mah = 900 }\n")
    assert later.fingerprint != first.fingerprint
    begun, changes = edited(deployment, later.plan.scenario.source.text)
    assert not changes and not other_protocol(deployment, begun)
    assert begun.plan.configs == [config | {"novel": 1} for config in json.loads(json.dumps(first.plan.configs))]
    if scenario == STORED:
        assert later.rows_file(0) != first.rows_file(0)
        assert [begun.rows_file(node) for node in (0, 1)] == [first.rows_file(node) for node in (0, 1)]


@pytest.mark.parametrize("is_upgraded", [False, True])
@pytest.mark.parametrize(
    ("scenario", "more", "file"),
    [(STORED, "algorithm = { period_ms = 90 }", None), (STORED, "", "rows.csv"), (SENSED, "", "sensor.py")],
    ids=["key", "rows", "sensor"],
)
def test_the_users_changes_count(upgrade, is_upgraded, scenario, more, file):
    deployment = Deployment.create(package_of(scenario))
    if is_upgraded:
        upgrade()
    if file:
        Path(file).write_text(FILES[file].replace("4", "3"))
    with pytest.raises(InputError, match=r"changed since .* first boards were loaded"):
        edited(deployment, scenario + more)


def test_removing_a_key_that_never_had_an_effect_is_no_change(upgrade, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("hubbub_host.planning.idle_keys._rules", lambda *_: ())
        deployment = Deployment.create(package_of(STORED.replace("nodes = 2", "nodes = 2, speed = 3")))
    upgrade()
    assert not edited(deployment, STORED).changes


@pytest.mark.parametrize("change", ["layout", "meaning", "module"])
def test_another_protocol_is_noticed(monkeypatch, change):
    package = package_of(STORED)
    deployment = Deployment.create(package)
    if change == "layout":
        first, *rest = Average.messages
        monkeypatch.setattr(Average, "messages", (Layout(first.name, first.kind, first.fields + " more:B"), *rest))
    elif change == "meaning":
        monkeypatch.setattr("hubbub_host.planning.protocol.PROTOCOL", 99)
    else:
        walk = {"settings": {"walk": "hubbub_node.links.walks.ring"}}
        package.planned_configs = [config | walk for config in package.plan.configs]
    cause, mend = other_protocol(deployment, package)
    assert "could not talk to the rest" in cause and "--new" in mend


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (SENSED, SENSED.replace("nodes = 2", "nodes = 7"), "now has 7 nodes, but its boards have room for 6"),
        (SENSED, SENSED.replace("nodes = 2", "nodes = 1"), "no longer has node 2"),
        (SENSED, SENSED.replace("9]", "8]"), "line 2, sensor.ranges.value: it has changed since"),
        (SENSED + "sleep = {}", SENSED + "sleep = { every_s = 60 }", "sleep.every_s: (?s:.*) sensor.every_ms"),
        (SENSED, SENSED.replace("every_ms = 500", "every_ms = 10") + "field = { log_kb = 32 }", "field.log_kb"),
        ("sensor = { pin = 34 }", "sensor = { pin = 34, gain = 100 }", "sensor.gain: it has changed since"),
        ("measurements.values = [1, 4]", "measurements.values = [1, 5, 4]", "the rows have changed"),
        (f"{PUSH_SUM}[1, 4]", f"{PUSH_SUM}[1, 4, 1e9]", "beyond the scale of the others"),
        (RING, RING.replace("nodes = 3", "nodes = 4"), "were told their links"),
        (OWN, OWN.replace("4]", "4, 2]"), "have room for 2"),
    ],
)
def test_a_change_that_would_split_the_network_is_refused(before, after, words):
    deployment = Deployment.create(package_of(before))
    with pytest.raises(InputError, match=words):
        edited(deployment, after)


def test_an_edited_algorithm_of_the_users_is_refused():
    deployment = Deployment.create(package_of(OWN))
    assert not edited(deployment, OWN).changes
    Path("own.py").write_text(FILES["own.py"].replace("pass", "self.estimate = 1"))
    with pytest.raises(InputError, match=r"algorithm\.name: it has changed"):
        edited(deployment, OWN)


def test_a_node_takes_the_next_number_wherever_the_files_name_it():
    Path("links.csv").write_text("from,to,delivery\nb,d,1\nd,b,1\n")
    Path("named.csv").write_text("node,value\nb,4\nd,6\n")
    scenario = 'network.links = "links.csv"\nmeasurements.file = "named.csv"\n'
    first = package_of(scenario)
    deployment = Deployment.create(first)
    Path("links.csv").write_text("from,to,delivery\na,b,1\nb,a,1\nb,d,1\nd,b,1\n")
    Path("named.csv").write_text("node,value\na,5\nb,4\nd,6\n")
    package, changes = edited(deployment, scenario)
    deployment.revise(package, changes)
    again = Deployment(deployment.folder)
    assert (changes, again.names) == (["node a added"], ["b", "d", "a"])
    assert [(config["id"], config["nodes"]) for config in again.meta.configs] == [(0, 6), (1, 6), (2, 6)]
    assert [package.rows_file(node) for node in (0, 1)] == [first.rows_file(node) for node in (0, 1)]
    assert again.meta.scaling.decode([struct.unpack("<i", package.rows_file(2))]).item() == pytest.approx(5)
    assert not edited(again, scenario).changes


def test_a_node_that_never_had_a_board_can_be_taken_out_again():
    deployment = Deployment.create(package_of(SENSED))
    deployment.revise(*edited(deployment, SENSED.replace("nodes = 2", "nodes = 5")))
    deployment.roster.boards.append(Board(mac="third", node=2, is_loaded=True, revision=1))
    with pytest.raises(InputError, match="no longer has nodes 3, 4, 5"):
        edited(deployment, SENSED)
    deployment.revise(*edited(deployment, SENSED.replace("nodes = 2", "nodes = 3")))
    assert (deployment.names, deployment.roster.revisions[-1].changes) == (["1", "2", "3"], ["4, 5 removed"])


def test_a_shorter_interval_must_fit_only_the_rest_of_the_run():
    scenario = "duration_s = 100_000\n" + SENSED.replace("500", "10_000")
    deployment = Deployment.create(package_of(scenario))
    deployment.run_time_s(time.time())
    with pytest.raises(InputError, match=r"logs would be full(?s:.*)Make it (\d+) or more") as refusal:
        edited(deployment, scenario.replace("10_000", "100"))
    assert edited(deployment, scenario.replace("10_000", refusal.value.mend.split()[2])).changes
    deployment.roster.started -= timedelta(seconds=99_000)
    assert edited(deployment, scenario.replace("10_000", "100")).changes == ["a sample every 0.1 s"]
