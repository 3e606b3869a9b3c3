"""Outputs in the emulator and in a rehearsal."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from commands import hubbub
from hubbub_host.base.errors import InputError
from hubbub_host.fleets.preflight import check
from hubbub_host.planning.algorithms import known_algorithms
from hubbub_host.replay.replaying import replay_run
from hubbub_host.runlog.log import open_log
from running import Run, plan_of, write_csv

FAN = """from machine import Pin

fan = Pin(26, Pin.OUT)

def on_estimate(celsius):
    fan.value(celsius is not None and celsius > 28)
"""
TELLS = "import builtins\ndef on_estimate(estimate):\n    builtins.told.append(estimate)\n"
OWN = """from hubbub_node.user import Algorithm
class Own(Algorithm):
    def on_period(self):
        self.estimate = {}
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("fan.py").write_text(FAN)


@pytest.fixture
def told(monkeypatch):
    Path("tells.py").write_text(TELLS)
    monkeypatch.setattr("builtins.told", found := [], raising=False)
    return found


def events(folder, kind):
    with open_log(Path(folder)) as log:
        return log.events.of(kind)


def changes(folder, node, of=lambda detail: detail["pins"]["fan"], before_s=np.inf):
    """Times and values."""
    own = [(it.time_s, of(it.detail)) for it in events(folder, "output") if it.node == node and it.time_s < before_s]
    return [(time_s, value) for at, (time_s, value) in enumerate(own) if not at or value != own[at - 1][1]]


def warming(gap_s=20):
    """The mean is 25, then 30, then 26."""
    celsius = [24, 25, 26, 29, 30, 31, 25, 26, 27]
    file = write_csv(Path("air.csv"), time=np.repeat([0, gap_s, 2 * gap_s], 3), node=[1, 2, 3] * 3, celsius=celsius)
    return {"file": file, "time": "time", "value": "celsius"}


def test_a_fan_follows_the_mean_and_the_report_and_the_export_show_it(capsys):
    run = Run(".", duration_s=60, measurements=warming(), outputs={"file": "fan.py", "nodes": [2, 3]})
    assert changes(run.folder, 0) == []
    times_s, levels = zip(*changes(run.folder, 1), strict=True)
    assert levels == (0, 1, 0) and times_s == pytest.approx((0, 21, 41), abs=1)
    assert hubbub(capsys, "export", run.folder, "--outputs", "outputs.csv")[0] == 0
    table = pd.read_csv("outputs.csv")
    assert list(table) == ["time_s", "node", "fresh", "fan"] and table.time_s.is_monotonic_increasing
    assert table[table.node == 3][["fresh", "fan"]].values.tolist() == [[0, 0], [1, 0], [1, 1], [1, 0], [0, 0]]
    assert hubbub(capsys, "figure", run.folder, "--name", "outputs", "--out", "figure.svg")[0] == 0
    share = (times_s[2] - times_s[1]) / 60
    assert pd.read_csv("figure.csv")["fan at 2"].mean() == pytest.approx(share, abs=1e-3)
    assert hubbub(capsys, "report", run.folder)[0] == 0
    assert f"{share:.1%}, 2 changes" in (run.folder / "report.html").read_text()


def test_the_function_does_not_change_the_run_and_a_replay_does_not_run_it(tmp_path):
    tables = {"duration_s": 30, "measurements": warming()}
    assert Run(".", **tables).estimates.equals(Run(".", **tables, outputs={"file": "fan.py"}).estimates)
    run = Run(".", **tables, outputs={"file": "fan.py", "led": 2})
    Path("fan.py").unlink()
    assert not replay_run(run.folder, tmp_path / "again").differences


