"""A damaged log is found out, costs no good file, and gives up what it still holds."""

import json
import shutil
import sqlite3
import struct
import tarfile
import zlib
from contextlib import closing
from random import Random

import pandas as pd
import pytest

import hubbub as api
from commands import hubbub
from hubbub_host.field.roster import find_deployment
from hubbub_host.runlog.damage import DamagedLogError
from hubbub_host.runlog.log import open_log
from hubbub_host.runlog.pages import Pages
from hubbub_host.runlog.salvage import Salvage
from released.pinned import ARCHIVE

PAGE = 4096
GROWING = ("frames", "receptions", "estimates", "events", "visits")


def rows_of(db, table, to_s=None):
    return db.execute(f"SELECT * FROM {table}" + f" WHERE time_s <= {to_s}" * (to_s is not None)).fetchall()


def derived(folder):
    return [(folder / name).read_bytes() for name in ("estimates.csv", "summary.json", "report.html")]


def cuts(size, rng):
    """In the header, at the edges of pages and inside them."""
    edges = [*range(PAGE, size, PAGE)]
    return [1, 15, 16, 99, 100, 101, size - 1, size - 3000, *edges, *(edge + rng.randrange(1, PAGE) for edge in edges)]


def check_salvage(path, whole):
    """Return up to what time it is whole, having compared each row with SQLite's reading of the sound log."""
    with closing(sqlite3.connect(":memory:")) as db:
        found = Salvage(path, db)
        lost = {loss.table for loss in found.losses}
        for table, _, rows in found.tables():
            left, all_rows = list(rows), rows_of(whole, table)
            assert set(left) <= set(all_rows) and (table in lost or left == all_rows)
        if not found.cut_to_whole_part():
            return 0
        for table in GROWING:
            assert rows_of(db, table) == rows_of(whole, table, found.log.end_s if lost else None)
        return found.log.end_s


def test_pages_give_the_rows_that_sqlite_gives(tmp_path):
    rng = Random(1)
    makers = [
        lambda: None,
        lambda: rng.choice([-1, 1]) * rng.getrandbits(rng.randrange(1, 64)),
        rng.random,
        lambda: "é" * rng.randrange(40),
        lambda: rng.randbytes(rng.choice([0, 100, 470, 480, 3000])),
    ]
    rows = [[number, *(rng.choice(makers)() for _ in range(3))] for number in range(600)]
    with closing(sqlite3.connect(tmp_path / "db")) as db, db:
        db.executescript(
            "PRAGMA page_size = 512; CREATE TABLE a (n, x, y, z); CREATE TABLE b (n PRIMARY KEY, x, y, z) WITHOUT ROWID"
        )
        for table in "ab":
            db.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", rows)
            db.execute(f"DELETE FROM {table} WHERE n % 7 = 3")
    with (tmp_path / "db").open("rb") as file:
        for root in (2, 3):
            assert [values for _, values in Pages(file).rows(root)] == [row for row in rows if row[0] % 7 != 3]


@pytest.mark.parametrize("is_released", [False, True])
def test_a_log_cut_anywhere_is_refused_and_its_salvage_is_true(run, tmp_path, is_released):
    if is_released:
        with tarfile.open(ARCHIVE) as archive:
            (run / "run.sqlite").write_bytes(archive.extractfile("runs/fit/run.sqlite").read())
    data, ends_s = (run / "run.sqlite").read_bytes(), []
    with closing(sqlite3.connect(shutil.copy(run / "run.sqlite", tmp_path))) as whole:
        for size in sorted(cuts(len(data), Random(2))):
            (run / "run.sqlite").write_bytes(data[:size])
            with pytest.raises(api.InputError, match="not a readable run log"), open_log(run):
                pass
            ends_s.append(check_salvage(run / "run.sqlite", whole))
    assert ends_s == sorted(ends_s) and len(set(ends_s)) > 3


def test_a_changed_byte_or_sector_is_found_unless_it_changes_no_row(run, original):
    data, rng, found = (run / "run.sqlite").read_bytes(), Random(3), 0
    places = [*rng.sample(range(100), 15), *(start + rng.randrange(12) for start in range(0, len(data), PAGE))]
    with closing(sqlite3.connect(original / "run.sqlite")) as whole:
        for at in [*places, *rng.sample(range(len(data)), 60)]:
            damaged = bytearray(data)
            if at > 100 and rng.random() < 0.2:
                damaged[at - at % 512 : at - at % 512 + 512] = rng.randbytes(512)
            else:
                damaged[at] ^= rng.choice([255, 1 << rng.randrange(8)])
            (run / "run.sqlite").write_bytes(damaged)
            try:
                with open_log(run) as log:
                    assert all(rows_of(log.db, table) == rows_of(whole, table) for table in ("meta", *GROWING))
                    assert at < 100 or at >= len(data) - PAGE  # A counter, or room beside the checksums.
            except api.InputError:
                found += 1
                check_salvage(run / "run.sqlite", whole)
    assert found > 80


def test_report_salvages_a_shortened_log_and_leaves_the_good_files(run, original, capsys):
    (run / "run.sqlite").write_bytes((run / "run.sqlite").read_bytes()[: -2 * PAGE - 100])
    status, _, message = hubbub(capsys, "report", run)
    assert status == 2 and "lacks its last 8,292 bytes" in message and "Lost: part of the table" in message
    assert derived(run) == derived(original)
    summary = json.loads((run / "salvaged" / "summary.json").read_text())
    end_s, estimates = summary["duration_s"], pd.read_csv(original / "estimates.csv")
    assert 15 < end_s < 30 and not summary["finished"] and f"whole up to {end_s:g} s" in message
    assert pd.read_csv(run / "salvaged" / "estimates.csv").equals(estimates[estimates.time_s <= end_s])
    with open_log(original) as log:
        assert summary["frames"] == len(rows_of(log.db, "frames", end_s))


