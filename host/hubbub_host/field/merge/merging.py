"""Merging the logs fetched so far into an ordinary run."""

import shutil
import struct
import zlib
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter, itemgetter
from pathlib import Path

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.base.files import copy_file, together
from hubbub_host.base.wording import listed
from hubbub_host.field.merge.alignment import Cluster, align
from hubbub_host.field.merge.boots import Boot, find_heard_clocks, read_boots
from hubbub_host.field.merge.cycles import tie_by_estimates
from hubbub_host.field.merge.links import record_links
from hubbub_host.field.merge.moments import Restarts, gather, last_whole_moment
from hubbub_host.field.merge.replacements import Replacements
from hubbub_host.field.merge.rows import ESTIMATE_KINDS, CollectedRows, FlashLogReader, Replaced
from hubbub_host.field.merge.unheard import find_unheard
from hubbub_host.field.roster import ROSTER_NAME, Board, Deployment
from hubbub_host.planning.plan import Plan
from hubbub_host.questions.own.recording import record_answers
from hubbub_host.runlog.log import LOG_NAME, RunLog, edit_log, open_log, refuse_earlier_run, whole_log
from hubbub_host.runlog.meta import EMULATED_MAC
from hubbub_node.core.layout import Layout
from hubbub_node.core.records import COUNTS
from hubbub_node.field.clocks import CLOCK, CLOCKS_PER_CONTACT
from hubbub_node.field.frames import ORDER
from hubbub_node.field.log_records import BACKED_OFF, NO_ALGORITHM

_UNSURE_S = 0.05  # Less is not worth a note.
_BEHIND_S = 10.0  # Boards that are attached together are stopped within this time.
_UNPLACED_NOTES = 3
_UNPLACED_S_MIN = 1.0
# After a restart, the longest of these.
_SETTLING_S = 10.0
_SETTLING_PERIODS = 20
_SETTLING_CYCLES = 6


class NothingLoggedError(HubbubError):
    pass


@dataclass
class Merged:
    boots: list[Boot]
    notes: list[str]
    missing: list[str]  # Nodes that were loaded, but not collected yet.
    damage: list[str] = field(default_factory=list)  # A sentence for each fetched log that has changed on the disk.


def collected_in(folder: Path) -> str | None:
    """The deployment whose earlier collection a folder holds, which the next one only adds to."""
    if not (folder / LOG_NAME).is_file():
        return None
    with open_log(folder) as log:
        return None if log.meta.replay_of else log.meta.deployment


def merge(deployment: Deployment, folder: Path, whole: bool = False) -> Merged:
    """With `whole`, the run also keeps the time in which its boards were gathered up."""
    is_again = collected_in(folder) == deployment.roster.id
    if not is_again:
        refuse_earlier_run(folder)
    damaged = _damaged_logs(deployment, folder)
    if damaged and is_again:
        cause = f"it is damaged or cut short since it was fetched, so the run in {folder} is left as it is."
        mend = (
            f"Restore it from {folder / 'logs'}, or collect its board again."
            " To merge what it still holds, name another folder with --out."
        )
        raise InputError(damaged[0], cause, mend)
    with open_log(deployment.plan_folder):  # Damage is named there, and not in its copy.
        pass
    with whole_log(folder) as draft, together():
        shutil.copyfile(deployment.plan_folder / LOG_NAME, draft / LOG_NAME)
        with edit_log(draft) as log:
            merged = _fill(log, deployment, whole)
            merged.damage = [f"{path} is damaged or cut short since it was fetched." for path in damaged]
            log.set_meta(notes=[*log.meta.notes, *merged.damage])
        (folder / "logs").mkdir(exist_ok=True)
        for path in (*deployment.folder.glob("logs/*.bin"), deployment.folder / ROSTER_NAME):
            copy_file(path, folder / path.relative_to(deployment.folder))
    return merged


def _damaged_logs(deployment: Deployment, folder: Path) -> list[Path]:
    """A roster of version 0.1.0 has no checksums. There, only an earlier collection shows that a log has shrunk."""
    damaged = []
    for number, board in enumerate(deployment.roster.boards):
        path = deployment.log_path(number)
        content, copy = path.read_bytes() if path.exists() else b"", folder / "logs" / path.name
        if board.fetched_crc is not None:
            is_damaged = zlib.crc32(content[: board.fetched_bytes]) != board.fetched_crc
        else:
            is_damaged = copy.is_file() and copy.stat().st_size > len(content)
        if is_damaged:
            damaged.append(path)
    return damaged


