"""The gateway's orders and rounds, and the survey, in the emulator."""

from collections import Counter

import numpy as np
import pytest

from field_rig import Field, both_ways, grid, line, room
from hubbub_host.field.survey import LinkCounts
from hubbub_host.runlog.records import Statuses

with_and_without_sleep = pytest.mark.parametrize(("sleep", "round_s"), [({}, 300), (None, 5)])


def deployed(count, links, sleep, round_s, **settings):
    field = Field(count, links | both_ways([(0, count)]), sleep, **settings)
    field.start(within_s=round_s).run(5 * round_s)
    return field


def algorithms_frames(field, from_s):
    return [frame for frame in field.emulator.channel.sent if frame[0] > from_s and frame[5][1] > 7]


@with_and_without_sleep
def test_a_gateway_starts_and_later_another_stops_a_line_of_twelve(sleep, round_s):
    field = deployed(12, line(12), sleep, round_s, held=True)
    assert not algorithms_frames(field, 0)
    field.attach(run=True)
    field.run(8 * round_s)
    latest = {status.node: status for status in field.statuses()}
    assert [(latest[node].hops, latest[node].raw_estimate) for node in range(12)] == [
        (n + 1, [5500]) for n in range(12)
    ]
    assert all(status.is_running for status in latest.values())

    field.detach()
    field.run(2 * round_s)
    from_s = field.time_s
    field.run(3 * round_s)
    assert {frame[5][1] for frame in field.emulator.channel.sent if frame[0] > from_s}.isdisjoint({5, 6, 7})
    assert algorithms_frames(field, from_s)

    field.attach(run=False)  # It knows nothing of the first one's orders and rounds.
    field.run(3 * round_s)
    latest = {status.node: status for status in field.statuses(from_s)}
    assert [latest[node].is_running for node in range(12)] == [False] * 12
    field.detach()
    from_s = field.time_s
    field.start([5]).run(4 * round_s)  # An order outlives a reset.
    assert not algorithms_frames(field, from_s)


@with_and_without_sleep
def test_a_node_that_was_off_gets_the_order_from_its_neighbours(sleep, round_s):
    field = deployed(4, line(4), sleep, round_s)
    field.emulator.stop(3)
    field.attach(run=False)
    field.run(3 * round_s)
    field.detach()
    field.start([3])
    assert field.layer(3).order == 1
    field.run(max(2 * round_s, 70))
    assert field.layer(3).order == 2


def test_a_gateway_that_only_watches_changes_no_order():
    field = deployed(3, line(3), None, 5)
    field.attach()
    field.run(20)
    assert {status.health["order"] for status in field.statuses()} == {1}