@pytest.mark.parametrize("name", known_algorithms())
def test_each_algorithms_estimate_arrives_in_the_users_units_and_is_fresh_unless_cut_off(told, name):
    is_fit = known_algorithms()[name].question.takes_rows
    measurements = {"weights": [300, -0.02], "rows": 50} if is_fit else {"values": [1013.2, 1009.9, 1020.4]}
    faults = [{"at_s": 100, "kind": "cut", "nodes": [1]}, {"at_s": 130, "kind": "heal", "nodes": [1]}]
    tables = {"network": {"nodes": 3, "delivery": 0.7}, "algorithm": {"name": name, "period_ms": 500}}
    outputs = {"file": "tells.py", "nodes": [1]}
    run = Run(".", duration_s=170, measurements=measurements, faults=faults, outputs=outputs, **tables)
    times_s, fresh = zip(*changes(run.folder, 0, lambda detail: detail["fresh"], 170), strict=True)
    assert fresh == (False, True, False, True) and times_s[1] < 30 and 100 < times_s[2] < 121 and times_s[3] > 130
    assert told[0] is None and told[-1] is None and all(a != b for a, b in pairwise(told))
    given = np.array([each for each in told if each is not None]).reshape(len(told) - told.count(None), -1)
    logged = run.estimates[(run.estimates.node == "1") & (run.estimates.time_s > 150)].iloc[:, 2:].to_numpy()
    is_given = np.isclose(logged[:, None], given, rtol=1e-9).all(axis=2).any(axis=1)
    assert is_given.mean() > 0.2  # The rest lasted less than a period.


def test_average_never_passes_off_a_lone_nodes_reading_as_the_mean(told):
    faults = [{"at_s": 10, "kind": "cut", "nodes": [1]}]
    Run(
        ".",
        duration_s=40,
        measurements={"values": [40, 20, 15]},
        faults=faults,
        outputs={"file": "tells.py", "nodes": [1]},
    )
    assert 40 not in told and told[-2:] == [25, None]


def test_a_network_of_one_node_is_never_cut_off():
    run = Run(".", duration_s=60, measurements={"values": [30]}, outputs={"file": "fan.py"})
    assert changes(run.folder, 0, before_s=60)[-1] == (pytest.approx(0, abs=1), 1)


def test_several_statistics_come_by_name_with_wild_values_whole(told):
    file = write_csv(Path("air.csv"), node=[1, 2, 3, 4], celsius=[20, 21, 22, 5e9], humidity=[40, 50, 60, 70])
    measurements = {"file": file, "value": ["celsius", "humidity"], "ranges": {"humidity": [0, 100]}}
    algorithm = {"statistics": ["median", "max", "count"]}
    Run(".", duration_s=8, measurements=measurements, algorithm=algorithm, outputs={"file": "tells.py", "nodes": [1]})
    expected = {"celsius_median": 21.5, "celsius_max": 5e9, "celsius_count": 4}
    expected |= {"humidity_median": 55, "humidity_max": 70, "humidity_count": 4}
    assert told[-2] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "algorithm",
    [
        {},
        {"statistics": ["mean", "count"]},
        {"method": "tree"},
        {"name": "flooding"},
        {"name": "push-sum"},
        {"name": "flow-updating"},
        {"name": "rl-gossip"},
        {"name": "own.py"},
    ],
    ids=str,
)
def test_there_is_no_estimate_once_all_sensors_have_expired(algorithm):
    faults = [{"at_s": 20, "kind": "silence", "nodes": [1, 2, 3]}, {"at_s": 50, "kind": "repair", "nodes": [3]}]
    Path("idle.py").write_text("def on_estimate(estimate):\n    pass\n")
    tables = {"network": {"nodes": 3}, "sensor": {"pin": 32, "every_ms": 1000}, "algorithm": algorithm}
    Path("own.py").write_text(
        OWN.format("0.5\n        self.broadcast('hi')\n    def on_hi(self, sender):\n        pass")
    )
    run = Run(".", duration_s=70, faults=faults, outputs={"file": "idle.py"}, **tables)
    times_s, fresh = zip(*changes(run.folder, 2, lambda detail: detail["fresh"], 70), strict=True)
    assert fresh == (False, True, False, True) and times_s[2:] == pytest.approx((23, 51), abs=3)


