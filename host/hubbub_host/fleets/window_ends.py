"""When to log the estimates of emulated nodes that sleep: as their wake window has closed, which boards do too.

Windows follow the nodes' own clocks. At fixed times, estimates would be up to a cycle behind the readings.
"""

import math
from collections.abc import Iterator
from typing import cast

from hubbub_node.field.layer import FieldNode
from hubbub_sim.emulator import Emulator

_LOOKS_A_S = 20  # A window lasts 0.2 s at least.
_SLACK = 0.25  # Of a cycle. Nodes that are out of step with each other are still logged about once in each.


def window_ends(emulator: Emulator, cycle_s: float, end_s: float) -> Iterator[tuple[float, bool]]:
    """Times to which the caller must run the emulator, each with whether to log then."""
    time_s, latest_s, was_open = 0.0, cycle_s, True
    while True:
        layers = [cast(FieldNode, node) for node in emulator.running()]
        is_open = any(layer.windows and layer.windows.is_open for layer in layers if hasattr(layer, "windows"))
        if time_s >= latest_s or (was_open and not is_open):
            yield time_s, True
            time_s, latest_s, was_open = time_s + (1 - _SLACK) * cycle_s, time_s + (1 + _SLACK) * cycle_s, False
        else:
            next_s = min(max(time_s, emulator.events.next_us / 1e6), latest_s)
            time_s, was_open = (math.floor(next_s * _LOOKS_A_S + 1e-6) + 1) / _LOOKS_A_S, is_open
        if time_s >= end_s:
            return
        yield time_s, False
