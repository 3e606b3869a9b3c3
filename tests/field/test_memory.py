"""The budget of a board's heap, and what is refused for want of it."""

import re
import time
import tomllib
from pathlib import Path
from threading import Event

import pytest

from commands import hubbub
from field_heap import FREE_KB, HELD_KB_MAX, Board, room
from heap_estimates import EXAMPLES, board_for
from hubbub_host.base.limits import ROOM_KB
from hubbub_host.boards.discovery import Port
from hubbub_host.boards.wifi_memory import measure_memory
from hubbub_host.field.merge.boots import read_boots
from hubbub_host.fleets.desk.connecting import _connect
from hubbub_host.fleets.doctor import HEAP_NEEDED_KB
from hubbub_host.fleets.memory import HeapEstimate
from hubbub_host.planning.algorithms import known_algorithms
from hubbub_host.runlog.log import open_log
from hubbub_host.virtual.boards import VirtualBoards
from hubbub_host.virtual.conditions import STAND_INS_KB
from hubbub_node.field.log_records import SAMPLE
from node_cost import compile_firmware
from virtual.helpers import prompt

SPAN_S = 28
GREENHOUSES_OWN = ("measurements", "algorithm", "sensor")
FIT = '[network]\nkind = "line"\nnodes = 2\n[measurements]\nrows = 60\nweights = {}\n[algorithm]\nname = "token-lms"\n'
OWN = "from hubbub_node.user import Algorithm\n{}\nclass Own(Algorithm):\n    def on_period(self):\n        {}\n"


@pytest.fixture(scope="module")
def firmware(tmp_path_factory, mp32):
    return compile_firmware(tmp_path_factory.mktemp("firmware"))


@pytest.mark.parametrize("name", known_algorithms())
def test_a_sleeping_node_of_20_keeps_the_budget_through_a_gateways_visit_and_a_reset(tmp_path, mp32, firmware, name):
    board = Board(room({"name": name}, tmp_path), tmp_path, mp32, firmware)
    first, second = board.boot(SPAN_S, FREE_KB, weighings=20), board.boot(12, FREE_KB, probes=5, weighings=20)
    assert first["senders"] == 20 and first["wakes"] > 3 and min(first["sent"], second["sent"]) > 20
    assert max(first["held"], second["held"]) <= 1024 * HELD_KB_MAX
    assert HeapEstimate(board.package.plan).held_kb(True) == pytest.approx(first["held"] / 1024, abs=2.5)
    assert HeapEstimate(board.package.plan).needed_kb(True) <= HEAP_NEEDED_KB <= FREE_KB


# Stands in for the SHT31's bus, with readings that change and the checksums of its data sheet.
BUS = """
Pin = int
class I2C:
    turn = 0
    def __init__(self, *given, **pins): pass
    def writeto(self, address, data): self.turn += 1
    def readfrom(self, address, count): return [b"\\xbe\\xef\\x92", b"\\0\\0\\x81"][self.turn % 2] * 2
"""


def test_the_greenhouse_keeps_the_budget_with_its_six_statistics(tmp_path, mp32, firmware):
    example = tomllib.loads((EXAMPLES / "field" / "greenhouse.toml").read_text())
    assert (len(example["measurements"]["value"]), example["algorithm"]["statistics"]) == (2, ["mean", "min", "max"])
    driver = (EXAMPLES / "field" / "sht31.py").read_text()
    (tmp_path / "sht31.py").write_text(driver.replace("from machine import I2C, Pin", BUS))
    example["sensor"]["ranges"]["celsius"] = [-45, 130]
    tables = example | room({"name": "average"}, tmp_path) | {key: example[key] for key in GREENHOUSES_OWN}
    board = Board(tables, tmp_path, mp32, firmware)
    first, second = board.boot(SPAN_S, FREE_KB, weighings=20), board.boot(12, FREE_KB, probes=5, weighings=20)
    assert first["senders"] == 20 and first["wakes"] > 3 and min(first["sent"], second["sent"]) > 20
    assert max(first["held"], second["held"]) <= 1024 * HELD_KB_MAX
    boots = read_boots(tmp_path / "flash" / "hubbub_field" / "log", 0, 0)
    assert {len(body) for boot in boots for _, kind, body in boot.records if kind == SAMPLE} == {8}
    assert HeapEstimate(board.plan).held_kb(True) == pytest.approx(first["held"] / 1024, abs=2.5)


@pytest.mark.parametrize(
    ("setting", "is_deployed"),
    [
        (({"name": "token-lms"}, 50, 4, False), False),
        (({"name": "token-lms"}, 20, 4, True), True),
        (({"name": "push-sum"}, 0, 900, False), True),
        (({"name": str(EXAMPLES / "float-lms" / "float_lms.py")}, 10, 6, False), True),
    ],
    ids=["many weights on a desk", "a sensor of many columns", "many nodes", "an own algorithm"],
)
def test_a_large_node_runs_in_the_room_that_was_estimated(tmp_path, firmware, setting, is_deployed):
    board = board_for(setting, is_deployed, tmp_path, firmware)
    result = board.boot(12, HeapEstimate(board.package.plan).needed_kb(is_deployed), weighings=10)
    assert HeapEstimate(board.package.plan).held_kb(is_deployed) == pytest.approx(result["held"] / 1024, abs=4)


