"""What users of serial ports have met."""

import dataclasses
import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from desk.stories import Logbook, Story, averaging, by_node
from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.fleets.desk import setup
from hubbub_host.fleets.desk.connection import Connection
from hubbub_host.fleets.desk.opening import open_boards
from hubbub_host.fleets.runner import run_plan
from hubbub_host.virtual.boards import VirtualBoards
from running import plan_of
from virtual.helpers import eventually

USERS_ALGORITHM = """
core = __import__("sys").modules["hubbub_board.desk"]  # On a board, the node's core is linked into the driver.
BaseAlgorithm, Layout = core.BaseAlgorithm, core.Layout
LINK, SATURATION = Layout("link", 5, "neighbour:H up:B"), Layout("saturation", 7, "count:i")

NOTE = Layout("note", 8, "", "byte:B")

class Mine(BaseAlgorithm):
    messages = (NOTE,)
    count = 0

    def on_note(self, sender, body):
        pass

{}

ALGORITHM = Mine
"""


@pytest.fixture
def users_algorithm(monkeypatch):
    """Has the boards run a class with these methods."""

    def use(methods):
        def plan_with_it(folder, **tables):
            plan = plan_of(folder, **tables)
            plan.setup = dataclasses.replace(plan.setup, module_source=USERS_ALGORITHM.format(methods))
            return plan

        monkeypatch.setattr("desk.stories.plan_of", plan_with_it)

    return use


def test_a_thousand_samples_arrive_once_and_in_order_over_a_bad_line(tmp_path, desk, users_algorithm, monkeypatch):
    users_algorithm("""
    def on_sample(self, sample):
        self.count = (self.count * 31 + sample[0] % 65521) % 65521
        self.node.counts[0] += 1
        self.node.counts[1] = self.count
        if self.node.counts[0] == 1001:
            self.node.port.set_timer(self.timer, 1)

    def on_period(self):
        self.node.port.log(SATURATION, (self.node.counts[0],))
    """)
    boards = desk(1, line_loss=0.15)
    samples = [[int.from_bytes(bytes([index % 256] * 3), "little") - (1 << 23)] for index in range(1000)]
    written, write = bytearray(), Connection.write
    monkeypatch.setattr(Connection, "write", lambda self, data: (written.extend(data), write(self, data)))

    def stall_until_all_have_come(story):
        boards[0].stall(100)
        return any(event["count"] >= 1001 for event in story.events("saturation"))

    def tell(story):
        yield story.reached(0.2)
        for sample in samples:
            story.runner.fleet.inject(0, sample)
        yield partial(stall_until_all_have_come, story)

    story = Story(tmp_path, boards.ports, tell, **averaging([5]))
    expected = 0
    for (value,) in story.plan.samples.tolist() + samples:
        expected = (expected * 31 + value) % 65521
    last = story.events("counts")[-1]
    assert (last["foreign"], last["forged"]) == (1001, expected)
    assert {byte for byte in written if not 32 <= byte < 127} == {10}
    assert {event["cause"] for event in story.events("log_gap")} == {"lost on the line"}


@pytest.mark.parametrize("line_loss", [0.0, 0.1])
def test_a_full_line_drops_records_and_counts_each_one(tmp_path, desk, users_algorithm, line_loss):
    users_algorithm("""
    def on_period(self):
        if self.count < 1500:
            for _ in range(100):
                self.count += 1
                self.node.port.log(LINK, (self.count, 0))
        else:
            self.node.port.log(SATURATION, (0,))
            self.count += 1
            self.node.counts[0] = self.count
    """)
    boards = desk(1)

    def tell(story):
        yield story.logged("link")
        boards[0].set(line_loss=line_loss)
        yield story.logged("saturation", count=3)
        boards[0].set(line_loss=0.0)
        yield story.reached(story.runner.time_s + 0.4)

    story = Story(tmp_path, boards.ports, tell, log={"every_ms": 1e6}, **averaging([5]))
    gaps = story.events("log_gap")
    kept, missing = len(story.events("link") + story.events("saturation")), sum(gap["records"] for gap in gaps)
    assert sum(gap["records"] for gap in gaps if gap["cause"] == "the line was full") > 200
    tallies_lost_at_most = 3 if line_loss else 0  # They are records too.
    assert 0 <= kept + missing - story.events("counts")[-1]["foreign"] <= tallies_lost_at_most


