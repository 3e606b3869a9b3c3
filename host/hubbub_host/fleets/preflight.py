"""Before a run: whether the network is connected, and the run fits memory, channel, chip, line and battery."""

import math
from collections.abc import Iterator
from itertools import chain, takewhile

import numpy as np

from hubbub_host.base.wording import counted, duration, listed, printable
from hubbub_host.fleets.feeder import Feeder
from hubbub_host.fleets.life import Forecast
from hubbub_host.fleets.memory import memory_note, require_memory
from hubbub_host.fleets.own_errors import locating_interrupts
from hubbub_host.fleets.pace import check_period, chip_on, may_be_busy, processor_note, rows_a_second
from hubbub_host.planning.battery import capacities_mah, capacity_in_words, life_days, life_in_words
from hubbub_host.planning.plan import Plan
from hubbub_host.planning.told import from_links
from hubbub_host.scenario.links import (
    BUSY_SHARE,
    GOOD_LINK,
    good_links,
    graph_of,
    groups_of,
    heard_share,
    reaching_groups,
    uses_one_way_links,
)
from hubbub_sim.airtime import ACK_US, BYTE_US, FRAME_US
from hubbub_sim.emulator import Emulator, Settings

_RECORD_HEAD_BYTES = 6
_RECEPTION_BYTES = 9
_ASK_BYTES = 4
LINE_OUT_BYTES_S = 7500  # Of records: 11,000 characters of six bits, less each line's head and checksum.
LINE_IN_BYTES_S = 6000  # Of rows: each command waits for its receipt.
_TRIAL_BEACONS = 100
_LINKING_BEACONS = 12  # Links form in the first half of these, and some algorithms are silent until then.
_SETTLED_BEACONS = 40  # In the second half of these, the extra frames of a cold start are over.
_TRIAL_RECEPTIONS = 300_000
_TRIAL_CHIP_SPEED = 1e6  # So that no chip holds back the work that is wanted of it.
_SHARE_OF_EMULATED_RUN = 0.05
_EXCHANGE_US = 2 * (FRAME_US + 100 * BYTE_US + ACK_US)  # A generous question and its answer.
_PERIODS_IN_WINDOW_MIN = 4
_NAMES_SHOWN = 8
_LONG_RUN_CYCLES = 10_000
_NOTABLY_LONGER = 1.1


class Demand:
    """What a plan asks of the channel, the chips and the serial line: for each node, as rates while it is awake."""

    def __init__(self, plan: Plan, span_s: float, platform: str = "sim") -> None:
        """Emulate a short span and count its second half, on an ideal channel, which can carry more than a real one."""
        count, feeder = len(plan.configs), Feeder(plan)
        identity = {"key": "00" * 16, "run": 0}
        configs = [{key: config[key] for key in config if key != "field"} | identity for config in plan.configs]
        chip = chip_on(plan, platform)
        settings = Settings(plan.problem.seed, False, chip_time=chip.scaled(1 / _TRIAL_CHIP_SPEED))
        emulator = Emulator(configs, plan.problem.delivery, settings, feeder.rows_wanted)
        halfway_us: list[float] = []
        emulator.events.at(5e5 * span_s, lambda: halfway_us.extend(station.busy_us for station in emulator.stations))
        nodes = [emulator.start(node) for node in range(count)]
        for node in nodes:
            for sample in feeder.rows_at_boot(node.id):
                node.on_sample(sample)
        for time_s, number, sample in takewhile(lambda row: row[0] < span_s, feeder.timed_rows()):
            emulator.run_until(time_s)
            emulator.stations[number].give_sample(sample)
        emulator.run_until(span_s)

        sending_us, first_us, log_bytes, broadcasts = np.zeros((4, count))
        for time_s, sender, receiver, attempts, acks, frame in emulator.channel.sent:
            if time_s >= span_s / 2:
                airtime_us = FRAME_US + BYTE_US * len(frame)
                sending_us[sender] += attempts * airtime_us + acks * ACK_US
                first_us[sender] += airtime_us + (receiver is not None) * ACK_US
                log_bytes[sender] += _RECORD_HEAD_BYTES + len(frame)
                if receiver is None:
                    broadcasts[sender] += 1
                elif acks:
                    log_bytes[receiver] += _RECORD_HEAD_BYTES + _RECEPTION_BYTES
        for time_s, number, layout, _, vector in emulator.records:
            if time_s >= span_s / 2:
                log_bytes[number] += _RECORD_HEAD_BYTES + layout.fixed_bytes + layout.item_bytes * len(vector)
        senders, receivers = np.fromiter(chain(*plan.problem.delivery), np.int64).reshape(-1, 2).T
        chances = np.fromiter(plan.problem.delivery.values(), float)
        heard_us = sending_us + np.bincount(receivers, sending_us[senders] * heard_share(chances), count)
        passed = np.bincount(receivers, chances * broadcasts[senders], count)
        log_bytes += passed * (_RECORD_HEAD_BYTES + _RECEPTION_BYTES)
        work_us = np.subtract([station.busy_us for station in emulator.stations], halfway_us) * _TRIAL_CHIP_SPEED
        if platform in ("virtual", "boards"):  # On a desk a board decrypts every broadcast, and then filters it.
            work_us += (broadcasts.sum() - broadcasts - passed) * chip.other_frame_us
        self.busy = work_us / (5e5 * span_s)
        estimate_bytes = 2 * _RECORD_HEAD_BYTES + _ASK_BYTES + 1 + 4 * plan.setup.estimate_words
        self.log_bytes_s = log_bytes * 2 / span_s + estimate_bytes * 1000 / plan.scenario.keys.log.every_ms
        self.sending = sending_us / (5e5 * span_s)  # Its share of the time, with retries and acknowledgements.
        self.first_tries = first_us / (5e5 * span_s)  # The same where no frame is lost, as on a desk.
        self.heard = heard_us / (5e5 * span_s)  # The airtime of itself and all that it hears.


