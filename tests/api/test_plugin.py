"""The pytest plugin, in a project of a user's. The tutorial's own tests run in tests/docs."""

import subprocess
import sys

TESTS = """
import pytest

def test_right(hubbub_run, hubbub_on):
    assert hubbub_run(measurements=[1, 3], algorithm="mine.py", duration_s=1).final[0] == 2
    assert hubbub_on == "sim"

def test_wrong(hubbub_run):
    assert hubbub_run("s.toml", {"algorithm.guess": 5}).summary["error"] == 0

def test_raises(hubbub_run):
    hubbub_run("s.toml", {"algorithm.guess": 0})

@pytest.mark.emulator_only
def test_marked():
    pass
"""


def run_pytest(folder, *options):
    arguments = [sys.executable, "-m", "pytest", "-q", "-rs", "--strict-markers", "-p", "no:cacheprovider", *options]
    done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, timeout=300)
    return done.stdout + done.stderr


def test_a_users_tests_pass_fail_and_skip_with_reasons(own, tmp_path):
    body = "guess = Parameter(2)\ndef estimate(self): return self.guess ** 2 / self.guess"
    own(body, before="import numpy\n", name="tests/mine.py")
    (tmp_path / "tests" / "s.toml").write_text(
        'duration_s = 1\nmeasurements.values = [1, 3]\nalgorithm.name = "mine.py"'
    )
    (tmp_path / "tests" / "test_mine.py").write_text(TESTS)
    told = run_pytest(tmp_path)
    assert "2 failed, 2 passed" in told
    assert "Not converged to 2" in told and "See more: hubbub report " in told
    assert "mine.py, line 5: on node 1 at 1.000 s: ZeroDivisionError" in told and "runner.py" not in told
    told = run_pytest(tmp_path, "--hubbub-port", tmp_path.joinpath("no-such-port").as_posix(), "tests")
    assert "4 skipped" in told and "it imports numpy" in told and "marked emulator_only" in told
    assert "is of no use" in run_pytest(tmp_path, "--hubbub-on=sim", "--hubbub-port=no-such-port")
