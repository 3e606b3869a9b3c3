"""The table and the outbox of `average`, against plain dicts."""

from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from hubbub_node.algorithms.averaging.outbox import Outbox
from hubbub_node.algorithms.averaging.table import BIAS, HAS_READING, Table
from hubbub_node.maths.wide import LINEAR

NODES = 140
NUMBERS = st.sampled_from([0, 1, 7, 8, 127, 128, 139])
ENTRIES = st.tuples(st.integers(0, 0xFFFF // NODES - 1), st.none() | st.integers(-LINEAR, LINEAR))


def put(table, node, version, reading):
    stored = 0 if reading is None else reading + BIAS
    table.put(node, [version * NODES + node, (reading is not None) * HAS_READING | stored >> 16, stored & 0xFFFF], 0)


@given(st.lists(st.tuples(NUMBERS, ENTRIES | st.sampled_from(["drop", "call"]))))
def test_the_mean_is_exact_and_the_summary_depends_only_on_the_current_entries(steps):
    table, held, current = Table(NODES), {}, {}
    for node, step in steps:
        if step == "call":
            table.age()
            current.clear()
        elif step == "drop":
            table.drop(node)
            held.pop(node, None), current.pop(node, None)
        else:
            put(table, node, *step)
            held[node] = current[node] = step
    readings = [reading for _, reading in held.values() if reading is not None]
    assert abs(table.mean() - Fraction(sum(readings), len(readings))) <= 0.5 if readings else table.mean() is None
    assert (table.members, table.current) == (len(held), len(current))
    codes = [table.summary[node // 8] >> 2 * (node % 8) & 3 for node in range(NODES)]
    assert codes == [1 + current[node][0] % 3 if node in current else 0 for node in range(NODES)]
    fresh = Table(NODES)
    for node in sorted(current):
        put(fresh, node, *current[node])
    assert table.checks == fresh.checks


def test_the_sums_of_the_largest_network_stay_small_integers_on_a_board():
    table = Table(4000)
    for node in range(4000):
        table.put(node, [node, HAS_READING | 0x1FFF, 0xFFFF], 0)
    assert table.mean() == BIAS - 1
    assert (3999 << 16) + table._low_sum + 2000 < 2**30


@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from([1, 2, "overhear", "pop"]))))
def test_the_outbox_gives_each_entry_that_is_still_owed_once(steps):
    outbox, owed = Outbox(5), {}
    for node, step in steps:
        if step == "overhear":
            outbox.overhear(node)
            owed = {other: left for other, copies in owed.items() if (left := copies - (other == node))}
        elif step != "pop":
            outbox.add(node, step)
            owed[node] = max(owed.get(node, 0), step)
        elif owed:
            del owed[outbox.pop()]
        assert outbox.count == len(owed)
