"""Sharing a board's flash among the things that its log holds, so that it lasts the run."""

import math

import numpy as np

from hubbub_host.base.wording import listed
from hubbub_host.planning.plan import Plan
from hubbub_host.scenario.sensor import Sensing, round_gap_s, sensing_of
from hubbub_node.core.port import Config
from hubbub_node.field.flash_log import BLOCK_BYTES, HEAD_BYTES, RECORD_HEAD_BYTES, TAIL_BYTES
from hubbub_node.field.log_records import CONTACT, STORED
from hubbub_node.field.sampler import BATTERY, COLUMNS_MAX
from hubbub_sim.meter import FLASH_WRITE_MS, NAP_MS

_TIME_MARGIN = 1.25  # The log lasts this much longer than the run, as boards are seldom fetched on time.
_SHORTEST_S = 3600  # Loading and fetching the boards takes a while too.
# Shares of the log's bytes. Samples come first, and where they leave too little, the next three shrink alike.
_ESTIMATES_SHARE = 0.2
_CONTACTS_SHARE = 0.17
_EVENTS_SHARE = 0.07
_FLUSHES_SHARE = 0.08
_SHRUNK_SHARE_MIN = 0.14  # Of those three together.
_SPARE_SHARES = (0.02, 0.15)  # The least and the most, for the battery and for columns that have no range.
_RESERVE_FACTOR = 4
_DETAIL_BYTES_FIRST = 100_000  # These come before that reserve.
_DETAIL_BYTES_MAX = 400_000  # Fetching as much takes 50 s.
_STATE_BYTES = 120  # Counters and the radio's usage, logged as often as a contact.
_CONTACT_S_MIN = 10
_FLUSH_CYCLES = 1.1
_EARLY_FLUSH = 1.25  # A board flushes after each window, if that many cycles are as long as flush_s.