@pytest.mark.parametrize("algorithm", [{"method": "tree"}, {"name": "rl-gossip"}, {"name": "pull-gossip"}], ids=str)
def test_so_do_several_quantities_of_other_methods(told, algorithm):
    file = write_csv(Path("air.csv"), node=[1, 2, 3], celsius=[20, 21, 25], humidity=[40, 50, 90])
    tables = {"measurements": {"file": file, "value": ["celsius", "humidity"]}, "algorithm": algorithm}
    run = Run(".", duration_s=100, outputs={"file": "tells.py", "nodes": [1], "led": 2}, **tables)
    assert told[-2] == pytest.approx(run.final.loc["1"].to_dict(), rel=1e-4)


def test_a_list_of_a_users_algorithm_comes_as_a_list(told):
    file = write_csv(Path("air.csv"), node=[1], celsius=[20.5], humidity=[40])
    Path("own.py").write_text(OWN.format("[self.reading[0], None]"))
    tables = {"measurements": {"file": file, "value": ["celsius", "humidity"]}, "algorithm": {"name": "own.py"}}
    Run(".", duration_s=2, outputs={"file": "tells.py", "led": 2}, **tables)
    assert told == [None, [20.5, None], None]


def test_an_exception_stops_no_node_and_the_outputs_fail_safe(capsys):
    Path("fan.py").write_text(
        "from machine import Pin\nfan = Pin(26, Pin.OUT, value=1)\ndef on_estimate(celsius):\n"
        "    fan.value(celsius < 0)\n    if celsius > 28:\n        raise SystemExit('<too hot>')\n"
    )
    warming()
    Path("air.toml").write_text(
        "duration_s = 60\nmeasurements = { file = 'air.csv', time = 'time', value = 'celsius' }\n"
        "outputs.file = 'fan.py'\n"
    )
    status, output, _ = hubbub(capsys, "run", "air.toml", "--out", "run", "--no-report")
    assert status == 0 and "Converged" in output and "An exception in the outputs" in output
    assert "fan.py, line 4: on_estimate(None) raises TypeError" in output
    assert [level for _, level in changes("run", 0, before_s=60)] == [1, 0, 1, 0]
    failures = [event.detail for event in events("run", "output_failed") if event.node == 0]
    assert [failure["line"] for failure in failures] == [4, 6] and failures[1]["cause"] == "SystemExit: <too hot>"


def test_pwm_an_inverted_relay_and_a_sensors_devices_have_stand_ins():
    Path("board.py").write_text(
        "import machine, utime, ustruct\nfrom machine import *\nfrom micropython import const\n"
        "bus = I2C(0, scl=Pin(22, Pin.OUT), sda=Pin(21))\nrelay = Pin(4, mode=Pin.OUT, value=1)\n"
        "heater = Signal(relay, invert=True)\nspeed = machine.PWM(Pin(5), freq=25000, duty_u16=0)\n"
        "def read():\n    return bus.readfrom(const(68), 1)[0]\n"
        "def on_estimate(estimate):\n    utime.sleep_ms(9000)\n    heater.value(estimate)\n"
        "    speed.duty(0 if estimate is None else 341)\n"
    )
    sensor = {"file": "board.py", "ranges": {"celsius": [5, 40]}}
    run = Run(".", duration_s=5, network={"nodes": 2}, sensor=sensor)
    levels = [pins for _, pins in changes(run.folder, 0, lambda detail: detail["pins"], 5)]
    assert levels == [{"relay": 1, "speed": 0}, {"relay": 0, "speed": pytest.approx(1 / 3, abs=1e-4)}]


@pytest.mark.parametrize(
    ("estimate", "agrees"), [("self.reading", [False]), ("min(self.reading, 3)", [False]), ("1.5", [False, True])]
)
def test_a_light_is_steady_only_where_neighbours_agree(estimate, agrees):
    Path("own.py").write_text(OWN.format(estimate))
    tables = {"network": {"kind": "line", "delivery": 0.7}, "measurements": {"values": [1, 5, 9]}}
    run = Run(".", duration_s=40, algorithm={"name": "own.py"}, outputs={"neopixel": 8}, **tables)
    assert [value for _, value in changes(run.folder, 1, lambda detail: detail["agrees"], 40)][:3] == agrees
    assert changes(run.folder, 2, lambda detail: detail["agrees"], 40)[-1][1] == (estimate != "self.reading")