def test_estimates_beyond_the_damage_are_kept_as_a_table(run, original, capsys):
    with open_log(run) as log, (run / "run.sqlite").open("r+b") as file:
        file.seek(PAGE * (log.db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'frames'").fetchone()[0] - 1))
        file.write(bytes(PAGE))
    status, _, message = hubbub(capsys, "report", run)
    assert status == 2 and "Lost: all that the table frames held." in message
    assert [path.name for path in (run / "salvaged").iterdir()] == ["tables"]
    assert pd.read_csv(run / "salvaged/tables/estimates.csv").equals(pd.read_csv(original / "estimates.csv"))


def test_a_log_that_lacks_only_its_checksums_is_salvaged_whole(run, original, capsys):
    (run / "run.sqlite").write_bytes((run / "run.sqlite").read_bytes()[:-3000])
    status, _, message = hubbub(capsys, "report", run)
    assert status == 2 and "No row is lost" in message and derived(run / "salvaged") == derived(original)


def test_every_reader_refuses_a_changed_estimate(run, original, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    value = struct.pack(">d", pd.read_csv(run / "estimates.csv", dtype=str).estimate.map(float)[200])
    data = (run / "run.sqlite").read_bytes()
    (run / "run.sqlite").write_bytes(data.replace(value, value[:-1] + bytes([value[-1] ^ 1]), 1))
    commands = ("why", 1), ("export", "--frames", "f.csv"), ("figure",), ("compare", original), ("replay",), ("play",)
    for command, *arguments in (*commands, ("replay", "--scenario")):
        status, _, message = hubbub(capsys, command, run, *arguments)
        assert status == 2 and "checksums" in message and f"`hubbub report {run}` salvages" in message
    with pytest.raises(DamagedLogError):
        api.open_run(run)
    assert list(tmp_path.iterdir()) == [run]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE estimates SET node = 77 WHERE rowid = 400",
        "UPDATE estimates SET estimate = 'x' WHERE rowid = 400",
        "UPDATE frames SET time_s = 1e300 WHERE rowid = 200",
        "UPDATE events SET detail = '{' WHERE time_s = 20 AND kind = 'boot'",
    ],
)
def test_without_checksums_an_impossible_row_is_found(run, original, damage):
    with closing(sqlite3.connect(run / "run.sqlite")) as db, db:
        assert db.execute(damage).rowcount
    with pytest.raises(DamagedLogError, match=f"table {damage.split()[1]}"), open_log(run):
        pass
    with closing(sqlite3.connect(original / "run.sqlite")) as whole:
        assert 10 < check_salvage(run / "run.sqlite", whole) < 25


def test_a_log_that_was_edited_or_killed_in_a_commit_is_not_damaged(run, tmp_path):
    with closing(sqlite3.connect(run / "run.sqlite")) as db:
        db.executescript("CREATE TABLE mine (time_s TEXT); INSERT INTO mine VALUES ('noon'); VACUUM")
        frames = rows_of(db, "frames")
        db.execute("PRAGMA cache_size = 1")  # So that the change reaches the file before its commit.
        db.execute("UPDATE frames SET payload = zeroblob(300)")
        killed = shutil.copytree(run, tmp_path / "killed")
    assert (killed / "run.sqlite").stat().st_size > (run / "run.sqlite").stat().st_size
    for folder in (run, killed):
        with open_log(folder) as log:
            assert rows_of(log.db, "frames") == frames


def test_a_board_log_that_has_shrunk_does_not_replace_a_good_collection(tmp_path, monkeypatch, capsys):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setenv("HUBBUB_DEPLOYMENTS", str(tmp_path / "deployments"))
    collect, good = ("collect", "--no-boards", "--out"), tmp_path / "good"
    assert hubbub(capsys, *collect, good)[0] == 0
    before, deployment = derived(good), find_deployment()
    path, board = deployment.log_path(0), deployment.roster.boards[0]
    content = path.read_bytes()
    path.write_bytes(content[: len(content) * 3 // 4])
    status, _, message = hubbub(capsys, *collect, good)
    assert status == 2 and f"{path}: it is damaged or cut short" in message
    assert derived(good) == before and (good / "logs" / path.name).read_bytes() == content

    board.fetched_bytes, board.fetched_crc = len(content), zlib.crc32(content)  # As a fetch now leaves them.
    deployment.save()
    status, _, message = hubbub(capsys, *collect, tmp_path / "rest")
    assert status == 1 and "only what is left" in message and (tmp_path / "rest" / "estimates.csv").exists()


def test_a_damaged_sweep_keeps_its_tables_and_goes_on_from_its_whole_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.toml").write_text("duration_s = 5\nnetwork.nodes = 3")
    sweep, store = ("sweep", "s.toml", "--seeds", 20, "--workers", 1, "--out"), tmp_path / "a" / "sweep.sqlite"
    assert hubbub(capsys, *sweep, "a")[0] == 0
    table, data = (tmp_path / "a" / "sweep.csv").read_bytes(), store.read_bytes()
    with closing(sqlite3.connect(store)) as db:
        at = data.index(rows_of(db, "trials")[7][3]) + 50
    for damaged, words in (
        (data[:-3000], "lacks its last"),
        (data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :], "19 runs"),
    ):
        store.write_bytes(damaged)
        status, _, message = hubbub(capsys, "report", "a")
        assert status == 2 and words in message and (tmp_path / "a" / "sweep.csv").read_bytes() == table
    status, output, _ = hubbub(capsys, *sweep, "a/salvaged-2")
    assert status == 0 and "19 are done" in output and (tmp_path / "a/salvaged-2/sweep.csv").read_bytes() == table