class Budget:
    """Raises InputError if the samples, or the flushes that were asked for, cannot fit."""

    def __init__(self, plan: Plan) -> None:
        keys, problem, source = plan.scenario.keys, plan.problem, plan.scenario.source
        self.limit_bytes = limit = 1000 * keys.field.log_kb
        self.duration_s = duration_s = problem.duration_s
        budgeted_s = max(_TIME_MARGIN * duration_s, _SHORTEST_S * min(1, limit / 1e6))
        sensing = sensing_of(keys, source, duration_s) if keys.sensor else None
        self.sample_ms = sensing.every_ms if sensing else None

        def least_gap_s(record_bytes: float, share: float) -> float:
            return record_bytes * budgeted_s / (share * limit)

        block_bytes = HEAD_BYTES + TAIL_BYTES
        least_flush_s = least_gap_s(block_bytes, _FLUSHES_SHARE)
        flush_s = keys.field.flush_s or min(round_gap_s(0.6 * least_flush_s), 3600)
        cycle_s = keys.sleep.every_s if keys.sleep else 0
        samples_a_cycle = _samples_a_second(plan, self.sample_ms) * cycle_s
        if (
            not keys.field.flush_s
            and cycle_s
            and "least_ms" in plan.configs[0]["field"]["sleep"]
            and samples_a_cycle <= 1
        ):
            flush_s = max(flush_s, min(_FLUSH_CYCLES * cycle_s, 3600))  # All news comes with a window, which flushes.
        if keys.field.flush_s and block_bytes * _TIME_MARGIN * duration_s / flush_s > 2 * _FLUSHES_SHARE * limit:
            mend = f"Make it {math.ceil(least_flush_s / 2)} or more, or remove it."
            raise source.error("field.flush_s", "so many writes would fill the log with their own headers.", mend)
        flushes = block_bytes * _TIME_MARGIN * duration_s / flush_s
        flushes = max(flushes, min(block_bytes * budgeted_s / flush_s, 2 * _FLUSHES_SHARE * limit))
        flushes *= flush_s / cycle_s if cycle_s < flush_s <= _EARLY_FLUSH * cycle_s else 1
        left = limit * (1 - block_bytes / BLOCK_BYTES) - flushes

        sampled_s = max(_TIME_MARGIN * duration_s, min(budgeted_s, 4 * duration_s))
        row_bytes, rows, spare_most = _samples(plan, sensing, sampled_s)
        samples_bytes, spare_least = row_bytes * rows, min(spare_most, _SPARE_SHARES[0] * limit)
        _check_room(plan, self.sample_ms, samples_bytes, left - spare_least - _SHRUNK_SHARE_MIN * limit)
        left -= samples_bytes + spare_least
        shrink = min(1, left / limit / (_ESTIMATES_SHARE + _CONTACTS_SHARE + _TIME_MARGIN * _EVENTS_SHARE))

        estimate_bytes = RECORD_HEAD_BYTES + 1 + 4 * plan.setup.estimate_words
        estimate_s, least_s = keys.log.every_ms / 1000, least_gap_s(estimate_bytes, shrink * _ESTIMATES_SHARE)
        estimate_s = estimate_s if estimate_s >= least_s else round_gap_s(least_s)
        if 0 < cycle_s < estimate_s:
            estimate_s = math.ceil(estimate_s / cycle_s) * cycle_s
        # Deployed nodes may hear more neighbours than planned, so leave room for more links than the scenario has.
        heard = min(len(problem.names) - 1, max(2 * problem.most_heard(), 19))
        contact_bytes = heard * (RECORD_HEAD_BYTES + CONTACT.fixed_bytes) + _STATE_BYTES
        contact_s = math.ceil(max(least_gap_s(contact_bytes, shrink * _CONTACTS_SHARE), cycle_s, _CONTACT_S_MIN))

        self.estimate_ms = round(1000 * estimate_s)
        self.contact_ms = 1000 * contact_s
        self.flush_ms = round(1000 * flush_s)
        # Between two windows, a board also wakes for its samples, its estimate and its log.
        wakings = samples_a_cycle + cycle_s / estimate_s + cycle_s // flush_s
        writes = min(cycle_s / flush_s, samples_a_cycle + 2)
        self.awake_ms_a_cycle = wakings * NAP_MS + writes * FLASH_WRITE_MS
        self.events_bytes = events = int(shrink * _EVENTS_SHARE * limit)
        per_s = estimate_bytes / estimate_s + contact_bytes / contact_s
        left = max(0, left - per_s * budgeted_s - _TIME_MARGIN * events)
        spare = min(spare_most, spare_least + left / 2, _SPARE_SHARES[1] * limit)
        self.spare_bytes_a_s = float(f"{spare / sampled_s:.4g}")
        left -= spare - spare_least
        reserve = _RESERVE_FACTOR * samples_bytes if self.sample_ms else 0  # For a shorter interval in mid-season.
        self.detail_bytes = detail = int(min(left, max(left - reserve, _DETAIL_BYTES_FIRST), _DETAIL_BYTES_MAX))
        self.samples_max = int((samples_bytes + left - detail) / row_bytes)  # Beside all else that is planned.
        self.windows_ms = _windows_ms(plan)
        planned = samples_bytes / _TIME_MARGIN + (per_s + block_bytes / flush_s) * duration_s + events + detail
        self.planned_bytes = min(round(planned), limit)  # Up to the run's end.

    def sentence(self) -> str:
        samples = f"a sample every {self.sample_ms / 1000:g} s, " if self.sample_ms else ""
        where = "after boots and in the chosen windows" if self.windows_ms else "after boots"
        return (
            f"Each log takes up to {self.planned_bytes / 1000:,.0f} of {self.limit_bytes / 1000:,.0f} kB: {samples}an"
            f" estimate every {self.estimate_ms / 1000:g} s, link counts every {self.contact_ms / 1000:g} s, and"
            f" {self.detail_bytes / 1000:,.0f} kB of single frames {where}. A power cut costs at most the last"
            f" {self.flush_ms / 1000:g} s."
        )

    def note_on_spare(self, columns: list[str]) -> str:
        """For the columns without a range that a board's sensor turns out to give, and its battery."""
        if not columns or not self.sample_ms:
            return ""
        gap = math.ceil(4000 * len(columns) / (self.spare_bytes_a_s * self.sample_ms))
        note = f"; its log has room for {listed(columns)} only in one sample of {gap}"
        return (note + ", so give a range to a column that you need in all" * (columns != [BATTERY])) * (gap > 1)

    def for_nodes(self) -> Config:
        """A node's config["deployed"]."""
        boots_bytes = self.detail_bytes // 4 if self.windows_ms else self.detail_bytes
        return {
            "limit_bytes": self.limit_bytes,
            "duration_s": math.ceil(max(self.duration_s, _SHORTEST_S)),
            "estimate_ms": self.estimate_ms,
            "late_ms": min(self.estimate_ms // 4, 5000),
            "contact_ms": self.contact_ms,
            "flush_ms": self.flush_ms,
            "events_bytes": self.events_bytes,
            "spare_bytes_a_s": self.spare_bytes_a_s,
            "boots_bytes": boots_bytes,
            "windows_ms": self.windows_ms,
            "window_bytes": (self.detail_bytes - boots_bytes) // max(len(self.windows_ms), 1),
        }


def _samples(plan: Plan, sensing: Sensing | None, sampled_s: float) -> tuple[int, float, float]:
    """The bytes of a sample, how many a node takes, and the most bytes that its other columns could take in all."""
    problem = plan.problem
    if sensing:
        rows, ranged = sampled_s * 1000 / sensing.every_ms, len(sensing.ranges)
        spare = COLUMNS_MAX - ranged if sensing.keys.file else 2 * (sensing.keys.battery_pin is not None)
        return RECORD_HEAD_BYTES + 4 * ranged, rows, 4 * spare * rows
    return RECORD_HEAD_BYTES + STORED.fixed_bytes, 0 if problem.time_s is None else np.bincount(problem.node).max(), 0


def _check_room(plan: Plan, sample_ms: int | None, samples_bytes: float, room: float) -> None:
    source, larger = plan.scenario.source, "or raise field.log_kb on boards with more flash."
    if room <= 0:
        raise source.error("duration_s", "a board's log cannot last so long.", f"Shorten the run, {larger}")
    if (excess := samples_bytes / room) > 1:
        cause = f"a node's samples would take {samples_bytes / 1000:,.0f} kB of its log, {excess:.1f} times their room."
        fewer = f"Make every_ms {math.ceil(sample_ms * excess)} or more" if sample_ms else "Use fewer rows"
        key = "sensor.every_ms" if sample_ms else "measurements"
        raise source.error(key, cause, f"{fewer}, shorten the run, {larger}")


def _samples_a_second(plan: Plan, sample_ms: int | None) -> float:
    problem = plan.problem
    if sample_ms or problem.time_s is None:
        return 1000 / sample_ms if sample_ms else 0.0
    return float((np.bincount(problem.node).max() - 1) / problem.duration_s)


def _windows_ms(plan: Plan) -> list[list[int]]:
    windows = sorted([round(1000 * edge) for edge in span] for span in plan.scenario.keys.field.frames)
    for before, window in zip([[0, 0], *windows], windows, strict=False):
        if window[0] < before[1] or window[0] >= 1000 * plan.problem.duration_s:
            cause = f"the window from {window[0] / 1000:g} s overlaps another, or lies outside the run."
            mend = "Give separate spans in seconds, such as [[3600, 3660]]."
            raise plan.scenario.source.error("field.frames", cause, mend)
    return windows