def _fill(log: RunLog, deployment: Deployment, whole: bool) -> Merged:
    plan, meta, boards = deployment.restore_plan(log), log.meta, deployment.roster.boards
    settings, sleep = plan.configs[0]["deployed"], plan.scenario.keys.sleep
    boots = _read(deployment)
    whole_boots = list(boots)
    heard_clocks = [clocks for clocks in find_heard_clocks(boots) if clocks.sender.node < len(plan.configs)]
    sleep_drift = sleep.drift_ppm / 1e6 if sleep else 0.0
    clock = next(Layout(*stored) for stored in meta.layouts if stored[:2] == (CLOCK.name, CLOCK.kind))
    clusters = align(boots, heard_clocks, settings["contact_ms"], sleep_drift, clock.fixed_bytes)
    replacements = Replacements(deployment, boots)
    heard_clocks = replacements.between_nodes(heard_clocks)
    logged = [replacements.as_node[boot] for boot in whole_boots if boot in replacements.as_node]

    tie_by_estimates(logged, settings, sleep_drift)
    every_s = settings["estimate_ms"] / 1000
    times_s, moments_s = _times(logged, every_s, settings["late_ms"] / 1000)
    sampled_s = [boot.to_s for boot in logged if _lacks_algorithm(boot)]  # Those have samples, but no estimates.
    if not len(moments_s) and "columns" in plan.configs[0]["source"]:  # A boot begins with a sample.
        sampled_s = [boot.to_s for boot in logged if _running(boot, 0)]
    if not len(moments_s) and not sampled_s:
        mend = "Let the boards run, and collect again."
        raise NothingLoggedError(deployment.name, "The logs hold no estimate yet.", mend)
    spans = [span for boot in logged for span in _running(boot, 0)]
    fetched = [(board.fetched_s, board.is_erased) for board in deployment.boards if board.fetched_s is not None]
    fetched_s, retired_s = ([at_s for at_s, is_erased in fetched if is_erased == wanted] for wanted in (False, True))
    end_s = last_s = max([*moments_s.tolist(), *sampled_s])
    if not whole and len(moments_s):
        end_s = last_whole_moment(moments_s, spans, every_s, fetched_s, _restarts(deployment, plan, logged), retired_s)
    is_rehearsed = all(board.mac == EMULATED_MAC for board in boards)
    if is_rehearsed and whole and min(fetched_s, default=0) >= meta.duration_s >= end_s + every_s:
        end_s = meta.duration_s  # It ran to its end, though no node was left to log that.

    rows = CollectedRows(plan, deployment.in_source_terms)
    unflushed_s = settings["flush_ms"] / 1000
    _log_starts_and_stops(rows, [(boot.node, *span) for boot in logged for span in _running(boot, unflushed_s)], end_s)
    for fault in plan.problem.sensor_faults:
        if fault.at_s <= end_s:
            rows.event(fault.at_s, None, fault.kind, nodes=fault.nodes, **fault.parameters)
    _read_rows(rows, whole_boots, dict(zip(logged, times_s, strict=True)), replacements, end_s)
    for node in range(deployment.planned, len(deployment.names)):
        if first := next((board for board in boards if board.node == node and board.is_loaded), None):
            rows.event(first.loaded_s or 0.0, node, "node_added", board=first.mac)
    missing = sorted(board.node for board in deployment.boards if board.fetched_s is None)
    for node in missing:
        rows.event(0.0, node, "log_gap", cause="not collected yet", records=None)
    if not is_rehearsed:  # In a rehearsal, it is the scenario's links that fail.
        for time_s, node in find_unheard(heard_clocks, end_s):
            rows.event(time_s, node, "unheard")
        if "movement" in meta.scenario:  # Real boards did not follow the random waypoints.
            log.tracks.store(None)
    notes = [*replacements.log_events(rows), *_unplaced_notes(rows, clusters, end_s)]
    replacements.add_nodes(log)
    if last_s > end_s:
        notes.append(
            f"The run is judged up to {end_s:,.12g} s, when its boards began to be gathered up. It has every sample,"
            f" and `hubbub collect --whole` also keeps the estimates up to {last_s:,.12g} s."
        )
    _write(log, rows, meta.timed)
    clock_s = max(settings["contact_ms"] / 1000 / CLOCKS_PER_CONTACT, sleep.every_s if sleep else 0)
    record_links(log, heard_clocks, clock_s, end_s)
    names = deployment.names
    if absent := [name for node, name in enumerate(names) if node in missing or not deployment.board_of(node)]:
        notes.append(f"No log yet from {listed(absent)}, so the right answer leaves out those nodes.")
    if behind := [names[board.node] for board in deployment.boards if _is_behind(board, end_s)]:
        notes.append(f"The logs of {listed(behind)} were collected before the end, so those nodes stop there.")
    started = deployment.roster.started
    assert started is not None
    of_nodes = [*map(deployment.board_of, range(len(names))), *(boards[number] for number in replacements.apart)]
    log.set_meta(
        deployment=deployment.roster.id,
        started=started.isoformat(timespec="seconds"),
        clock={"start": f"{started:%Y-%m-%d %H:%M:%S}", "speed": 1.0, "is_utc": True},
        ended_s=end_s,
        best_delivery=None,  # The links are now the measured ones.
        duration_s=end_s if end_s + every_s >= meta.duration_s else meta.duration_s,
        notes=[*meta.notes, "Clock times are UTC.", *notes],
        boards=[board and {"mac": board.mac, "firmware": board.firmware} for board in of_nodes],
    )
    log.commit()
    record_answers(log)
    return Merged(boots, notes, [names[node] for node in missing])


