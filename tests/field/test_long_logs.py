"""A node that boots with a long log, or late among its stored rows, starts at once and forgets nothing."""

import struct
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from field.test_emulated import collected, outage, rehearsal_of, table
from hubbub_host.field.merge.boots import MemoryStore
from hubbub_host.replay.replaying import replay_run
from hubbub_node.field import recall, sensor, stored_rows
from hubbub_node.field.flash_log import FlashLog
from hubbub_node.field.log_records import CORE, SAMPLE
from running import write_csv


class SlowStore(MemoryStore):
    """Each read takes a millisecond."""

    reads = largest = 0

    def read(self, at, count):
        self.reads, self.largest = self.reads + 1, max(self.largest, count)
        return super().read(at, count)

    def now_ms(self):
        return self.reads


def boot(store):
    given = []
    return SimpleNamespace(
        flash_log=FlashLog(store, store, 10**7),
        input_log=SimpleNamespace(quota=0, before_input=lambda: 0),
        board_health=[0, 0],
        config={"deployed": {"spare_bytes_a_s": 0}},
        log_event=lambda *_: False,
        given=given,
        on_sample=lambda row: given.append(row[0]),
    )


def sensor_of(layer, feed, read):
    settings = {"every_ms": 1000, "feed": feed, "floats": False, "matrix": [[0, 1 << 32]], "battery": None}
    settings |= {"columns": [["value", 1, 0, -1e6, 1e6, 0, 0]], "expires": feed == "latest"}
    return (recall if feed == "all" else sensor).SOURCE(layer, settings, read)


def log_of(values):
    store = SlowStore()
    flash_log = FlashLog(store, store, 10**7)
    for value in values:
        flash_log.add_bytes(CORE, SAMPLE, struct.pack("<f", value))
    flash_log.flush()
    return store


def serve_in_slices(source, store, run_ms=lambda call: 0):
    """Return how many calls it took."""
    for call in range(100_000):
        before = store.reads
        wait_ms = source.serve(run_ms(call))
        assert store.reads - before < 70
        assert store.largest <= 256
        if wait_ms:
            return call + 1
    raise AssertionError("It never ends.")


def test_a_reading_from_before_a_reset_is_not_looked_for():
    store = log_of(range(5000))
    layer = boot(store)
    assert serve_in_slices(sensor_of(layer, "latest", lambda: None), store) == 1
    assert store.reads < 20 and layer.given == []


@given(st.integers(0, 1500), st.integers(1, 400), st.booleans())
def test_a_fit_gets_every_sample_once_and_in_order_while_sampling_goes_on(count, ms_a_call, is_written_twice):
    store, taken = log_of(range(count)), list(range(count))
    if is_written_twice and count > 20:  # As after Ctrl-C: the first block, and then again with more in it.
        store.data[:0] = log_of(range(20)).data

    def read():
        taken.append(len(taken))
        return taken[-1]

    layer = boot(store)
    serve_in_slices(sensor_of(layer, "all", read), store, lambda call: ms_a_call * call)
    assert layer.given == taken


@pytest.mark.parametrize("feed", ["latest", "all"])
@given(st.integers(0, 3000))
def test_stored_rows_that_are_due_at_a_late_boot(feed, due):
    rows = SlowStore(b"".join(struct.pack("<qi", 10 * row, row) for row in range(3000)))
    layer = boot(SlowStore())
    layer.flash_log = FlashLog(MemoryStore(), rows, 10**7)
    source = stored_rows.StoredRows(layer, {"feed": feed, "timed": 1, "words": 1}, rows)
    calls = serve_in_slices(source, rows, lambda _: 10 * due - 5)
    assert layer.given == list(range(due))[-1 if feed == "latest" else 0 :]
    assert feed == "all" or calls == 1


@pytest.mark.parametrize("is_sensed", [True, False])
def test_a_fit_that_is_recalled_in_slices_is_merged_and_replayed(tmp_path, monkeypatch, is_sensed):
    def one_row_a_slice(self, run_ms):
        return serve(self, run_ms) or 30

    kind = recall if is_sensed else stored_rows
    serve = kind.SOURCE.serve
    monkeypatch.setattr(kind, "SLICE_MS", -1)
    monkeypatch.setattr(kind.SOURCE, "serve", one_row_a_slice)
    tables = {"measurements": {"value": "y", "regressors": ["x"]}, "algorithm": {"name": "token-rls"}}
    if is_sensed:
        tables["sensor"] = {"file": "sensor.py", "ranges": {"x": [0, 9], "y": [0, 20]}, "every_ms": 500}
    else:
        x = [1 + row % 7 for row in range(30)]
        file = write_csv(tmp_path / "r.csv", node=[1, 2] * 15, x=x, y=[2 * at for at in x], t=range(30))
        tables["measurements"] |= {"file": file, "time": "t"}
    rehearsal = rehearsal_of(tmp_path, duration_s=30, network={"nodes": 2}, faults=outage(4, 6, [2]), **tables)
    for config in rehearsal.configs:
        config["deployed"]["flush_ms"] = 500
    rehearsal.read_sensor = lambda _: {"x": 1 + rehearsal.time_s % 7, "y": 2 + 2 * (rehearsal.time_s % 7)}
    collected(tmp_path, rehearsal)
    samples, inputs = table(tmp_path, "samples"), table(tmp_path, "inputs")
    last_boot = inputs[(inputs.node == 1) & (inputs.kind == "boot")].index[-1]
    again = inputs[last_boot:].query("node == 1 and kind == 'sample'").number.tolist()
    assert again == (samples.index[samples.node == 1] + 1).tolist()[: len(again)]
    assert len(again) > 5
    assert not replay_run(tmp_path / "run", tmp_path / "again").differences