def test_50_weights_in_8_tokens_are_not_deployed_unless_the_boards_are_larger_but_are_rehearsed(capsys):
    Path("fit.toml").write_text(f"duration_s = 2\n{FIT.format([1.0] * 50)}tokens = 8\n")
    status, _, errors = hubbub(capsys, "deploy", "fit.toml")
    needed = re.search(
        r"would need about (\d+) KB of memory, but a board has 106\. Use fewer weights", one_line(errors)
    )
    assert status == 2 and needed and not list(Path("deployments").glob("*/key"))
    status, output, _ = hubbub(capsys, "deploy", "fit.toml", "--rehearse", "run")
    assert status == 0 and "would not fit on boards" in one_line(output)
    Path("fit.toml").write_text(
        f"duration_s = 2\n{FIT.format([1.0] * 50)}tokens = 8\n[boards]\nheap_kb = {needed[1]}\n"
    )
    assert "memory" not in hubbub(capsys, "deploy", "fit.toml")[2]


@pytest.mark.parametrize(
    ("in_file", "each_period"),
    [("TABLE = [0.5 * step for step in range(5000)]", "pass"), ("", "self.history = bytearray(80_000)")],
)
def test_a_large_own_algorithm_runs_in_the_emulator_only(capsys, in_file, each_period):
    Path("own.py").write_text(OWN.format(in_file, each_period))
    Path("own.toml").write_text('duration_s = 2\n[measurements]\nvalues = [1, 2]\n[algorithm]\nname = "own.py"\n')
    status, _, errors = hubbub(capsys, "run", "own.toml", "--on", "boards")
    assert status == 2 and "KB of memory" in one_line(errors) and "Shorten your algorithm" in one_line(errors)
    assert "would not fit on boards" in one_line(hubbub(capsys, "run", "own.toml", "--no-report")[1])


def one_line(text):
    return " ".join(text.split())


@pytest.mark.parametrize("chip", ["ESP32", "ESP32-S2", "ESP32-C3"])
def test_a_virtual_board_has_its_chips_room_in_one_piece(mp32, chip):
    with VirtualBoards(1, interpreter=mp32, chip=chip.replace("-", "").lower()) as boards, prompt(boards[0]) as repl:
        assert repl.evaluate("gc.mem_free()", "import gc\ngc.collect()") / 1024 == pytest.approx(ROOM_KB[chip], abs=2)
        assert repl.evaluate(f"len(bytearray({1000 * (ROOM_KB[chip] - 8)}))")
        assert measure_memory(repl, ROOM_KB[chip] - 2).is_enough
        assert not measure_memory(repl, ROOM_KB[chip] + 4).is_enough


def test_doctor_and_deploy_refuse_a_board_that_leaves_wifi_too_little(capsys, box):
    box(1, wifi_kb=6)
    Path("mean.toml").write_text("[measurements]\nvalues = [1, 2]\n")
    status, output, errors = hubbub(capsys, "deploy", "mean.toml")
    assert status == 1 and "Wi-Fi has 6 KB left" in one_line(output + errors)
    status, output, _ = hubbub(capsys, "doctor")
    assert status == 1 and re.search(r"FAILED +memory .* Wi-Fi has 6 KB left", one_line(output))


def test_boards_with_94_kb_are_deployed_collected_and_reset(capsys, box):
    boards = box(2, heap_kb=FREE_KB + STAND_INS_KB)
    Path("fit.toml").write_text(
        FIT.format([1.0, 2.0, 3.0]).replace("token-lms", "token-rls") + "[sleep]\nevery_s = 1\nawake_s = 0.5\n"
    )
    for command in (["deploy", "fit.toml"], ["collect"]):
        status, output, errors = hubbub(capsys, *command)
        assert status == 0, output + errors
        boards[0].press_reset()
        time.sleep(3)
    status, output, errors = hubbub(capsys, "collect", "--out", "run")
    assert status == 0 and "crash" not in output, output + errors
    with open_log(Path("run")) as log:
        assert not log.events.of("crash") and len(log.events.of("boot")) >= 6


def test_a_board_that_gave_its_algorithms_to_the_log_gets_them_back_on_a_desk(capsys, box):
    (board,) = box(1)
    Path("one.toml").write_text("[measurements]\nvalues = [1, 2]\n[field]\nlog_kb = 1500\n")
    for command in (["deploy", "one.toml"], ["collect", "--erase"]):
        status, output, errors = hubbub(capsys, *command)
        assert status == 0, output + errors
    _connect(Port(board.port).confirmed(), Event()).connection.close()
    with prompt(board) as repl:
        assert "averaging" in repl.evaluate("os.listdir('/hubbub_node/algorithms')", "import os")
