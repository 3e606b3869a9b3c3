"""Finding the ports of deployed boards. One that sleeps on a battery has no native USB port until it wakes."""

import os
import time
from collections.abc import Callable, Iterable, Sequence

from hubbub_host.base.errors import HubbubError
from hubbub_host.boards.discovery import ASLEEP_ON_NATIVE_USB, Port, are_there, find_ports
from hubbub_host.boards.sleepers import longest_nap_s
from hubbub_host.field.gateway.claim import gateways_ports
from hubbub_host.field.roster import Deployment

WAIT_S_MAX = 600
_NAP_S_UNMENTIONED = 10
_SETTLE_S = 2.0  # The other boards wake at the same time, and an S3 that was reset changes its port once.


def await_ports(names: Sequence[str], deployments: Iterable[Deployment], notify: Callable[[str], None]) -> list[Port]:
    """As `find_ports`, but for the boards of running gateways. If the ports are missing, wait for the next wake
    window of boards that have native USB.
    """
    held = set() if names else gateways_ports()

    def find() -> list[Port]:
        if ports := [port for port in find_ports(names) if os.path.realpath(port.name) not in held]:
            return ports
        raise HubbubError("USB", "No board was found but that of a running gateway.", "Plug the boards in.")

    def is_any() -> bool:
        return are_there(names) and any(os.path.realpath(port.name) not in held for port in find_ports(names))

    if is_any():
        ports = find()
        if (nap_s := longest_nap_s()) > _NAP_S_UNMENTIONED and not all(port.is_native_usb for port in ports):
            notify(f"A board that is asleep can take {nap_s:.0f} s to answer.")
        return ports
    wait_s, any_sleeps = 0.0, False
    for deployment in deployments:
        if not deployment.is_over and (sleep := deployment.sleep_keys):
            any_sleeps = True
            if any(board.is_native_usb and not board.is_erased for board in deployment.roster.boards):
                wait_s = max(wait_s, min(sleep.every_s + sleep.awake_s + 5, WAIT_S_MAX))
    if wait_s:
        notify(
            f"Waiting up to {wait_s:.0f} s for a port. A C3 or C6 that was plugged in asleep shows one in its next wake"
            " window, and keeps its clock. On an S2 or S3, press reset now."
        )
        deadline = time.monotonic() + wait_s
        while time.monotonic() < deadline and not is_any():
            time.sleep(0.2)
        time.sleep(_SETTLE_S)
    if any_sleeps and not is_any():
        notify(ASLEEP_ON_NATIVE_USB)
    return find()
