"""Where a run's nodes are."""

from collections.abc import Sequence
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING

from hubbub_host.errors import InputError

if TYPE_CHECKING:
    from hubbub_host.run.fleet import OpenFleet


class Target(StrEnum):
    SIM = "sim"
    VIRTUAL = "virtual"
    BOARDS = "boards"


def fleet_for(target: Target, ports: Sequence[str] = ()) -> "OpenFleet":
    if ports and target != Target.BOARDS:
        raise InputError("--port", f"ports are of no use with --on {target}.", "Add --on boards, or name no port.")
    if target == Target.SIM:
        from hubbub_host.run.emulated import open_emulator

        return open_emulator
    from hubbub_host.bench.opening import open_boards, open_virtual

    return open_virtual if target == Target.VIRTUAL else partial(open_boards, ports=list(ports))
