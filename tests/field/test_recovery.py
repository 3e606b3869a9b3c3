"""Deployed virtual boards that crash, or whose host dies."""

import random
from pathlib import Path
from types import SimpleNamespace

import pytest

from commands import hubbub
from field.test_boards import eventually, let_run, succeeds, table
from field_campaign import Campaign, holds_key, is_halted
from hubbub_host.boards.console import SerialConsole
from hubbub_host.boards.discovery import Port
from hubbub_host.boards.identity import probe
from hubbub_host.field import stopped_board
from hubbub_host.field.merge.boots import MemoryStore
from hubbub_host.field.roster import find_deployment
from hubbub_host.runlog.log import open_log
from hubbub_node.core.records import ESTIMATE
from hubbub_node.field.flash_log import FlashLog, blocks_in, records_in
from hubbub_node.field.log_records import CORE, FAILED, SAMPLE

SENSED = "[network]\nnodes = {nodes}\n[sensor]\nevery_ms = 250\n{source}\n[field]\nflush_s = 1\n"
FRAGILE = """
from hubbub_node.user import Algorithm

def check_the_reading_in_a_function_with_a_long_name(value, depth):
    if depth:
        check_the_reading_in_a_function_with_a_long_name(value, depth - 1)
    elif 1.25 < value < 1.26:
        raise ValueError("too warm")

class Fragile(Algorithm):
    def on_reading(self, value):
        check_the_reading_in_a_function_with_a_long_name(value, 3)

    def estimate(self):
        return self.reading
"""
HANGS = """
import machine, time

def read():
    while machine.ADC(34).read_uv():
        machine.Pin(5).on()
        time.sleep_ms(10)
    return 7
"""


def events(kind):
    with open_log(Path("run")) as log:
        return [detail for *_, detail in log.events.of(kind)]


def boots(board):
    return board.status()["boots"]


def skip_the_pause(board):
    """Its clock runs twenty times as fast until it resets."""
    before = boots(board)
    board.set(drift_ppm=19_000_000)
    eventually(lambda: boots(board) > before)
    board.set(drift_ppm=0)


def test_a_node_whose_algorithm_crashes_shows_why_relays_samples_on_and_tries_again(box, capsys):
    gateway, crashing, behind = boards = box(3)
    Path("fragile.py").write_text(FRAGILE)
    Path("two.toml").write_text(SENSED.format(nodes=2, source="pin = 34") + '[algorithm]\nname = "fragile.py"\n')
    crashing.set(adc_uv={34: 1_255_000})
    behind.set(hears=[crashing.mac])
    gateway.set(hears=[crashing.mac])
    status, _, errors = hubbub(capsys, "deploy", "two.toml", "--port", crashing.port, "--port", behind.port)
    assert (status, "does not start" in errors) == (1, True)
    for part in ("Traceback (most recent call last):", "in serve", "line 12", "line 8", "ValueError: too warm"):
        assert part in errors

    eventually(lambda: boots(crashing) == 4)
    said = " ".join(succeeds(capsys, "gateway", "--port", gateway.port).split())
    assert "All 2 nodes answered" in said
    assert "crashed 3 times (ValueError: too warm), algorithm off for now" in said
    crashing.set(adc_uv={34: 1_000_000})
    skip_the_pause(crashing)
    let_run([crashing, behind], 2.5)
    assert boots(crashing) == 5

    assert "ValueError: too warm" in succeeds(capsys, "collect", "--whole", "--no-report", "--out", "run")
    assert events("backed_off") == [{"off": ["algorithm"], "for_s": 30}]
    assert len(events("crash")) == 3
    assert all(crash["traceback"].startswith("Traceback") for crash in events("crash"))
    assert (table("run", "samples").value > 1.2).sum() > 3
    assert table("run", "estimates").query("node == 0").estimate.iloc[-1] == pytest.approx(1, abs=1e-3)
    assert not any(map(is_halted, boards))


def test_a_sensor_that_hangs_is_left_alone_and_a_radio_that_browns_out_stays_off(box, capsys):
    hanging, weak = boards = box(2)
    Path("hangs.py").write_text(HANGS)
    Path("two.toml").write_text(SENSED.format(nodes=2, source='file = "hangs.py"\nranges = { t = [0, 9] }'))
    succeeds(capsys, "deploy", "two.toml")
    let_run(boards, 2.5)
    hanging.set(adc_uv={34: 1})
    eventually(lambda: "5" in hanging.status()["pins"])
    hanging.expire_watchdog()
    weak.set(brownout="radio")
    weak.press_reset()
    eventually(lambda: boots(weak) == 8)
    let_run([hanging], 3)
    assert [boots(board) for board in boards] == [2, 8]
    assert not any(weak.status()["interfaces"])

    eventually(lambda: weak.status()["asleep"])
    said = succeeds(capsys, "collect", "--erase", "--whole", "--no-report", "--out", "run")
    assert "The watchdog ended a hang while it read its sensor" in said
    assert "The supply browned out" in said
    assert {("algorithm", "radio"), ("sensor",)} <= {tuple(event["off"]) for event in events("backed_off")}
    assert table("run", "estimates").query("node == 0").estimate.iloc[-1] == pytest.approx(7)


