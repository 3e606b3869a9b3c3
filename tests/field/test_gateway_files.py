"""What the gateway makes of the nodes' statuses, and what it keeps of them."""

import errno
import os
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateways import CYCLE_S, GREENHOUSE, START_S, Site
from hubbub_host.base.errors import HubbubError, WriteError
from hubbub_host.field.gateway import growing_csv
from hubbub_host.field.gateway.claim import only_gateway
from hubbub_host.field.gateway.network import News
from hubbub_host.field.roster import BOOTS_PER_BOARD, Board


def kept(site):
    return pd.read_csv(site.network.journal.path, dtype={"node": str, "sample": str})


def told(news):
    return [(event.kind, event.nodes) for event in news.events]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A site, and the statuses of three of its rounds."""
    site = Site(tmp_path_factory.mktemp("site"))
    return site, [site.statuses() for _ in range(3)]


@pytest.fixture
def site_and_rounds(recorded):
    site = recorded[0]
    for path in site.deployed.folder.glob("gateway*.csv"):
        path.unlink()
    site.notices.clear()
    site.restart_host()
    return recorded


def test_a_round_brings_every_column_with_its_digits_its_time_and_the_answer(site_and_rounds):
    site, rounds = site_and_rounds
    site.round(rounds[0])
    rows, celsius = kept(site), [20.1, 21.1, 22.1]
    assert (list(rows.celsius), list(rows.humidity), list(rows.battery_v)) == (celsius, [50, 60, 70], [3.7] * 3)
    right = [[np.mean(it), max(it), np.std(it), 3] for it in (celsius, [50, 60, 70])]
    assert site.network.answer() == pytest.approx(np.ravel(right), abs=1e-4)
    assert rows[site.deployed.meta.columns].to_numpy() == pytest.approx(np.tile(np.ravel(right), (3, 1)), abs=1e-4)
    sampled_s = [stamp.timestamp() - START_S for stamp in pd.to_datetime(rows.sampled_utc)]
    assert all(2 * CYCLE_S - 15 < time_s < 2 * CYCLE_S for time_s in sampled_s)  # Just before the window.


def test_a_sample_that_comes_again_is_kept_once_wherever_a_power_cut_tears_the_file(site_and_rounds):
    site, rounds = site_and_rounds
    path = site.network.journal.path
    for arrivals in (rounds[0], rounds[0], rounds[1]):
        site.round(arrivals)
    whole = path.read_bytes()
    assert (len(kept(site)), kept(site)["sample"].count()) == (9, 6)
    last_line = whole.rindex(b"\n", 0, -1) + 1

    @settings(max_examples=40)
    @given(st.integers(0, len(whole)) | st.integers(len(whole) - 30, len(whole)), st.sampled_from([0, 0, 700]))
    def tear(size, zeros):
        path.write_bytes(whole[:size] + bytes(zeros))
        site.restart_host()
        for arrivals in rounds:
            site.round(arrivals)
        assert path.read_bytes().startswith(whole[: whole.rfind(b"\n", 0, size) + 1])
        samples = kept(site).dropna(subset="sampled_utc")
        assert len(samples) == samples["sample"].nunique() == samples.celsius.count() == 9

    tear()
    path.write_bytes(whole[: last_line + 30])
    site.restart_host()
    assert "Dropped the torn last line" in site.notices[-1]


@pytest.mark.parametrize(
    ("saved", "is_set_aside"),
    [
        (lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"), False),
        (lambda text: text.rstrip(), False),
        (lambda text: text + b"\n\n", False),
        (lambda text: text.replace(b",", b";").rstrip(), True),
    ],
    ids=["windows", "no line end", "empty lines", "semicolons"],
)
def test_a_file_that_was_saved_by_hand_loses_nothing(site_and_rounds, saved, is_set_aside):
    site, rounds = site_and_rounds
    site.round(rounds[0])
    path = site.network.journal.path
    path.write_bytes(text := saved(path.read_bytes()))
    site.restart_host()
    site.round(rounds[0])
    site.restart_host()
    site.round(rounds[0])
    site.round(rounds[1])
    assert (path.with_name("gateway-old-1.csv") if is_set_aside else path).read_bytes().startswith(text)
    assert kept(site)["sample"].count() == (3 if is_set_aside else 6)


def test_rows_wait_while_the_disk_is_full_and_only_so_many(site_and_rounds, monkeypatch):
    site, rounds = site_and_rounds
    monkeypatch.setattr(growing_csv, "WAITING_MAX", 6)
    site.restart_host()
    site.round(rounds[0])

    def refuse(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", refuse)
        site.round(rounds[0])
        site.round(rounds[1])
        with pytest.raises(WriteError, match="6 rows could not be written"):  # As the gateway ends.
            site.network.journal.check_written()
    site.round(rounds[2])
    assert (len(kept(site)), kept(site)["sample"].nunique()) == (9, 9)
    assert ["No space left" in site.notices[0], "3 rows did not fit" in site.notices[1]] == [True] * len(site.notices)


def test_a_node_is_not_called_silent_while_the_rounds_still_reach_further(site_and_rounds):
    site, rounds = site_and_rounds
    nearest_first = sorted(rounds[0], key=lambda arrived: arrived.status.hops)
    events = [told(site.round(nearest_first[:count])) for count in (1, 1, 1, 2, 2, 2, 2, 2)]
    assert events == [[]] * 7 + [[("silent", [2])]]


def test_a_sample_that_is_one_wrap_of_the_clock_later_is_another(site_and_rounds):
    site, rounds = site_and_rounds
    first = rounds[0][0]
    health = first.status.health | {"up_s": first.status.health["up_s"] + 2**30 // 1000}
    later = first._replace(status=replace(first.status, health=health))
    assert [site.round([arrived]).reports[0].is_new for arrived in (first, first, later)] == [True, False, True]


def test_a_senseless_sample_costs_no_more_than_itself(site_and_rounds):
    site, rounds = site_and_rounds
    first = rounds[0][0]

    @settings(max_examples=40)
    @given(st.binary(max_size=60), st.integers(0, 40))
    def read(noise, kept_bytes):
        status = replace(first.status, sample=first.status.sample[:kept_bytes] + noise)
        assert site.round([first._replace(status=status)]).reports[0].estimate[0] == pytest.approx(21.1)

    read()
    assert kept(site).utc.notna().all()


def test_names_stay_text_and_apart_and_a_new_column_widens_the_file(tmp_path):
    site = Site(tmp_path, ["=1+1", "'=1+1", "a,b"])
    site.round()
    site.readings[1] |= {"node": 1.5, "=cmd": 2, "two\nlines": 3, "two lines": 4}
    site.round()
    rows = kept(site)
    assert rows.node.nunique() == 3 and not rows.node.str.startswith("=").any()
    assert set(rows.iloc[4][["node (2)", "'=cmd", "two lines", "two lines (2)"]]) == {1.5, 2, 3, 4}
    assert (list(rows.celsius), rows.columns[-1], rows["sample"].nunique()) == ([20.1, 21.1, 22.1] * 2, "sample", 6)


def test_it_says_when_a_node_dies_or_returns_and_when_a_sensor_is_silent_or_stuck(tmp_path):
    site = Site(tmp_path, "1234")
    site.round()
    site.emulator.stations[3].switch_off()
    site.readings[1] = {"humidity": 60}
    events = []
    for cycle in range(11):
        for node in range(3):
            site.readings[node]["humidity"] += 1
        site.readings[0]["celsius"] = 10 + cycle
        events += [(cycle, *event) for event in told(site.round())]
    assert [event[1:] for event in events] == [("sensor_fault", [1]), ("silent", [3]), ("sensor_fault", [2])]
    assert [event[0] for event in events[:2]] == [2, 3]  # The third failed read, and the fourth missed round.
    faults = [site.network.latest[node].faults for node in range(3)]
    assert faults == [[], ["celsius is silent"], ["celsius is stuck"]]
    assert "read() gave no celsius" in kept(site).query("node == '2'").trouble.iloc[-1]
    assert site.network.answer()[0] == pytest.approx((20 + 22.1) / 2, abs=1e-4)

    site.emulator.stations[3].switch_on()
    site.readings[1]["celsius"] = 5
    events = [event for _ in range(3) for event in told(site.round())]
    assert sorted(events) == [("restarted", [3]), ("returned", [3]), ("sensor_well", [1])]
    assert site.network.answering == [0, 1, 2, 3]


def test_stored_rows_are_brought_as_they_fall_due(tmp_path):
    rows = [f"{time_s},{node},{node + time_s / 1000}" for time_s in (0, 700) for node in (1, 2, 3)]
    (tmp_path / "r.csv").write_text("\n".join(["time,node,level", *rows]))
    scenario = (
        '[network]\nlinks = "links.csv"\n[measurements]\nfile = "r.csv"\ntime = "time"\nvalue = "level"\n[sleep]\n'
    )
    site = Site(tmp_path, scenario="duration_s = 3000\n" + scenario)
    for _ in range(3):
        site.round()
    assert list(kept(site).level.dropna()) == [1, 2, 3, 1.7, 2.7, 3.7]
    assert site.network.answer() == pytest.approx([2.7])


def test_a_fits_answer_is_its_weights(tmp_path):
    fit = 'value = "celsius"\nregressors = ["humidity"]\nintercept = true\n[algorithm]\nname = "token-rls"\n'
    site = Site(tmp_path, scenario=re.sub(r"(?s)value = .*(?=\[sensor)", fit, GREENHOUSE))
    for _ in range(2):
        site.round()
    assert site.network.answer() == pytest.approx(np.polyfit([50, 60, 70], [20.1, 21.1, 22.1], 1)[::-1], rel=1e-3)


def test_a_board_that_the_roster_has_replaced_is_no_longer_heard(tmp_path):
    site = Site(tmp_path, "12")
    old = site.statuses()
    site.round(old)
    site.deployed.roster.boards.append(Board(mac="new", node=1, is_loaded=True))
    site.deployed.save()
    site.network.follow_roster(News())
    assert [report.name for report in site.round(old).reports] == ["1"]
    status = next(arrived.status for arrived in old if arrived.status.node == 1)
    status = replace(status, health=status.health | {"boot": BOOTS_PER_BOARD + 1}, sample=b"\2" + status.sample[1:])
    news = site.round([old[0]._replace(status=status)])
    assert (told(news), news.reports[0].trouble) == ([("replaced", [1])], "has heard the replaced board of node 2")


def test_a_second_gateway_is_refused(tmp_path):
    with only_gateway(tmp_path), pytest.raises(HubbubError, match="Another gateway"), only_gateway(tmp_path):
        pass
