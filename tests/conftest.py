import os
import shutil
import warnings
from functools import partial
from itertools import chain
from pathlib import Path

import pytest
from hypothesis import settings

from hubbub_host.base.errors import HubbubError
from hubbub_host.virtual.interpreters import micropython32, micropython64
from rig import build

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def skip_or_fail(reason):
    """CI has everything, so there a missing piece is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("HUBBUB_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
    if not folder.is_dir():
        skip_or_fail("the public data sets are absent: set HUBBUB_DATA to their folder")
    return folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        skip_or_fail("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def broker(tmp_path_factory):
    """It is not started yet."""
    from brokers import Broker

    program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
    if program is None:
        skip_or_fail("there is no mosquitto on PATH")
    made = Broker(program, tmp_path_factory.mktemp("broker"))
    yield made
    made.stop()


def _interpreter(find):
    try:
        return str(find())
    except HubbubError as error:
        skip_or_fail(str(error))


@pytest.fixture(scope="session")
def mp64():
    return _interpreter(micropython64)


@pytest.fixture(scope="session")
def mp32():
    return _interpreter(micropython32)


@pytest.fixture(scope="session", params=build.EMULATORS)
def rig(request):
    """MicroPython for one of the chips' instruction sets, under QEMU."""
    return _interpreter(lambda: build.micropython(request.param))


@pytest.fixture(scope="session")
def micropythons():
    """Both builds in CI; elsewhere the 32-bit one only where it can be had."""
    return [_interpreter(micropython64), *_if_present("32-bit MicroPython", micropython32)]


@pytest.fixture(scope="session")
def micropythons_and_rigs(micropythons):
    """For tests whose recording takes longer than playing it, so that one recording serves all."""
    rigs = (_if_present(name, partial(build.micropython, name)) for name in build.EMULATORS)
    return [*micropythons, *chain.from_iterable(rigs)]


def _if_present(name, find):
    try:
        return [str(find())]
    except HubbubError as error:
        if os.environ.get("CI"):
            pytest.fail(str(error))
        warnings.warn(f"not checked on {name}: {error}", stacklevel=1)
        return []
