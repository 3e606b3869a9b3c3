import re

from commands import hubbub
from hubbub_host.boards.console import close_serial, open_serial
from hubbub_host.virtual.boards import VirtualBoards
from virtual.helpers import prompt

# The algorithms use the copy that is linked into the desk's driver.
WRONG_KERNEL = """
import hubbub_node.maths.fixed as f, hubbub_board.desk as linked
right = f.mul
f.mul = linked.mul = lambda a, b: right(a, b) + 2
"""


def test_each_ailment_is_explained_under_its_own_board(capsys, desk):
    boards = desk(9)
    ailments = {
        2: ({"deaf": True}, "it hears nobody, and others hear it"),
        3: ({"stuck_channel": 11}, "stays on channel 11, but was set to 6"),
        4: ({"brownout": "radio"}, "browns out"),
        5: ({"heap_kb": 104}, r"FAILED +memory"),
        6: ({}, "Another program is using the port"),
        7: ({}, r"(?s)FAILED +kernels +mul.*differ from the emulator's"),
        8: ({"loss": 0.8}, "Try another --channel"),
    }
    for index, (conditions, _) in ailments.items():
        boards[index].set(**conditions)
    boards[5].press_reset()
    with prompt(boards[7]) as repl:
        repl.put("/boot.py", WRONG_KERNEL.encode())
    busy = open_serial(boards[6].port)
    try:
        with VirtualBoards(1) as blank:
            ports = [word for port in boards.ports + blank.ports for word in ("--port", port)]
            status, output, _ = hubbub(capsys, "doctor", "--channel", 6, *ports)
    finally:
        close_serial(busy)
    reports = re.split(r"\n(?=\S)", output)
    assert status == 1
    assert "FAILED" not in reports[0] + reports[1], output
    for index, (_, words) in ailments.items():
        assert re.search(words, reports[index]), output
    assert "Run `hubbub flash`" in reports[9]
    assert reports[10] == "Boards that passed: 2 of 10.\n"


def test_with_no_port_at_all_it_names_the_usual_causes(capsys, monkeypatch):
    monkeypatch.setattr("serial.tools.list_ports.comports", list)
    status, _, errors = hubbub(capsys, "doctor")
    assert status == 1
    assert all(word in errors for word in ("cable", "driver", "BOOT"))


def test_a_name_that_is_no_port_is_wrong_input(capsys, tmp_path):
    for port, words in ((tmp_path, "not a serial port"), (tmp_path / "absent", "no such port")):
        status, output, _ = hubbub(capsys, "doctor", "--port", port)
        assert status == 2 and words in output
