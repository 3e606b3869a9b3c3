"""Lining sleeping boards up between their contacts.

A season's log has room for a contact only every day or two, and in between a sleep clock swings by many seconds. But
the nodes log each estimate at one moment of the time that they share, so those moments tie their clocks together.
"""

import numpy as np

from hubbub_host.field.merge.boots import Boot
from hubbub_host.field.merge.moments import gather
from hubbub_node.core.port import Config
from hubbub_node.core.records import ESTIMATE, NO_RESULT

_SPARSE_MS = 3_600_000  # Contacts that come more often follow the clocks well enough.
_APART_S = 0.2 * 86_400  # Times the sleep clocks' drift: how far a day's swing can put two of them apart.
_FADING = 0.01  # Towards a boot's ends, where the host may have read its clock, a correction fades at this slope.


def tie_by_estimates(boots: list[Boot], settings: Config, sleep_drift: float) -> None:
    """Move each aligned boot's estimates to the median time of their moment. `settings` is config["deployed"]."""
    if not sleep_drift or settings["contact_ms"] <= max(settings["estimate_ms"], _SPARSE_MS):
        return
    ups_ms = [
        np.array([up for up, kind, _ in boot.records if kind in (ESTIMATE.kind, NO_RESULT.kind)]) for boot in boots
    ]
    times_s = np.concatenate([np.zeros(0), *(boot.time_s(up_ms) for boot, up_ms in zip(boots, ups_ms, strict=True))])
    every_s = settings["estimate_ms"] / 1000
    moments_s = gather(times_s, every_s, min(every_s / 4, _APART_S * sleep_drift))
    _, moment, counts = np.unique(moments_s, return_inverse=True, return_counts=True)
    medians_s = np.sort(times_s)[np.cumsum(counts) - (counts + 1) // 2]
    parts = np.split(1000 * (medians_s[moment] - times_s), np.cumsum([len(up_ms) for up_ms in ups_ms]))
    for boot, up_ms, by_ms in zip(boots, ups_ms, parts, strict=False):
        if len(up_ms):
            edges_ms = np.array([0, boot.last_ms + 1])
            faded_ms = _FADING * np.abs(edges_ms - up_ms[[0, -1]])
            first_ms, last_ms = by_ms[[0, -1]] - np.clip(by_ms[[0, -1]], -faded_ms, faded_ms)
            at_ms = np.r_[edges_ms[0], up_ms, edges_ms[1]]
            knots_ms = np.union1d(boot.knots_ms, at_ms)
            offsets_ms = np.interp(knots_ms, boot.knots_ms, boot.offsets_ms)
            boot.knots_ms = knots_ms
            boot.offsets_ms = offsets_ms + np.interp(knots_ms, at_ms, np.r_[first_ms, by_ms, last_ms])