def check(plan: Plan, platform: str, extra_ms: float = 0.0) -> list[str]:
    """Lines for the user; those of trouble begin "Warning". `platform` is a Platform, or "field".

    `extra_ms` is how long a deployed board is awake in a cycle for its samples and its log.
    """
    if plan.scenario.keys.network.is_in_rounds:
        return _rounds(plan, platform)
    if plan.scenario.keys.gateway and platform in ("virtual", "boards"):
        mend = "Remove the table, or use --on sim. With boards, use `hubbub deploy` and `hubbub gateway`."
        raise plan.scenario.source.error("gateway", "this table rehearses a gateway in the emulator.", mend)
    if platform != "sim":
        check_period(plan)
    with locating_interrupts(plan):
        if platform != "sim":
            require_memory(plan, is_deployed=platform == "field")
        demand = _demand(plan, platform)
    lines = [
        _connection(plan),
        *(told.sentence for told in from_links(plan)),
        _channel(plan, platform, demand),
        processor_note(plan, platform, demand.busy if demand else None),
    ]
    if platform == "sim" and plan.setup.module_source is None:  # A user's code is tried only once it has run well.
        lines.append(memory_note(plan))
    if demand and platform in ("virtual", "boards"):
        lines.append(_line(plan, demand))
    if plan.capacities_mah or platform == "field":
        lines += [_battery(plan, platform, demand, extra_ms), *_sleep_warnings(plan)]
    if plan.outputs_file:
        from hubbub_host.fleets.emulated_outputs import trial_warnings  # Its stand-ins are slow to import.

        lines += trial_warnings(plan, platform == "sim")
    return [line for line in lines if line]


def _rounds(plan: Plan, platform: str) -> list[str]:
    if platform != "sim":
        from hubbub_host.fleets.own_checks import refuse_rounds

        refuse_rounds(plan)
    period_ms = plan.scenario.algorithm.period_ms
    rounds = counted(math.ceil(round(1000 * plan.problem.duration_s / period_ms, 9)), "synchronous round")
    return [_connection(plan), f"The run has {rounds} of {period_ms:,} ms, in which nothing is lost."]


def _demand(plan: Plan, platform: str) -> Demand | None:
    """None where the emulated run itself would be slowed by a trial, and channel and chips have room to spare."""
    period_s, beacon_s = plan.configs[0]["period_ms"] / 1000, plan.beacon_ms / 1000
    span_s = beacon_s * np.clip(_TRIAL_RECEPTIONS / (len(plan.problem.delivery) or 1), _LINKING_BEACONS, _TRIAL_BEACONS)
    if platform == "sim":
        senders = getattr(plan.scenario.algorithm, "tokens", None) or plan.problem.most_heard() + 1
        is_shared = plan.scenario.keys.network.channel == "shared"
        if not (is_shared and senders * _EXCHANGE_US / 1e6 / period_s >= BUSY_SHARE) and not may_be_busy(plan, senders):
            return None
        span_s = min(span_s, max(plan.problem.duration_s * _SHARE_OF_EMULATED_RUN, _SETTLED_BEACONS * beacon_s))
    try:
        return Demand(plan, min(span_s, plan.problem.duration_s), platform)
    except Exception:
        if plan.setup.module_source is None:
            raise
        return None  # The user's own algorithm has failed. The run will say where.


def _good_groups(plan: Plan) -> list[list[int]]:
    return groups_of(graph_of(len(plan.problem.names), good_links(plan.problem.delivery)))