def _read(deployment: Deployment) -> list[Boot]:
    boots = []
    for number, board in enumerate(deployment.roster.boards):
        if deployment.log_path(number).exists():
            for boot in read_boots(deployment.log_path(number), board.node, number):
                boot.anchors += [(up_ms, time_s) for at, up_ms, time_s in board.anchors if at == boot.number]
                boots.append(boot)
    return boots


def _read_rows(
    rows: CollectedRows, boots: list[Boot], times_s: dict[Boot, Floats], replacements: Replacements, end_s: float
) -> None:
    """`times_s` are those of the records that each boot logged while its board was a node."""
    for number, own in groupby(boots, attrgetter("board")):
        own_boots, replacement = list(own), replacements.of_board.get(number)
        replaced = Replaced(replacement.at_s, replacements.next_node) if replacement else None
        reader = FlashLogReader(rows, own_boots[0].node, end_s, replaced)
        for boot in own_boots:
            known_s = times_s[replacements.as_node[boot]] if boot in replacements.as_node else np.zeros(0)
            later_s = boot.time_s([record[0] for record in boot.records[len(known_s) :]])
            reader.read(boot, np.concatenate([known_s, later_s]))
        if reader.has_set_apart:
            replacements.set_apart(number)


def _is_behind(board: Board, end_s: float) -> bool:
    """It ran on after its log was fetched."""
    return board.fetched_s is not None and not board.is_erased and board.fetched_s + _BEHIND_S < end_s


def _restarts(deployment: Deployment, plan: Plan, boots: list[Boot]) -> Restarts:
    joined_s: dict[int, float] = {}
    for boot in boots:
        for from_s, _ in _running(boot, 0):
            joined_s[boot.node] = min(from_s, joined_s.get(boot.node, from_s))
    sleep = plan.scenario.keys.sleep
    periods_s = _SETTLING_PERIODS * plan.configs[0]["period_ms"] / 1000
    settling_s = max(_SETTLING_S, periods_s, _SETTLING_CYCLES * sleep.every_s if sleep else 0)
    visits_s = [time_s for board in deployment.roster.boards for *_, time_s in board.anchors]
    return Restarts([*joined_s.values()], visits_s, settling_s)


def _times(boots: list[Boot], every_s: float, within_s: float) -> tuple[list[Floats], Floats]:
    """Each boot's records' times, with estimates at their common moments; and those moments."""
    times_s = [boot.time_s([record[0] for record in boot.records]) for boot in boots]
    picks = [np.isin([record[1] for record in boot.records], ESTIMATE_KINDS) for boot in boots]
    own_s = [times[pick] for times, pick in zip(times_s, picks, strict=True)]
    moments_s = gather(np.concatenate([np.zeros(0), *own_s]), every_s, within_s)
    parts = np.split(moments_s, np.cumsum([len(own) for own in own_s])[:-1]) if boots else []
    for boot, times, pick, part in zip(boots, times_s, picks, parts, strict=True):
        times[pick] = np.maximum(part, boot.from_s)
    return times_s, moments_s


