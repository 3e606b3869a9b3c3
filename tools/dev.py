"""Sets up a checkout and runs the demo or the checks. It needs only Python 3.11 or later.

python tools/dev.py demo [ARGUMENTS]    hubbub, and its demo
python tools/dev.py test [ARGUMENTS]    the test tools and MicroPython too, and pytest
python tools/dev.py lint                ruff, mypy, the import rule, and Biome for the pages' scripts
python tools/dev.py check               all that CI runs: lint, the rig and every test
python tools/dev.py install             only what the checks need from PyPI
python tools/dev.py rig                 MicroPython for RISC-V and Xtensa, which the tests run under QEMU
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
# These tests mostly wait for virtual boards, which run in real time.
ON_BOARDS = [f"tests/{folder}" for folder in ("boards", "desk", "field", "live", "virtual")]
ON_BOARDS += ["tests/api/test_own_on_boards.py", "tests/released/test_deployment.py"]
ON_BOARDS += ["tests/sleep/test_boards.py", "tests/sleep/test_cables.py"]
ON_BOARDS += [f"tests/docs/test_{name}.py" for name in ("lab", "running", "tutorial")]
FETCH_MICROPYTHON = """
from hubbub_host.base.errors import HubbubError
from hubbub_host.virtual.interpreters import micropython32, micropython64
for fetch in (micropython64, micropython32):
    try:
        fetch()
    except HubbubError as error:
        print(f"Tests that need this interpreter will be skipped. {error}")
"""


def call(program: str, *arguments: object, folder: Path = ROOT) -> None:
    status = subprocess.call([str(PROGRAMS / program), *map(str, arguments)], cwd=folder)
    if status:
        sys.exit(status)


def set_up(extras: str) -> None:
    """Install the project into .venv, unless this very pyproject.toml is installed there already."""
    stamp = ENVIRONMENT / f"installed{extras}-{hashlib.sha256((ROOT / 'pyproject.toml').read_bytes()).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing into {ENVIRONMENT} ...", flush=True)
    if not (PROGRAMS / "pip").exists() and not (PROGRAMS / "pip.exe").exists():
        venv.create(ENVIRONMENT, with_pip=True)
    call("python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", f".{extras}")
    stamp.touch()


def demo(arguments: list[str]) -> None:
    set_up("")
    call("hubbub", "demo", *arguments, folder=Path.cwd())


def test(arguments: list[str]) -> None:
    set_up("[dev]")
    call("python", "-c", FETCH_MICROPYTHON)
    # Tests on virtual boards mostly wait, so there is a process more than there are cores.
    call("pytest", "--numprocesses", min((os.cpu_count() or 1) + 1, 5), "--dist", "loadfile", *arguments)


def check(arguments: list[str]) -> None:
    """The tests that wait run beside the work that computes, which gives way to them. So no core is idle."""
    set_up("[dev]")
    call("ruff", "check")
    call("python", "-m", "compileall", "-q", "firmware", "sim", "host", "tools")  # Once, for all the tests' processes.
    cores = min(os.cpu_count() or 1, 4)
    pytest = [str(PROGRAMS / "pytest"), "--dist", "loadfile", "-p", "no:cacheprovider", *arguments, "--numprocesses"]
    others = [*pytest, str(cores), *(f"--ignore={path}" for path in ON_BOARDS)]
    build = subprocess.Popen([PROGRAMS / "python", "tools/rig/build.py"], cwd=ROOT)
    call("python", "-c", FETCH_MICROPYTHON)
    failed = [build.wait()]
    with tempfile.TemporaryFile() as linted, tempfile.TemporaryFile() as tested:
        beside = {
            output: subprocess.Popen(["nice", "-n", "5", *command], cwd=ROOT, stdout=output, stderr=output)
            for output, command in ((linted, [sys.executable, "tools/dev.py", "lint"]), (tested, others))
        }
        failed.append(subprocess.call([*pytest, str(cores + 1), *ON_BOARDS], cwd=ROOT))
        for output, process in beside.items():
            failed.append(process.wait())
            output.seek(0)
            print(output.read().decode(errors="replace"), flush=True)
    sys.exit(any(failed))


def install(arguments: list[str]) -> None:
    set_up("[dev]")


def rig(arguments: list[str]) -> None:
    set_up("")
    call("python", "tools/rig/build.py")


def lint(arguments: list[str]) -> None:
    set_up("[dev]")
    call("ruff", "check", *arguments)
    call("ruff", "format", "--check")
    call("mypy")
    stubs = ENVIRONMENT / "typings"  # They replace the standard library's, so they cannot share the environment.
    if not stubs.exists():
        call("python", "-m", "pip", "install", "--quiet", "--target", stubs, "micropython-esp32-stubs")
    call("mypy", "--config-file", "firmware/mypy.ini")
    call("lint-imports")
    call("python", "tools/lint_scripts.py")


if __name__ == "__main__":
    tasks = {"demo": demo, "test": test, "lint": lint, "check": check, "install": install, "rig": rig}
    if sys.version_info < (3, 11) or len(sys.argv) < 2 or sys.argv[1] not in tasks:
        sys.exit(__doc__)
    tasks[sys.argv[1]](sys.argv[2:])
