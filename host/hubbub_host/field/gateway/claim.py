"""A running gateway's claim on its deployment and on its board's port."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hubbub_host.base.errors import HubbubError
from hubbub_host.base.files import writing_in
from hubbub_host.boards.discovery import Port
from hubbub_host.boards.sleepers import deployments_folder

_LOCK_NAME = ".gateway.lock"
_PORT_NAME = ".gateway.port"


@contextmanager
def only_gateway(folder: Path) -> Iterator[None]:
    """Two would upset each other's rounds, and write each sample twice."""
    with ExitStack() as stack:
        with writing_in(folder, "Run the gateway as the user who deployed."):
            try:
                stack.enter_context(FileLock(folder / _LOCK_NAME, timeout=1))
            except Timeout:
                mend = "End that one first. To give an order, start it again as `hubbub gateway stop` or `start`."
                raise HubbubError(folder, "Another gateway is serving this deployment.", mend) from None
        note_port(folder, None)
        yield


def note_port(folder: Path, port: Port | None) -> None:
    with suppress(OSError):  # A full disk is told of where it costs data.
        (folder / _PORT_NAME).write_text(os.path.realpath(port.name) if port else "", encoding="utf-8")


def gateways_ports() -> set[str]:
    """The real paths of the ports on which gateways are running."""
    ports = set()
    for path in deployments_folder().glob(f"*/{_PORT_NAME}"):
        try:
            with FileLock(path.with_name(_LOCK_NAME), timeout=0):
                pass
        except Timeout:
            ports.add(path.read_text(encoding="utf-8"))
    return ports
