"""The run log's reader, and the rule that nothing else reads the log."""

import re
import sqlite3
import struct
from contextlib import closing
from pathlib import Path
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hubbub_host
from commands import hubbub
from hubbub_host.base.scaling import Scaling
from hubbub_host.runlog.log import create_log
from hubbub_host.runlog.records import LAYOUTS, rssi_dbm, unpack, without_run
from running import Run

RANGES = {"B": st.integers(0, 255), "H": st.integers(0, 65535), "i": st.integers(-(2**30), 2**30 - 1)}


def test_only_the_two_stores_hold_sql():
    host = Path(hubbub_host.__file__).parents[1]
    sources = [path for package in ("hubbub", "hubbub_host") for path in (host / package).rglob("*.py")]
    with_sql = [path for path in sources if re.search(r"SELECT |\.db\b", path.read_text(encoding="utf-8"))]
    assert {path.parent.name if path.parent.name == "runlog" else path.name for path in with_sql} == {
        "runlog",
        "store.py",
        "damage.py",  # Of the sweep's store.
    }


@given(st.sampled_from(list(LAYOUTS.values())), st.data())
def test_the_host_decodes_each_record_as_a_node_wrote_it(layout, data):
    fields = tuple(data.draw(RANGES[field[-1]]) for field in layout.fields.split())
    vector = tuple(data.draw(st.lists(RANGES[layout.vector[-1]], max_size=20))) if layout.vector else ()
    buffer = bytearray(250)
    end = layout.write(buffer, 0, fields, vector, len(vector))
    assert unpack(layout, bytes(buffer[:end])) == (fields, vector)


def test_signal_strength_and_the_masked_header():
    assert [rssi_dbm(-dbm & 255) for dbm in (-128, -90, 0, 5)] == [-128, -90, 0, 5]
    frame = struct.pack("<BBHHHHi", 0xB1, 9, 0xBEEF, 1, 2, 3, 4) + b"body"
    assert without_run(frame) == frame[:2] + bytes(2) + frame[4:]


@given(st.integers(0, 2**32), st.integers(2, 20))
def test_estimates_are_alike_however_a_product_is_summed_but_not_one_step_apart(seed, width):
    rng = np.random.default_rng(seed)
    decoder = rng.normal(size=(width, width)) * 10.0 ** rng.uniform(-12, 0, (width, 1))
    scaling = Scaling(np.zeros(width), np.eye(width), decoder, decoder.sum(axis=1) * rng.uniform(0, 1e10))
    words = rng.integers(-(2**29), 2**29, width)
    exact = tuple((decoder.astype(np.longdouble) @ words + scaling.offset).astype(float))
    assert scaling.decodes_alike(tuple(scaling.decode([words])[0]), exact)
    words[rng.integers(width)] += 1
    assert not scaling.decodes_alike(tuple(scaling.decode([words])[0]), exact)
    assert not scaling.decodes_alike((None,) * width, exact)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("DELETE FROM meta WHERE key = 'columns'", "no usable columns"),
        ("UPDATE meta SET value = '[]' WHERE key = 'configs'", "no usable configs"),
        ("UPDATE meta SET value = '{}' WHERE key = 'scaling'", "no usable scaling"),
        ("UPDATE meta SET value = '{' WHERE key = 'seed'", "table meta is damaged"),
    ],
)
def test_damaged_meta_is_named_and_costs_no_result(tmp_path, capsys, damage, cause):
    folder = Run(tmp_path, duration_s=3, network={"nodes": 2}).folder
    before = (folder / "estimates.csv").read_bytes()
    with closing(sqlite3.connect(folder / "run.sqlite")) as db, db:
        db.execute(damage)
    status, _, message = hubbub(capsys, "report", folder)
    assert status == 2 and "not a readable run log" in message and cause in message
    assert (folder / "estimates.csv").read_bytes() == before


@pytest.mark.parametrize("count", [1, 49, 50, 51, 1234])
def test_rows_come_back_as_they_were_added_however_they_are_batched(tmp_path, count):
    rng = Random(count)

    def maybe(value):
        return rng.choice([None, value])

    frames = [(rng.random(), n, maybe(4095), maybe(6), maybe(0), rng.randbytes(2 + n % 249)) for n in range(count)]
    heard = [(rng.random(), n, 0, maybe(rng.randbytes(n % 3)), maybe(-60)) for n in range(count)]
    estimates = [(rng.random(), n, maybe(rng.random())) for n in range(count)]
    with create_log(tmp_path, 0, ["estimate"]) as log:
        log.frames.add(frames)
        log.receptions.add(heard)
        log.estimates.add_array(np.array(estimates, dtype=float))
        for table, rows in ((log.frames, frames), (log.receptions, heard), (log.estimates, estimates)):
            assert repr(list(table.rows())) == repr(rows)
        [(time_s, sender, receiver, kind, attempts, airtime_s)] = log.frames.costs(1.0)
    assert list(zip(time_s, sender, receiver, attempts, strict=True)) == [
        (row[0], row[1], row[2] or -1, row[3] or 1) for row in frames
    ]
    assert kind.tolist() == [row[5][1] for row in frames]
    assert airtime_s * 1e6 == pytest.approx(
        [(tries or 1) * (536 + 8 * len(sent)) + 304 * bool(to and acks is None) for *_, to, tries, acks, sent in frames]
    )


@pytest.mark.parametrize("times_s", [[], [1, 1, 2], [2, 1, 3], [1, 3, 2], [2, np.inf, 1], [np.inf, 1, 2, np.inf]])
def test_rows_come_in_time_order_whether_or_not_they_were_added_so(tmp_path, times_s):
    with create_log(tmp_path, 0, ["estimate"]) as log:
        log.samples.add([(0.0, node, 0.0) for node in range(len(times_s))])
        log.samples.set_times(np.array(times_s))
        kept = sorted((time_s, node, 0.0) for node, time_s in enumerate(times_s) if time_s < np.inf)
        assert list(log.samples.by_time()) == kept
