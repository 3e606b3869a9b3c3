"""The lines of the page's charts."""

import math

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.live.estimates import Snapshot
from hubbub_host.live.numbers import listed, medians
from hubbub_host.live.server import Answer

POINTS = 240
CURVES_SHOWN = 50
GROUPS_SHOWN = 6


def node_lines(estimates: Floats, misfits: Floats, selected: int | None) -> Answer:
    """Both arrays go by time and node. Of many nodes it gives every so many, and the bounds of all."""
    stride = math.ceil(estimates.shape[1] / CURVES_SHOWN)
    return {
        "curves": listed(estimates.T[::stride]),
        "stride": stride,
        "lowest": listed(np.fmin.reduce(estimates, axis=1)),
        "highest": listed(np.fmax.reduce(estimates, axis=1)),
        "median": listed(medians(misfits)),
        "curve": None if selected is None else listed(estimates[:, selected]),
        "misfit": None if selected is None else listed(misfits[:, selected]),
    }


def target_lines(snapshots: list[Snapshot], column: int) -> Answer:
    """The target of each of the largest groups, and the truth of the very largest."""
    targets = np.full((GROUPS_SHOWN, len(snapshots)), np.nan)
    for index, snapshot in enumerate(snapshots):
        firsts = [group[0] for group in snapshot.groups[:GROUPS_SHOWN]]
        targets[: len(firsts), index] = snapshot.target[firsts, column]
    truth = [np.nan if it.truth is None or not it.groups else it.truth[it.groups[0][0], column] for it in snapshots]
    return {"targets": listed(targets), "truth": listed(truth)}