def test_lights_come_on_as_gossip_converges():
    values = [10, 40, 20, 90, 50, 30]
    run = Run(
        ".",
        duration_s=90,
        network={"kind": "ring"},
        measurements={"values": values},
        algorithm={"name": "push-sum"},
        outputs={"led": 2},
    )
    last = [changes(run.folder, node, lambda detail: detail["agrees"], 90)[-1] for node in range(6)]
    assert all(agrees for _, agrees in last)
    all_on_s = max(time_s for time_s, _ in last)
    assert np.ptp(run.at(np.ceil(all_on_s)).estimate) < 3 * 0.01 * 80 < np.ptp(run.at(all_on_s // 3).estimate)


def test_a_collected_run_of_sleeping_nodes_has_what_the_fan_did(capsys):
    warming(600)
    Path("air.toml").write_text(
        "duration_s = 1800\nmeasurements = { file = 'air.csv', time = 'time', value = 'celsius' }\n"
        "outputs.file = 'fan.py'\n"
        "sleep.every_s = 60\n[[faults]]\nat_s = 700\nkind = 'cut'\nnodes = [1]\n"
        "[[faults]]\nat_s = 900\nkind = 'stop'\nnodes = [2]\n[[faults]]\nat_s = 1000\nkind = 'start'\nnodes = [2]\n"
    )
    assert hubbub(capsys, "deploy", "air.toml", "--rehearse", "run")[0] == 0
    times_s, levels = zip(*changes("run", 0), strict=True)
    assert levels == (0, 1, 0) and 590 < times_s[1] < 665 and 700 < times_s[2] < 700 + 3 * 60
    assert [level for _, level in changes("run", 2)] == [0, 1, 0]
    assert hubbub(capsys, "export", "run", "--outputs", "outputs.csv")[0] == 0
    table = pd.read_csv("outputs.csv")
    assert table[(table.node == 2) & (table.time_s < 1000)].fan.isna().tolist()[-2:] == [False, True]


@pytest.mark.parametrize(
    ("text", "tables", "words"),
    [
        ("def on_estimates(x): pass", {}, "it has no function on_estimate"),
        ("def on_estimate(): pass", {}, "line 1: on_estimate has the wrong arguments"),
        ("async def on_estimate(x): pass", {}, "would never run"),
        ("x = (\ndef on_estimate(x): pass", {}, "fan.py, line 1"),
        (FAN.replace("fan = Pin", "fan = Pim"), {}, "line 3: loading it .* NameError"),
        (FAN.replace("fan.value", "Pin(4, Pin.OUT).value"), {}, "line 6: this pin has no name"),
        (FAN + "pins = [Pin(n, Pin.OUT) for n in (1, 2)]", {}, "line 7: this pin has no name"),
        (FAN + "heat = Signal(Pin(4, Pin.OUT), invert=True)", {}, "line 7: this pin has no name"),
        (FAN + "speed = PWM(Pin(4))", {"sleep": {}}, "PWM stops while a chip sleeps"),
        (FAN, {"sensor": {"pin": 26}}, "pin 26 is sensor.pin already"),
        (FAN, {"outputs": {"led": 4, "neopixel": 4}}, "pin 4 is outputs.led already"),
        (FAN, {"outputs": {"file": "fun.py"}}, "outputs.file: there is no file"),
        (FAN, {"outputs": {"file": "fan.py", "nodes": ["attic"]}}, "outputs.nodes"),
        (FAN, {"outputs": {"stale_s": 3}}, "it names no output"),
        (FAN, {"outputs": {"led": 2, "nodes": [1]}}, "lights are on all nodes"),
        (FAN, {"outputs": {"file": "fan.py", "span": [0, 1]}}, "there is no light"),
        (FAN, {"outputs": {"led": 2}, "sleep": {}}, "a sleeping node shows no light"),
    ],
)
def test_a_mistake_is_named_before_the_run(text, tables, words):
    Path("fan.py").write_text(text)
    with pytest.raises(InputError, match=words):
        check(plan_of(".", **{"duration_s": 5, "outputs": {"file": "fan.py"}} | tables), "sim")