@pytest.mark.parametrize(
    ("count", "links", "least"),
    [
        (40, both_ways((a, b) for a in range(40) for b in range(a)), 0.99),
        (6, line(6) | {(6, 4): 1.0, (0, 5): 1.0}, 0.99),  # The first call that they hear is a dead end.
        (6, line(6, 0.3), 0.97),
    ],
    ids=["a crowd", "one-way links", "weak links"],
)
def test_most_statuses_arrive_in_each_round(count, links, least):
    seeds, in_time = range(1, 2 + 30 // count), 0  # In a small network, one unlucky link is a large share.
    for seed in seeds:
        field = deployed(count, links, {}, 300, seed=seed)
        field.attach()
        field.run(9.5 * 300)
        arrived = Counter((status.round, status.node) for status in field.statuses())
        assert set(arrived.values()) == {1}
        in_time += sum(2 <= number <= 8 for number, _ in arrived)  # The first may begin as a window closes.
    assert in_time >= least * 7 * count * len(seeds)


def closing_early(count, links):
    field = Field(count, links | both_ways([(0, count)]), {"close_early": True}, period_ms=125).start()
    field.run(8.5 * 300)
    field.attach()
    return field


def rounds_and_awake_s(field, cycles):
    """Who answered in each cycle, and the most that a node was awake in one, on average."""
    before, answered = np.array(field.all_awake_s()), []
    for _ in range(cycles):
        field.run(300)
        answered.append({status.node: status.raw_estimate for status in field.statuses(field.time_s - 300)})
    return answered, max(field.all_awake_s() - before) / cycles


def test_a_round_reaches_further_than_a_flag_can_in_one_short_window():
    field = closing_early(20, line(20, 0.5))
    field.run(5 * 300)
    assert [len(answered) for answered in rounds_and_awake_s(field, 3)[0]] == [20] * 3


def test_statuses_hold_this_windows_answer_and_nodes_sleep_when_the_round_is_over_even_if_one_is_dead():
    field = closing_early(9, grid(3, 3, 0.9))
    field.run(300)
    for node in range(9):
        field.layer(node).on_sample([9000 * node])
    answered, awake_s = rounds_and_awake_s(field, 3)
    assert answered == [{node: [36_000] for node in range(9)}] * 3
    assert awake_s < 1.1  # A whole window would be 4 s.
    field.emulator.stop(8)
    field.run(4 * 300)
    answered, awake_s = rounds_and_awake_s(field, 8)
    assert [len(nodes) for nodes in answered] == [8] * 8
    assert awake_s < 1.8
    field.start([8]).run(3 * 300)
    assert len(rounds_and_awake_s(field, 1)[0][0]) == 9


def test_a_gateway_takes_statuses_no_faster_than_its_cable_carries_them():
    field = closing_early(20, room(21, 1.0))
    field.run(2 * 300)
    time_s = np.array([record[0] for record in field.records("status_part")])
    assert len(time_s) == 40
    part_bytes, line_bytes_a_s, buffer_bytes = 16 + 4 * 11, 115_200 / 10 * 3 / 4, 320
    assert (6 * part_bytes - (time_s[5:] - time_s[:-5]) * line_bytes_a_s).max() <= buffer_bytes


@with_and_without_sleep
def test_a_survey_measures_each_directed_link(sleep, round_s):
    rng = np.random.default_rng(1)
    links = {(a, b): round(rng.uniform(0.4, 1), 2) for a in range(12) for b in range(12) if 0 < abs(a - b) <= 4}
    links[11, 0] = 0.2
    field = deployed(12, links, sleep, round_s, held=True)
    field.attach(probes=300)
    field.run(4 * round_s + 70)
    counts, number = LinkCounts(list("abcdefghijkl"), 300), field.records("round")[-1][3][2]
    for status in field.statuses():
        counts.take(status, number)
    assert counts.nodes == list(range(12))
    errors = [chance - links.get((a, b), 0) for (a, b), chance in counts.links().items() if chance or (a, b) in links]
    assert len(errors) == len(links)
    assert max(np.abs(errors)) < 0.12  # Four standard deviations.
    assert -0.04 < np.mean(errors) < 0.01  # A few probes collide.


def test_a_node_that_joins_a_survey_late_is_not_taken_for_badly_linked():
    field = deployed(3, line(3, 1.0), None, 5)
    field.emulator.stop(2)
    field.attach(probes=100)
    field.run(4)
    field.start([2]).run(20)
    counts = LinkCounts(["a", "b", "c"], 100)
    for status in field.statuses():
        counts.take(status, field.records("round")[-1][3][2])
    assert (counts.nodes, counts.late) == ([0, 1], {2})
    assert "Not measured, as they did not answer or began too late: c." in counts.summary()


def test_a_status_that_lost_a_part_is_dropped():
    statuses, health = Statuses(), [1, 1, 9, 9, 2, 0, 0, -1, -1, 20]
    assert statuses.take((7, 0, 1, 0, 3), [*health, *range(14)]) is None
    assert statuses.take((7, 0, 1, 2, 3), [1]) is None
    assert statuses.take((8, 0, 1, 0, 2), [*health, *range(14)]) is None
    assert statuses.take((8, 0, 1, 1, 2), range(14, 20)).raw_estimate == list(range(20))


@with_and_without_sleep
def test_a_new_gateway_gets_past_rebooted_nodes_that_know_no_earlier_round(sleep, round_s):
    field = deployed(6, line(6), sleep, round_s)
    field.attach(probes=20)
    field.run(25 * round_s)
    field.detach()
    field.start([0, 1]).run(3 * round_s)
    from_s = field.time_s
    field.attach(probes=40)
    field.run(4 * round_s)
    counts = LinkCounts(list("abcdef"), 40)
    for status in field.statuses(from_s):
        counts.take(status, field.records("round")[-1][3][2])
    assert counts.nodes == list(range(6))
    assert [chance > 0.55 for (a, b), chance in counts.links().items() if abs(a - b) == 1] == [True] * 10
