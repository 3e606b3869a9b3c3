"""The lab of examples/lab, as a student goes through its handout."""

import json
import shutil
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from brokers import eventually
from docs.pages import ROOT
from hubbub_host.boards import discovery
from hubbub_host.fleets.desk.opening import flashed_image
from hubbub_host.virtual.boards import VirtualBoards
from live.conftest import Served

LAB = ROOT / "examples" / "lab"
STARTER, SOLUTION = ((LAB / name).read_text() for name in ("agree.py", "solution.py"))
PART_1 = STARTER + "        self.estimate += (value - self.estimate) / 2\n"
PART_2 = """from hubbub_node.user import Algorithm
class Agree(Algorithm):
    period_ms = 200
    def start(self):
        self.known = {}
    def on_reading(self, value):
        self.on_entry(self.id, self.id, value)
    def on_period(self):
        for owner, value in self.known.items():
            self.broadcast("entry", owner, value)
    def on_entry(self, sender, owner: int, value: float):
        self.known[owner] = value
        self.estimate = sum(self.known.values()) / len(self.known)
"""
PART_3 = SOLUTION.replace("Parameter(25,", "Parameter(10_000,")


@pytest.fixture
def lab(tmp_path):
    return shutil.copytree(LAB, tmp_path / "lab", ignore=shutil.ignore_patterns("__pycache__", "runs"))


@pytest.mark.parametrize(
    ("text", "passed", "hint"),
    [
        (STARTER, 0, "Let each node use what it hears"),
        (PART_1, 1, "count exactly once"),
        (PART_2, 2, "the newer of two copies"),
        (PART_3, 3, "Node 3 stopped"),
        (SOLUTION, 4, ""),
    ],
    ids=["starter", "part 1", "part 2", "part 3", "solution"],
)
def test_each_part_passes_one_more_test_and_is_told_of_the_next(lab, capsys, text, passed, hint):
    (lab / "agree.py").write_text(text)
    status = pytest.main(["-x", "-v", "-p", "no:timeout", "--import-mode=importlib", f"--basetemp={lab}/tmp", str(lab)])
    output = capsys.readouterr().out
    assert (status, output.count("PASSED")) == (int(passed < 4), passed) and hint in output, output


def test_on_boards_the_page_and_the_lights_follow_each_save_and_a_knob(lab, micropythons, monkeypatch):
    with VirtualBoards(4, flash_image=flashed_image()) as boards:
        monkeypatch.setenv(discovery.PORTS_VARIABLE, boards.port_pattern)
        for board, volts in zip(boards, (0.5, 1, 1.5, 3), strict=True):
            board.set(adc_uv={34: round(1e6 * volts)})
        served = Served("run", lab / "boards.toml", "--live", "--on", "boards", "--out", lab / "run", "--no-report")
        address = urlsplit(served.address)

        def view():
            connection = HTTPConnection(address.netloc)
            connection.request("POST", f"{address.path}call", '{"do": "view"}', {"Origin": f"http://{address.netloc}"})
            return json.load(connection.getresponse())

        def shows(target, is_right):
            now = view()
            if None in now.get("misfit", [None]) or now["target"] != [pytest.approx(target, abs=1e-4)]:
                return False
            return (max(now["misfit"]) < 1e-3) == is_right

        def lights():
            return {board.status()["pins"].get("2") for board in boards}

        try:
            eventually(lambda: shows(1.5, False))
            for level in (1, 0, 1):
                eventually(lambda level=level: level in lights())
            (lab / "agree.py").write_text(SOLUTION.replace("age + 1, value\n", "age + 1, valeu\n"))
            eventually(lambda: "NameError" in str(view().get("error")) and "agree.py, line 23" in view()["error"])
            (lab / "agree.py").write_text(SOLUTION)
            eventually(lambda: shows(1.5, True) and lights() == {1})
            boards[0].set(adc_uv={34: 2_500_000})
            eventually(lambda: shows(2, True) and lights() == {1})
            served.interrupt()
            assert "Converged to 2" in served.finish()[1]
        finally:
            served.close()
        assert lights() == {0} and len(list((lab / "run" / "earlier").iterdir())) == 2