def test_a_board_with_a_long_log_and_a_silent_sensor_starts_without_its_old_sample(box, capsys):
    (board,) = box(1)
    Path("one.toml").write_text(SENSED.format(nodes=1, source="pin = 34"))
    board.set(adc_uv={34: 2_000_000})
    succeeds(capsys, "deploy", "one.toml")
    board.set(adc_uv={34: None})
    with stopped_board.open_stopped(Port(board.port)) as stopped:
        store = MemoryStore(stopped.read_log(0, stopped.log_bytes))
        flash_log = FlashLog(store, SimpleNamespace(now_ms=lambda: 0), 10**6)
        flash_log.boot = 1
        for _ in range(20_000):
            flash_log.add_bytes(CORE, FAILED, b"")
        flash_log.flush()
        stopped.repl.put(stopped_board.LOG, bytes(store.data))
    let_run([board], 4)
    assert boots(board) == 1
    with stopped_board.open_stopped(Port(board.port)) as stopped:
        later = MemoryStore(stopped.read_log(store.size(), stopped.log_bytes - store.size()))
    records = [(kind, body) for block in blocks_in(later) for kind, _, body in records_in(block)]
    assert {body for kind, body in records if kind == SAMPLE} == {b""}
    assert ESTIMATE.kind not in {kind for kind, _ in records}


class Killed(BaseException):
    pass


def test_a_host_may_die_at_any_command_and_repeating_it_finishes_the_job(box, capsys, monkeypatch):
    """Each try gets a few commands further than the last."""
    (board,), rng = box(1), random.Random(3)
    Path("one.toml").write_text(SENSED.format(nodes=1, source="pin = 34"))
    send, write, commands_left = stopped_board.RawRepl._send, SerialConsole.write, 0

    def count_down(self, code):
        nonlocal commands_left
        commands_left -= 1
        send(self, code)

    def write_or_die(self, data):
        if commands_left < 0:
            raise Killed
        write(self, data)

    def until_done(*arguments, stride):
        nonlocal commands_left
        for allowed in range(1, 200, stride):
            commands_left = allowed + rng.randrange(stride)
            try:
                return succeeds(capsys, *arguments)
            except Killed:
                commands_left = 0
                assert is_halted(board)
                board.expire_watchdog()
                with SerialConsole(Port(board.port)) as console:
                    eventually(lambda: probe(console))

    monkeypatch.setattr(stopped_board.RawRepl, "_send", count_down)
    monkeypatch.setattr(SerialConsole, "write", write_or_die)
    assert "All 1 nodes have a board" in until_done("deploy", "one.toml", stride=5)
    key = find_deployment().secrets["key"]
    assert holds_key(board, key)
    let_run([board], 2.5)
    until_done("collect", "--erase", "--whole", "--no-report", "--out", "run", stride=16)
    assert find_deployment().is_over
    assert len(table("run", "samples")) > 3
    assert not holds_key(board, key)
    assert not is_halted(board)


def test_the_campaign_of_faults(box, tmp_path):
    campaign = Campaign(1, box(2), tmp_path, hurries=True)
    campaign.run(["silent sensor", "reset", "killed collect", "power cut", "panic", "silent sensor"])
    assert campaign.kept > 20


def test_firmware_that_does_not_start_on_the_desk_shows_its_whole_traceback(box, capsys):
    (board,) = box(1)
    with stopped_board.open_stopped(Port(board.port)) as stopped:
        stopped.repl.clear()
        stopped.repl.put("/hubbub_board/desk.py", b"def fail():\n    raise OSError('worn out')\nfail()\n")
    Path("one.toml").write_text("duration_s = 1\n[measurements]\nvalues = [1.0]\n")
    status, _, errors = hubbub(capsys, "run", "one.toml", "--on", "boards")
    assert status == 1
    for part in ("Traceback (most recent call last):", '"main.py"', "line 3", "line 2, in fail", "OSError: worn out"):
        assert part in errors


def test_the_samples_of_a_node_that_never_started_are_collected_even_with_its_config_damaged(box, capsys):
    (board,) = box(1, adc_uv={34: 1_255_000})
    Path("fragile.py").write_text(FRAGILE)
    Path("one.toml").write_text(SENSED.format(nodes=1, source="pin = 34") + '[algorithm]\nname = "fragile.py"\n')
    assert hubbub(capsys, "deploy", "one.toml")[0] == 1
    eventually(lambda: boots(board) == 4)
    let_run([board], 2)
    with stopped_board.open_stopped(Port(board.port)) as stopped:
        stopped.repl.clear()
        stopped.repl.put(stopped_board.CONFIG, b"{")
    eventually(lambda: boots(board) == 13)  # After nine more crashes it waits.
    assert "still holds a log" in hubbub(capsys, "deploy", "one.toml", "--new")[2]
    assert "has crashed" in succeeds(capsys, "collect", "--erase", "--out", "run")
    assert len(table("run", "samples")) > 4
    assert events("crash")
