"""A user's mistakes get one message, with the user's line and none of ours."""

import re

import pytest

from commands import hubbub as command
from hubbub import InputError, Scenario, open_run

SURE = {"kind": "line", "delivery": 1.0}
PEAK = "def on_peak(self, sender, value: float, count: int): pass\ndef on_period(self): "
VECTOR = "def on_peak(self, sender, w: list): pass\ndef on_period(self): "


def refusal(name, measurements=(1, 2), **keys):
    with pytest.raises(InputError) as caught:
        Scenario(SURE, measurements, {"name": name, **keys}, duration_s=10).run()
    assert "hubbub_host" not in str(caught.value) and "user_bridge" not in str(caught.value)
    return str(caught.value)


def test_an_exception_names_the_line_the_node_and_the_time_and_keeps_the_log(own, tmp_path, capsys):
    own("""
        def start(self):
            self.estimate = 1
            self.after(2.5, self.later)
        def later(self):
            self.share(self.id - 1)
        def share(self, count):
            return 1 // count
    """)
    (tmp_path / "readings.csv").write_text("node,value\nBrest,1\nNice,2\n")
    (tmp_path / "s.toml").write_text('measurements.file = "readings.csv"\nalgorithm.name = "mine.py"')
    status, _, errors = command(capsys, "run", "s.toml", "--out", "run")
    assert status == 2
    assert re.fullmatch(
        r"hubbub: mine.py, line 9: on node Nice at 2.50\d s: ZeroDivisionError: .*\n"
        r"  line 7, in later: self.share\(self.id - 1\)\n  line 9, in share: return 1 // count\nMend that line.\n",
        errors,
    )
    kept = open_run("run")
    assert kept.at(2).tolist() == [1, 1] and not kept.summary["finished"]
    assert [event.node for event in kept.events("exception")] == ["Nice"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("def start(self): 1 / 0", "line 3: on node 1 at 0.00. s: ZeroDivisionError"),
        ("def on_reading(self, value): value.x", "line 3: on node 1 at 0.000 s: AttributeError"),
        ("def estimate(self): return {}[1]", "line 3: on node 1 at 1.000 s: KeyError: 1"),
        ("def on_period(self): self.on_period()", "line 3: .* RecursionError[^\n]*\n[^\n]*\nMend"),
        ("def on_period(self): raise SystemExit(3)", "line 3: .* SystemExit: 3"),
        ("estimate = 'high'", "mine.py: on node 1 at 1.000 s: the estimate must be a number, but is 'high'"),
        ("estimate = [1, 2]", "the estimate must be a number"),
        (PEAK + "self.broadcast('peek', 1, 2)", "line 4: .* no message 'peek'"),
        (PEAK + "self.broadcast(1.5)", "line 4: .* name must come before"),
        (PEAK + "self.broadcast('peak', 1)", r"line 4: .* carries \(value, count\), but was given 1"),
        (PEAK + "self.broadcast('peak', None, 1)", "value must be a number, but is None"),
        (PEAK + "self.broadcast('peak', 1, 2**31)", "count must be a whole number of 32 bits"),
        (PEAK + "self.broadcast('peak', 1, 1.5)", "count must be a whole number"),
        (PEAK + "self.send(2, 'peak', 1, 1)", "2 is not the id of another node"),
        (PEAK + "self.send(self.id, 'peak', 1, 1)", "is not the id of another node"),
        (VECTOR + "self.broadcast('peak', [0] * 58)", "w has 58 numbers, but a frame has room for 57"),
        (VECTOR + "self.broadcast('peak', 3)", "w must be a list of numbers, but is 3"),
        ("def start(self): self.log('x', text='x' * 300)", "line 3: .* may take 200"),
        ("def start(self): self.log('x', table={1: 2})", "line 3: .* an event can hold"),
        ("def start(self): self.after(1, self.on_period())", "after takes a method"),
        ("def start(self): self.after(-1, self.start)", "a delay must be from 0"),
        ("def start(self): [self.after(1, self.start) for _ in range(9)]", "8 calls of after"),
        ("def start(self): self.choice([])", "nothing to choose from"),
        ("def start(self): self.next_row()", "measurements that have regressors"),
        ("estimate = 1\ndef target(self, readings): return readings[5]", "line 4: in its target: IndexError"),
        ("estimate = 1\ndef target(self, readings): pass", "must be a number, but is None"),
        ("import statistics\ntarget = statistics.covariance", "mine.py: target has the wrong arguments"),
        ("import statistics\non_period = statistics.covariance", "mine.py: on_period has the wrong arguments"),
        ("def target(self): return 1", "line 3: target has the wrong arguments"),
        ("target = 'max'", "no function of the readings"),
        ("def start(self) pass", "line 3: this is not valid Python"),
        ("x = y", "line 3: while it was loaded: NameError"),
        ("from hubbub import Algorithm", "(?s)line 3: .* are in hubbub_node.user"),
        ("import random", "line 3: it imports random.*\nUse self.random"),
        ("from time import sleep", "line 3: it imports time.*\nUse self.time_s"),
        ("def __init__(self): pass", r"line 3: .*\nSet the node up in start\(self\)"),
        ("def on_perod(self): pass", 'line 3: .*\nDid you mean "on_period"'),
        ("def on_peak(self, src, value): pass", r"write def on_peak\(self, sender, ...\)"),
        ("def on_reading(self): pass", r"line 3: .*\nWrite def on_reading\(self, value\)"),
        ("async def on_period(self): pass", "line 3: on_period would never run"),
        ("def on_token(self, cargo): pass", "Derive the class from TokenAlgorithm"),
        ("def send(self): pass", "send is one of hubbub's own names"),
        ("def on_x(self, sender, text: str): pass", "line 3: a message cannot carry text: str"),
        ("def on_x(self, sender, w: list, n: int): pass", "cannot carry n: int"),
        ("def on_x(self, sender, *values): pass", r"cannot carry \*values"),
        ("".join(f"def on_m{n}(self, sender): pass\n" for n in range(23)), "can have 22 messages"),
        ("def on_row(self, u, d): pass", "fits weights, but the measurements have no regressors"),
        ("x = Parameter(0.0, above=0)", "the default of x, 0.0, is outside"),
        ("x = Parameter({})", "the parameter x cannot be declared so"),
        ("x = Parameter(1.0, above='a')", "default of x|cannot be declared so"),
        ("x = Parameter(float)", "algorithm.x: this key is missing"),
        ("reading = Parameter(1)", "cannot be called reading"),
        ("period_ms = 0.5", "period_ms is not a whole number"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_in_the_file_is_explained(own, body, words):
    assert re.search(words, refusal(own(body)))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("def on_token(self, w): w[0] = 1", "on node . at .*: what on_token returns must be a list of numbers"),
        ("def on_token(self, w): return w + [1]", "has 3 numbers, but must have 2"),
        ("def new_token(self): return [0] * 54", "on node 1 at 0.000 s: the token has 54 numbers, .* room for 53"),
        ("estimate = [1, 2, 3]", "the estimate has 3 numbers, but must have 2"),
        ("def on_reading(self, value): pass", "the measurements are a regression"),
        ("target = max", "For a regression write def target"),
    ],
)
def test_a_mistake_in_a_token_algorithm_is_explained(own, body, words):
    assert re.search(words, refusal(own(body, "TokenAlgorithm"), {"weights": [1, 2], "rows": 5}))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"stepp": 1}, 'algorithm.stepp: there is no such key.\nDid you mean "step"?'),
        ({"duration_s": 2}, 'Did you mean "duration_s" at the top'),
        ({"tokens": 2}, "algorithm.tokens: there is no such key."),
        ({"step": 0}, "algorithm.step: 0 is not allowed here.\nMake it greater than 0."),
        ({"step": "big"}, "Make it a number."),
        ({"step": 1e39}, "algorithm.step: 1e+39 is not allowed here."),
        ({"count": 1.5}, "Make it a whole number."),
        ({"mode": "c"}, "Make it 'a' or 'b'."),
        ({"period_ms": 0}, "algorithm.period_ms: 0 is not allowed"),
    ],
)
def test_the_scenarios_keys_are_checked_against_the_files_parameters(own, keys, words):
    name = own("step = Parameter(0.5, above=0)\ncount = Parameter(1)\nmode = Parameter('a', choices=['a', 'b'])")
    assert words in refusal(name, **keys)


def test_the_file_must_exist_and_hold_one_algorithm(own, tmp_path):
    assert "there is no file" in refusal("absent.py")
    (tmp_path / "empty.py").write_text("")
    assert "there is no algorithm in it" in refusal("empty.py")
    assert "move empty.py into it" in refusal(own("pass", before="import empty\n"))
    other = "class Other(Algorithm):\n    estimate = 5\n"
    assert "several algorithms: Other, Mine" in refusal(own("pass", before=other))
    assert Scenario(SURE, [1], own("pass", before=other + "ALGORITHM = Other\n"), duration_s=1).run().final[0] == 5
    assert Scenario(SURE, [1], own("estimate = 6", "Other", before=other), duration_s=1).run().final[0] == 6


def test_readings_beyond_32_bit_floats_are_refused(own):
    assert "32-bit floats" in refusal(own("pass"), [1e39, 1])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it_is_the_same_file(own, tmp_path, encoding):
    path = tmp_path / own("# Température, en degrés\ndef start(self): self.log('unit', text='°C')")
    path.write_bytes(path.read_text(encoding="utf-8").replace("\n", "\r\n").encode(encoding))
    assert Scenario(SURE, [1], path, duration_s=1).run().events("own_unit")[0].detail == {"text": "°C"}