def _lacks_algorithm(boot: Boot) -> bool:
    return any(kind == BACKED_OFF.kind and body[0] & NO_ALGORITHM for _, kind, body in boot.records)


def _running(boot: Boot, unflushed_s: float) -> list[tuple[float, float]]:
    """A gateway can pause a node. One that lost its power may have run on for as long as it need not flush."""
    if _lacks_algorithm(boot):
        return []
    orders = [(up_ms, struct.unpack("<i", body)[0] & 1) for up_ms, kind, body in boot.records if kind == ORDER.kind]
    # An order that it woke up to is logged as it starts, and one that it heard comes with its counters.
    kinds = [kind for _, kind, _ in boot.records]
    is_paused = bool(orders) and not orders[0][1] and kinds[kinds.index(ORDER.kind) + 1 :][:1] != [COUNTS.kind]
    edges, runs = [], False
    for up_ms, order in [(0, not is_paused), *orders, (boot.last_ms, 0)]:
        if order != runs:
            runs = not runs
            edges.append(float(boot.time_s(up_ms)))
    if edges and edges[-1] == boot.to_s and not boot.is_closed:
        edges[-1] += unflushed_s
    return [(start, stop + _UNSURE_S) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def _log_starts_and_stops(rows: CollectedRows, spans: list[tuple[int, float, float]], end_s: float) -> None:
    rows.event(0.0, None, "stop", nodes=list(range(len(rows.plan.configs))), planned=False, cause="not switched on yet")
    spans = sorted(spans)
    for (node, from_s, to_s), following in zip(spans, [*spans[1:], (-1, 0.0, 0.0)], strict=True):
        to_s = min(to_s, following[1]) if following[0] == node else to_s
        for time_s, kind in ((from_s, "start"), (to_s, "stop")):
            if time_s < end_s or (time_s == end_s and kind == "start"):
                rows.event(round(time_s, 4), None, kind, nodes=[node], planned=False)


def _unplaced_notes(rows: CollectedRows, clusters: list[Cluster], end_s: float) -> list[str]:
    notes, names = [], rows.plan.problem.names
    clusters = [found for found in clusters if found.from_s <= end_s and any(boot.board >= 0 for boot in found.boots)]
    unplaced = [cluster for cluster in clusters if not cluster.is_placed]
    for cluster in unplaced:
        nodes = sorted({boot.node for boot in cluster.boots})
        later_s = round(cluster.unsure_s, 3) if np.isfinite(cluster.unsure_s) else None
        rows.event(cluster.from_s, None, "unplaced", nodes=nodes, until_s=cluster.to_s, up_to_later_s=later_s)
    longest = [found for found in unplaced if found.to_s - found.from_s >= _UNPLACED_S_MIN]
    longest = sorted(longest, key=lambda found: found.from_s - found.to_s)[:_UNPLACED_NOTES]
    for cluster in longest:
        who = listed([names[node] for node in sorted({boot.node for boot in cluster.boots})])
        later = f"up to {_roughly(cluster.unsure_s)} later" if np.isfinite(cluster.unsure_s) else "later"
        notes.append(
            f"The time from {cluster.from_s:,.1f} s to {cluster.to_s:,.1f} s (nodes: {who}) cannot be placed in UTC:"
            f" no board ran between it and a deploy or collect. It stands as early as it can; it may be {later}."
        )
    if rest := len(unplaced) - len(longest):
        notes.append(f"Short intervals that cannot be placed in UTC: {rest:,}.")
    if (unsure_s := max((found.unsure_s for found in clusters if found.is_placed), default=0)) > _UNSURE_S:
        notes.append(f"Far from the host's visits, the boards' drift leaves UTC unsure by about {_roughly(unsure_s)}.")
    return notes


def _roughly(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.2g} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def _write(log: RunLog, rows: CollectedRows, timed: bool) -> None:
    log.inputs.create()
    if timed and not rows.is_sensed:  # A stored row counts from when its node had it.
        log.samples.set_times(rows.given_s)
    if rows.is_sensed:
        rows.sensed.move_to(log)
    rows.frames.sort(key=itemgetter(0))
    rows.records.sort(key=itemgetter(0))
    rows.move_to(log, rows.plan.setup.scaling)
