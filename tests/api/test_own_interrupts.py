"""Ctrl-C in a user's algorithm."""

import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from commands import hubbub as command
from hubbub import Scenario

SCENARIO = 'duration_s = 5\nmeasurements.values = [1, 2]\nalgorithm.name = "mine.py"\n'
STRIKE = "import signal\ndef strike(): signal.default_int_handler(signal.SIGINT, None)\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_the_first_ctrl_c_answers_and_the_second_names_the_endless_loop(own):
    own("def on_period(self):\n    open('stuck', 'w').close()\n    while True: pass")
    Path("s.toml").write_text(SCENARIO)
    with subprocess.Popen(
        [Path(sys.executable).with_name("hubbub"), "run", "s.toml", "--out", "run"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            deadline = time.monotonic() + 120
            while not Path("stuck").exists():
                assert time.monotonic() < deadline and process.poll() is None
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert "Press Ctrl-C again" in process.stderr.readline() + process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(120) == 1
            assert re.match(r"hubbub: mine.py, line [45]: on node \d at 0\.\d+ s: interrupted", process.stderr.read())
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("def start(self): strike()", r"on node 1 at 0.00\d s"),
        ("def start(self): self.after(2.5, strike)", r"on node \d at 2.50\d s"),
        ("def estimate(self): strike()", "on node 1 at 1.000 s"),
        ("estimate = 1\ndef target(self, readings): strike()", "in its target"),
        ("strike()", "while it was loaded"),
    ],
)
def test_an_interrupt_is_told_wherever_it_strikes_and_still_stops_a_program(own, capsys, body, words):
    own(body, before=STRIKE)
    Path("s.toml").write_text(SCENARIO)
    status, _, errors = command(capsys, "run", "s.toml", "--out", "run")
    assert status == 1 and re.match(f"hubbub: mine.py, line 3: {words}: interrupted", errors)
    with pytest.raises(KeyboardInterrupt, match=f"line 3: {words}"):
        Scenario(None, [1, 2], "mine.py", duration_s=5).run()


def test_an_interrupt_in_the_rehearsal_is_told_too(own, capsys):
    own("period_ms = 1\ndef start(self): self.after(0.1, strike)", before=STRIKE)
    Path("s.toml").write_text(SCENARIO)
    status, _, errors = command(capsys, "run", "s.toml", "--out", "run")
    assert status == 1 and re.match(r"hubbub: mine.py, line 3: on node \d at 0.10\d s: interrupted", errors)
    assert not Path("run").exists()
