"""Nodes that stay apart, surplus tokens, and advice that must fit its run."""

import numpy as np
import pytest

from hubbub_host.analysis.causes import causes
from hubbub_host.analysis.why import explain
from hubbub_host.runlog.log import open_log
from running import Run, changed, write_csv

APART, SURPLUS, TOO_SOON = "The nodes did not all link up", "Too many tokens", "The run ended too soon"
WEAK = "Only weak links join the group"
LINE = {"kind": "line", "nodes": 5, "delivery": 1.0}
FIT = {"weights": [1.0, -0.5], "rows": 20}
FIVE = {"values": [1.0, 2.0, 4.0, 9.0, 14.0]}


def serious(run, *statements, events=(), **meta):
    """The texts of the serious causes by title, once the log has been changed."""
    outcome = changed(run, *statements, events=events, **meta)
    return {cause.title: cause.text for cause in causes(outcome) if cause.serious}


@pytest.fixture
def walk(tmp_path):
    return Run(tmp_path, duration_s=30, network=LINE, measurements=FIT, algorithm={"name": "token-lms"})


@pytest.mark.parametrize(("dropped_s", "told"), [(10, True), (29, False)])
def test_a_link_that_one_end_gave_up_long_ago_divides_the_nodes(walk, dropped_s, told):
    found = serious(walk, events=[(dropped_s, 2, "link", {"neighbour": 3, "up": 0})])
    assert list(found) == [APART] * told
    assert not told or ("nodes 4, 5 to 3 others" in found[APART] and "2 parts" in found[APART])


def test_missing_link_events_prove_nothing_in_a_log_with_gaps(walk):
    assert APART in serious(walk, "DELETE FROM events WHERE kind = 'link'")
    assert APART not in serious(walk, events=[(1, 2, "log_gap", {})])


@pytest.mark.parametrize("electing", [False, True])
def test_a_second_token_is_told_unless_an_election_is_under_way(walk, electing):
    state = {"token": 0, "epoch": 0, "leader": 4, "hops": 7, "held": 1, "handing_to": 0xFFFF}
    events = [(30, node, "token_state", state) for node in (0, 4)]
    events += [(29, 0, "token_issued", {"token": 0, "epoch": 1, "hops": 7})] * electing
    found = serious(walk, "DELETE FROM events WHERE kind = 'token_state'", events=events)
    assert list(found) == [SURPLUS] * (not electing)
    assert electing or "5 nodes ends with 2 tokens, where algorithm.tokens is 1" in found[SURPLUS]


@pytest.mark.parametrize("name", ["token-lms", "rl-gossip", "average", "push-sum", "flow-updating"])
@pytest.mark.parametrize("last", [None, "heal", "reboot", "stop"])
def test_a_partition_or_a_late_fault_is_not_blamed_on_the_nodes(tmp_path, name, last):
    faults = [{"at_s": 8, "kind": "cut", "nodes": [1, 2]}]
    faults += [{"at_s": 59.9, "kind": last, "nodes": [1, 2] if last == "heal" else [4]}] * bool(last)
    measurements = FIT if name == "token-lms" else FIVE
    run = Run(tmp_path, duration_s=60, network=LINE, measurements=measurements, algorithm={"name": name}, faults=faults)
    assert not {APART, SURPLUS} & set(serious(run))


@pytest.mark.parametrize(("middle", "told"), [(0.2, True), (0.3, False)])
def test_a_weak_link_that_holds_a_wrong_group_together_is_named(tmp_path, middle, told):
    run = Run(tmp_path, duration_s=20, network=LINE, measurements=FIVE)
    weaken = f"UPDATE links SET delivery = {middle} WHERE sender = 1 AND receiver = 2"
    assert not serious(run, weaken)
    found = serious(run, weaken, "UPDATE estimates SET estimate = 0")
    assert (WEAK in found) == told
    assert not told or ("into 2 parts" in found[WEAK] and "nodes 2, 3, delivers 20%" in found[WEAK])


def test_a_run_that_was_cut_short_is_not_told_to_be_longer(tmp_path):
    run = Run(tmp_path, duration_s=4, network=LINE, measurements=FIVE, algorithm={"name": "rl-gossip"})
    assert list(serious(run)) == [TOO_SOON]
    assert not serious(run, "UPDATE meta SET value = '600' WHERE key = 'duration_s'")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("def on_reading(self, value): self.estimate = value", ["The algorithm sent no frames"]),
        ("def on_period(self): self.broadcast('hi')", ["The algorithm gave no estimate"]),
        ("estimate = 0\n    def on_period(self): self.broadcast('hi')", ["The error stopped falling"]),
    ],
)
def test_a_users_algorithm_that_time_would_not_mend(tmp_path, body, expected):
    head = "from hubbub_node.user import Algorithm\nclass Mine(Algorithm):\n    def on_hi(self, sender): pass\n    "
    (tmp_path / "mine.py").write_text(head + body)
    run = Run(tmp_path, duration_s=5, network=LINE, measurements=FIVE, algorithm={"name": "mine.py"})
    assert list(serious(run)) == expected


def test_why_tells_a_clipped_row_from_saturation(tmp_path):
    lux = np.random.default_rng(2).uniform(size=400)
    file = write_csv(tmp_path / "light.csv", node=np.arange(400) % 5 + 1, lux=np.r_[1000, lux[1:]], value=2 + lux)
    measurements = {"file": file, "regressors": ["lux"], "intercept": True, "ranges": {"lux": [0, 1]}}
    run = Run(tmp_path, duration_s=10, network=LINE, measurements=measurements, algorithm={"name": "diffusion-lms"})
    assert not run.summary["saturations"]
    with open_log(run.folder) as log:
        assert "had no result: its group held a row too far beyond" in explain(log, 3, 9)[0]


def test_a_fit_whose_noise_drowns_in_rounding_is_told_so_and_its_parts_converge(tmp_path):
    rng = np.random.default_rng(4)
    size = np.where(np.arange(300) % 7, 10, 1e6)
    u, v = size * rng.uniform(1, 2, 300), rng.normal(size=300)
    rows = {"node": np.arange(300) % 5 + 1, "u": u, "v": v, "value": 3 * u + v + rng.normal(0, 0.01, 300)}

    def run_of(kept):
        file = write_csv(tmp_path / "rows.csv", **{name: column[kept] for name, column in rows.items()})
        measurements = {"file": file, "regressors": ["u", "v"], "intercept": True}
        return Run(tmp_path, duration_s=60, network=LINE, measurements=measurements, algorithm={"period_ms": 50})

    assert list(serious(run_of(size > 0))) == ["The rows' noise is too fine for 32 bits"]
    assert run_of(size == 10).summary["converged_s"] is not None