def test_a_node_serves_more_neighbours_than_espnow_has_peers(tmp_path, desk, users_algorithm, monkeypatch):
    users_algorithm("""
    def on_period(self):
        for _ in range(10):
            self.count += 1
            self.node.send(NOTE, 1 + self.count % 30)
    """)
    boards = desk(1)
    absent = [f"02:00:00:00:01:{index:02x}" for index in range(30)]
    make = setup.BoardSetup.__init__
    monkeypatch.setattr(setup.BoardSetup, "__init__", lambda self, plan, macs: make(self, plan, macs + absent))

    def tell(story):
        yield lambda: story.one("SELECT count(DISTINCT receiver) FROM frames") == 30
        yield story.reached(2)

    story = Story(tmp_path, boards.ports, tell, **averaging([5]))
    assert {frame.receiver.hex(":") for frame in boards.frames()} == set(absent)
    (radio,) = story.events("radio")
    assert radio["refused"] == 0 and radio["unsent"] > 0 and radio["unacknowledged"] > 30


def test_an_exception_in_a_users_algorithm_is_reported_with_its_line_node_and_time(tmp_path, desk, users_algorithm):
    users_algorithm("""
    def on_period(self):
        self.count += self.node.id
        return 1 // (10 - self.count)
    """)
    boards = desk(2)
    with pytest.raises(InputError, match=r"node 2 at \d+\.\d+ s: ZeroDivisionError.*\n  line 18, in on_period"):
        Story(tmp_path, boards.ports, lambda story: iter([lambda: False]), **averaging([1, 2]))
    (path,) = tmp_path.rglob("run.sqlite")
    with closing(sqlite3.connect(path)) as db:
        (crash,) = Logbook(db).events("crash")
    assert crash["node"] == 1 and crash["time_s"] > 0.3


@pytest.mark.parametrize(
    ("methods", "words"),
    [
        ("    def on_sample(self, sample):\n        raise KeyError(7)", "at 0.000 s(.|\n)*KeyError: 7"),
        ("    def estimate(self):\n        return 1.5", "TypeError"),
    ],
)
def test_a_users_fault_at_the_start_or_in_a_result_also_ends_the_run(tmp_path, desk, users_algorithm, methods, words):
    users_algorithm(methods)
    with pytest.raises(InputError, match=words):
        Story(tmp_path, desk(1).ports, lambda story: iter([lambda: False]), **averaging([1]))


def test_boards_rejoin_after_ctrl_c_a_panic_and_a_new_port_while_ticks_wrap(tmp_path, desk, monkeypatch):
    monkeypatch.setattr(setup.secrets, "token_hex", lambda _: "5ec2e7c0ffee5ec2e7c0ffee5ec2e7aa")
    boards = by_node(desk(4))
    for index, board in enumerate(boards):
        board.set(ticks_start_ms=(1 << 30) - 1500 - 500 * index, drift_ppm=50 * index)
        board.press_reset()

    def tell(story):
        yield story.agreed(4)
        with pytest.raises(InputError, match="outside what this run's nodes can hold"):
            story.runner.set_reading(0, 1e300)
        boards[0].add_output(b"E (4321) ESPNOW: Peer channel is not equal to the home channel\r\n")
        boards[1].add_input(b"\x03")
        boards[2].panic()
        boards[3].unplug()
        yield story.logged("start", count=2)
        yield story.agreed(2, range(3))
        boards[3].replug()
        yield story.logged("start", count=3)
        yield story.agreed(4)

    story = Story(tmp_path, [board.port for board in boards], tell, **averaging([1, 2, 3, 10]))
    assert (story.summary["target"], story.summary["error"]) == (4, pytest.approx(0, abs=1e-3))
    assert sorted(event["nodes"] for event in story.events("stop")) == [[1], [2], [3]]
    assert [event["node"] for event in story.events("interrupted")] == [1]
    assert story.events("replugged", 3)[0]["port"] == boards[3].port
    assert "Guru Meditation" in story.console(2) and "Peer channel is not equal" in story.console(0)
    assert {event["node"] for event in story.events("log_gap") if event["cause"] == "reset"} == {1, 2, 3}
    assert not story.events("crash")
    times_s = np.array(story.rows("SELECT time_s FROM frames WHERE sender = 0 ORDER BY rowid"))[:, 0]
    assert 0 <= np.diff(times_s).min() <= np.diff(times_s).max() < 2 and times_s[-1] > 3
    assert b"5ec2e7" not in (story.folder / "run.sqlite").read_bytes()


