"""A user's own algorithm that ends its wake windows, and the keys that go with it."""

import re

import pytest

from commands import hubbub
from hubbub_host.base.errors import InputError
from running import Run, plan_of

LARGEST = """
from hubbub_node.user import Algorithm

class Largest(Algorithm):
    target = max
    period_ms = 40

    def on_wake(self):
        self.estimate, self.quiet = self.reading, 0

    def on_period(self):
        self.broadcast("largest", self.estimate)
        self.quiet += 1
        self.allow_sleep(self.quiet >= 6)

    def on_largest(self, sender, value):
        if value > self.estimate:
            self.estimate, self.quiet = value, 0
            self.allow_sleep(False)
"""


def tables(folder, source=LARGEST, **sleep):
    (folder / "largest.py").write_text(source)
    return {
        "duration_s": 18_000,
        "network": {"kind": "line"},
        "measurements": {"values": [3.0, 9.0, 4.0, 1.0]},
        "algorithm": {"name": "largest.py"},
        "sleep": sleep,
    }


@pytest.mark.parametrize(
    ("sleep", "least", "most"),
    [({}, 0.002, 0.004), ({"awake_s": 2}, 0.008, 0.01), ({"awake_s": 2, "close_early": True}, 0.002, 0.004)],
)
def test_it_closes_the_window_unless_its_length_was_given(tmp_path, sleep, least, most):
    run = Run(tmp_path, **tables(tmp_path, **sleep))
    assert run.summary["error"] == 0
    assert least < run.summary["awake_share"] < most


def test_allow_sleep_needs_on_wake(tmp_path):
    with pytest.raises(InputError, match="allow_sleep needs a method on_wake"):
        Run(tmp_path, **tables(tmp_path, LARGEST.replace("def on_wake", "def start").replace("self.reading", "0")))


def test_a_message_may_still_be_called_wake(tmp_path):
    source = "from hubbub_node.user import Algorithm\nclass Own(Algorithm):\n    def on_wake(self, sender): pass\n"
    settings = plan_of(tmp_path, **tables(tmp_path, source)).configs[0]["settings"]
    assert [message[0] for message in settings["messages"]] == ["wake"] and "wakes" not in settings


def test_closing_early_is_refused_for_an_algorithm_that_cannot_tell(tmp_path):
    with pytest.raises(InputError, match="cannot tell when it is done"):
        plan_of(tmp_path, algorithm={"name": "push-sum"}, sleep={"close_early": True})


def test_a_chip_gives_the_currents_that_are_not_given(tmp_path):
    battery = plan_of(tmp_path, sleep={}, battery={"chip": "ESP32-C3", "sleep_ma": 2}).scenario.keys.battery
    assert (battery.awake_ma, battery.send_ma, battery.sleep_ma) == (84, 335, 2)


@pytest.mark.parametrize("duration_s", [3600, 40_000])
def test_the_life_quoted_before_a_run_is_that_after_it(tmp_path, capsys, duration_s):
    (tmp_path / "largest.py").write_text(LARGEST)
    scenario = '[network]\nnodes = 6\n[algorithm]\nname = "largest.py"\n[sleep]\n[battery]\nchip = "ESP32-C3"\n'
    (tmp_path / "s.toml").write_text(f"duration_s = {duration_s}\n{scenario}")
    output = " ".join(hubbub(capsys, "run", tmp_path / "s.toml", "--no-report", "--out", tmp_path / "out")[1].split())
    before, after = (float(re.search(f"{words} ([\\d.]+) days", output)[1]) for words in ("last about", "after"))
    assert before == pytest.approx(after, rel=0.1)


def test_the_quoted_life_allows_for_long_first_windows_on_weak_links(tmp_path, capsys, shared_data):
    links = (shared_data / "intel-lab" / "connectivity.txt").as_posix()
    joined = [mote for mote in range(1, 55) if mote not in (5, 15)]
    (tmp_path / "motes.csv").write_text("node,value\n" + "".join(f"{mote},{mote / 10}\n" for mote in joined))
    scenario = f"duration_s = 10_800\n[network]\nlinks = '{links}'\n[sleep]\n"
    (tmp_path / "s.toml").write_text(f"{scenario}[measurements]\nfile = 'motes.csv'\n")
    output = " ".join(hubbub(capsys, "run", tmp_path / "s.toml", "--no-report", "--out", tmp_path / "out")[1].split())
    before, after = (float(re.search(f"{words} ([\\d.]+) days", output)[1]) for words in ("last about", "after"))
    assert before == pytest.approx(after, rel=0.1) and "searching" not in output


def test_the_quoted_life_says_that_it_does_not_hold_for_a_node_apart(tmp_path, capsys):
    (tmp_path / "links.csv").write_text("from,to,delivery\n1,2,1\n2,1,1\n2,3,0.01\n3,2,0.01\n")
    (tmp_path / "s.toml").write_text("duration_s = 600\n[network]\nlinks = 'links.csv'\n[sleep]\n")
    output = " ".join(hubbub(capsys, "run", tmp_path / "s.toml", "--no-report", "--out", tmp_path / "out")[1].split())
    assert "apart from the rest keep searching" in output
