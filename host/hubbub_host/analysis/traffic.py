"""Frames and airtime: by kind, by sender and over time."""

from dataclasses import dataclass

import numpy as np

from hubbub_host.run.log import RunLog
from hubbub_host.tables import Floats
from hubbub_sim.airtime import ACK_US, BYTE_US, FRAME_US

BINS = 120
# A board knows neither its attempts nor its ACKs. Count one of each for its unicasts, which is the least it can be.
AIRTIME_US = (
    f"coalesce(attempts, 1) * ({FRAME_US} + {BYTE_US} * length(payload))"
    f" + {ACK_US} * coalesce(acks, receiver IS NOT NULL)"
)


@dataclass
class Traffic:
    kinds: list[str]
    edges_s: Floats
    frames: Floats  # By bin, sender and kind.
    attempts: Floats
    airtime_s: Floats


def measure_traffic(log: RunLog) -> Traffic:
    layouts = log.meta()["layouts"]
    end_s = log.end_s() or 1.0
    rows = log.array(
        "SELECT max(0, min(CAST(time_s * ? AS INTEGER), ?)) AS bin, sender,"
        " unicode(CAST(substr(payload, 2, 1) AS TEXT)) AS kind,"
        f" count(*), sum(coalesce(attempts, 1)), sum({AIRTIME_US}) FROM frames GROUP BY bin, sender, kind",
        (BINS / end_s, BINS - 1),
    )
    used, kind = np.unique(rows[:, 2].astype(int), return_inverse=True)
    names = {number: name for name, number, *_ in layouts}
    totals = np.zeros((3, BINS, len(log.names()), len(used)))
    totals[:, rows[:, 0].astype(int), rows[:, 1].astype(int), kind] = rows[:, 3:].T
    kinds = [names.get(number, f"kind {number}") for number in used.tolist()]
    return Traffic(kinds, np.linspace(0, end_s, BINS + 1), totals[0], totals[1], totals[2] / 1e6)