def _connection(plan: Plan) -> str:
    names, groups = plan.problem.names, _good_groups(plan)
    if len(groups) > 1 and plan.problem.is_in_rounds and uses_one_way_links(plan.configs[0]):
        groups = reaching_groups(range(len(names)), [pair for pair, exists in plan.problem.delivery.items() if exists])
    at_first = " at first" * bool(plan.problem.link_changes)
    if len(groups) == 1:
        return f"The network of {counted(len(names), 'node')} is connected{at_first}."
    apart = listed((names[node] for node in sorted(chain(*groups[1:]))), _NAMES_SHOWN)
    return (
        f"Warning: the network is in {len(groups):,} parts{at_first}. No link of {GOOD_LINK:.0%} or more both ways "
        f"joins these to the largest: {apart}."
    )


def _channel(plan: Plan, platform: str, demand: Demand | None) -> str:
    if platform == "sim" and plan.scenario.keys.network.channel != "shared":
        return ""
    if demand is None:
        return "The channel can carry the run." * (platform == "sim")
    if platform in ("virtual", "boards"):
        share, where = float(demand.first_tries.sum()), "on a desk, where each board hears all"
    else:
        share, where = float(demand.heard.max()), f"around node {printable(plan.problem.names[demand.heard.argmax()])}"
    shown = f"about {share:.0%}" if share >= 0.01 else "under 1%"
    if share < BUSY_SHARE:
        return f"The channel can carry the run, which takes {shown} of the time {where}."
    return f"Warning: the run wants the channel for {shown} of the time {where}. Raise algorithm.period_ms."


def _line(plan: Plan, demand: Demand) -> str:
    inward = rows_a_second(plan).max() * (2 + 4 * plan.samples.shape[1]) / LINE_IN_BYTES_S
    outward = demand.log_bytes_s.max() / LINE_OUT_BYTES_S
    if inward > 1:
        return (
            f"Warning: a board's rows need {inward:.0%} of its serial line, and will be late. Give it fewer a second."
        )
    if outward > 1:
        return (
            f"Warning: the busiest board's log needs about {outward:.0%} of its serial line, so frames will be missing "
            "from it. Raise algorithm.period_ms or log.every_ms."
        )
    return f"The serial lines can carry the run, which takes about {max(inward, outward, 0.01):.0%} of the busiest."


def _battery(plan: Plan, platform: str, demand: Demand | None, extra_ms: float) -> str:
    keys, run_s = plan.scenario.keys, plan.problem.duration_s
    capacities = np.array(capacities_mah(keys.battery, plan.problem), dtype=float)
    if np.isnan(capacities).all():
        return "All nodes are on mains."

    forecast = Forecast(plan, demand.sending if demand else np.zeros(len(capacities)), extra_ms)
    charges = forecast.charge_mah(run_s)
    lives = life_days(capacities, run_s, charges)  # As after the run: at its mean current.
    node = int(np.nanargmin(lives))
    whose = f" of node {printable(plan.problem.names[node])}" * (len(np.unique(capacities)) > 1)
    life = f"{capacity_in_words(capacities[node])} mAh{whose} last about {life_in_words(lives[node])}"
    life += f", awake {forecast.awake_s(run_s).max() / run_s:.2%} of the time" if keys.sleep else " without sleep"
    long_s = _LONG_RUN_CYCLES * keys.sleep.every_s if keys.sleep else run_s
    longest = float(np.nanmin(life_days(capacities, long_s, forecast.charge_mah(long_s))))
    if longest > _NOTABLY_LONGER * lives[node]:
        life += f" (nodes wake for longer at first, so a long run would give {life_in_words(longest)})"
    short = int(np.sum(charges > capacities))
    if not short:
        return f"The battery outlasts the run: {life}."
    effect = f"{counted(short, 'node')} will stop"
    if platform in ("virtual", "boards"):
        effect = "Here the boards have their cables' power, and run on"
    elif not keys.has_batteries:
        effect = "A rehearsal shows that only with a [battery] table"
    elif any(fault.kind == "recharge" for fault in plan.faults):
        effect += " unless recharged in time"
    mend = "Raise sleep.every_s" if keys.sleep else "Add a [sleep] table"
    return f"Warning: {life}, but the run takes {duration(run_s)}. {effect}. {mend}, or state a larger [battery]."


def _sleep_warnings(plan: Plan) -> Iterator[str]:
    keys = plan.scenario.keys
    period_ms = plan.scenario.algorithm.period_ms
    if keys.sleep and len(_good_groups(plan)) > 1:
        yield "Warning: nodes that are apart from the rest keep searching for them, and so run out far sooner."
    if keys.sleep and 1000 * keys.sleep.awake_s < _PERIODS_IN_WINDOW_MIN * period_ms:
        yield (
            f"Warning: a window of {duration(keys.sleep.awake_s)} is short beside a period of {period_ms:,} ms, so "
            "news will take many windows to spread. Lower algorithm.period_ms."
        )
