"""The release's sweep goes on where it stopped."""

import json
import sqlite3
import zlib
from contextlib import closing

import pandas as pd
import pytest

import hubbub
from commands import hubbub as command
from released.comparing import assert_same_table
from released.pinned import SWEEP, VERSION

MARK = 123_456_789


def test_a_third_seed_joins_the_releases_runs_and_is_told_apart(capsys, lab):
    status, output, _ = command(capsys, *SWEEP, "--seeds", 3)
    assert status == 0 and f"8 from hubbub {VERSION} were kept" in " ".join(output.split())
    now, then = (pd.read_csv(lab / folder / "sweep.csv") for folder in ("sweep", "expected"))
    assert (now.hubbub == VERSION).tolist() == (then.seed < 3).tolist()
    assert set(now.status) == {"ok"}
    for name, table in (("now.csv", now), ("then.csv", then)):
        table[table.seed < 3].to_csv(lab / name, index=False)
    assert_same_table(lab / "now.csv", lab / "then.csv")


def test_kept_trials_are_not_run_again(succeeds, lab):
    """Each kept trial is marked with a count of frames that no run would give, and one is taken away."""
    with closing(sqlite3.connect(lab / "sweep" / "sweep.sqlite")) as db, db:
        db.execute("DELETE FROM trials WHERE cell = 0 AND seed = 2")
        for row, stored in db.execute("SELECT rowid, result FROM trials").fetchall():
            result = json.loads(zlib.decompress(stored))
            result["summary"]["frames"] = MARK
            db.execute(
                "UPDATE trials SET result = ? WHERE rowid = ?", (zlib.compress(json.dumps(result).encode()), row)
            )
    succeeds(*SWEEP, "--seeds", 2)
    assert (pd.read_csv(lab / "sweep" / "sweep.csv").frames == MARK).tolist() == [True, False] + [True] * 6


def test_the_releases_sweep_gets_its_report_without_its_scenario(succeeds, lab):
    (lab / "sweep.toml").unlink()
    then, store = pd.read_csv(lab / "sweep" / "sweep.csv"), (lab / "sweep" / "sweep.sqlite").read_bytes()
    assert "RLS, period_ms = 100" in succeeds("report", "sweep")
    settings = pd.read_csv(lab / "sweep" / "settings.csv").set_index(["variant", "algorithm.period_ms"])
    means = then.groupby(["variant", "algorithm.period_ms"]).msd_db.mean()
    assert settings.msd_db_mean.to_dict() == pytest.approx(means.to_dict())
    assert settings["rank"].idxmin() == means.idxmin()
    assert "MSD against period_ms" in (lab / "sweep" / "report.html").read_text("utf-8")
    assert (lab / "sweep" / "sweep.sqlite").read_bytes() == store


@pytest.mark.parametrize("is_lost", [True, False])
def test_names_are_not_guessed_from_a_table_that_is_lost_or_sorted_anew(lab, is_lost):
    table = lab / "sweep" / "sweep.csv"
    pd.read_csv(table)[::-1].to_csv(table, index=False)
    if is_lost:
        table.unlink()
    sweep = hubbub.open_sweep("sweep")
    assert sweep.settings.setting.tolist() == [1, 2, 3, 4] and "command again" in sweep.verdict