def test_a_board_on_a_battery_stays_in_the_target_while_it_is_unplugged(tmp_path, desk):
    boards = by_node(desk(3))

    def tell(story):
        yield story.agreed(3)
        boards[1].unplug(battery=True)
        boards[2].unplug(battery=True)
        yield story.logged("unplugged", count=2)
        story.runner.set_reading(1, 5.0)
        yield story.reached(story.runner.time_s + 2.6)
        boards[1].replug()
        yield story.agreed(4, [0, 1])

    story = Story(tmp_path, [board.port for board in boards], tell, **averaging([1, 2, 6]))
    assert story.summary["target"] == 4
    assert not story.events("stop") + story.events("reset")
    assert story.events("log_gap", 1)[0]["records"] > 0
    assert not story.events("log_gap", 0)


def test_nodes_keep_their_boards_when_the_ports_are_shuffled(tmp_path, desk):
    boards = desk(3, reboot_on_open=True)

    def deal(**tables):
        story = Story(
            tmp_path, boards.ports, lambda story: iter([story.reached(0.2)]), **averaging([1, 2, 6]), **tables
        )
        assert not story.events("reset") + story.events("log_gap")
        return [board["mac"] for board in json.loads(story.one("SELECT value FROM meta WHERE key = 'boards'"))]

    macs, ports = deal(), boards.ports
    assert macs == sorted(board.mac for board in boards)
    for board in boards:
        board.unplug()
    for board, port in zip(boards, ports[1:] + ports[:1], strict=True):
        board.replug(port)
    assert deal(boards={"macs": {"1": macs[2].upper()}}) == [macs[2], macs[0], macs[1]]


def test_blank_boards_and_too_few_boards_are_explained(tmp_path, desk):
    plan = plan_of(tmp_path, **averaging([1, 2]))
    with VirtualBoards(1) as blank, pytest.raises(HubbubError, match="Run `hubbub flash`"):
        run_plan(plan, tmp_path / "run", partial(open_boards, ports=blank.ports))
    desk(1)
    with pytest.raises(InputError, match="it has 2 nodes, but the number of boards that answer is 1"):
        run_plan(plan, tmp_path / "run", open_boards)


def test_ctrl_c_ends_a_run_on_virtual_boards_with_a_complete_log(tmp_path, micropythons):
    scenario = 'duration_s = 600\nnetwork = {kind = "line", nodes = 2}\nmeasurements = {values = [1.0, 3.0]}\n'
    (tmp_path / "lab.toml").write_text(scenario + "algorithm = {period_ms = 50}\nlog = {every_ms = 100}")
    command = [sys.executable, "-c", "from hubbub_host.cli.main import main; main()", "run", "lab.toml"]
    command += ["--on", "virtual", "--out", "out", "--no-report"]

    def rows(query):
        with closing(sqlite3.connect(tmp_path / "out" / "run.sqlite", timeout=30)) as db:
            return db.execute(query).fetchall()

    def has_estimates():
        return rows("SELECT * FROM sqlite_master") and rows("SELECT * FROM estimates WHERE abs(estimate - 2) < 1e-3")

    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        try:
            while not (tmp_path / "out" / "run.sqlite").exists():
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.2)
            eventually(has_estimates)
        finally:
            process.send_signal(signal.SIGINT)
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert (summary["finished"], summary["log_gaps"], summary["target"]) == (False, 0, 2)
    assert rows("SELECT count(*) FROM events WHERE kind = 'counts'") == [(2,)]
