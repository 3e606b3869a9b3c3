"""What `hubbub report` costs on very large logs: CPU time, memory and the size of the page.

Each log is a short emulated run, repeated end to end until it has the stated size.
"""

import argparse
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hubbub_host.fleets.runner import run_plan
from hubbub_host.planning.load import check_scenario
from hubbub_host.planning.plan import make_plan
from hubbub_host.runlog.log import LOG_NAME, RunLog
from hubbub_host.scenario.source import Source

PIECE_S = 120
WEEK_S = 7 * 86400
LOSSY = {"low": 0.6, "high": 1.0}
# The scenario, and the frames or else the seconds to reach.
CASES: dict[str, tuple[dict[str, Any], int, int]] = {
    "frames": (
        {"network": {"kind": "grid", "nodes": 100, "delivery": LOSSY}, "algorithm": {"name": "rl-gossip"}},
        5_000_000,
        0,
    ),
    "readings": (
        {
            "network": {"kind": "grid", "nodes": 100, "delivery": LOSSY},
            "measurements": {"every_ms": 10_000, "drift": 0.001},
            "algorithm": {"name": "rl-gossip"},
        },
        0,
        6 * 3600,
    ),
    "week-average": (
        {
            "network": {"kind": "grid", "nodes": 20, "delivery": LOSSY},
            "measurements": {"every_ms": 10_000, "drift": 0.001},
            "algorithm": {"name": "rl-gossip", "period_ms": 5000},
            "log": {"every_ms": 10_000},
        },
        0,
        WEEK_S,
    ),
    "week-fit": (
        {
            "network": {"kind": "grid", "nodes": 20, "delivery": LOSSY},
            "measurements": {"weights": [20.0, 1.5, -0.8], "intercept": True, "every_ms": 10_000},
            "algorithm": {"name": "token-lms", "period_ms": 2000},
            "log": {"every_ms": 10_000},
        },
        0,
        WEEK_S,
    ),
}


def make_log(folder: Path, tables: dict[str, Any], frames: int, duration_s: int) -> str:
    run_plan(make_plan(check_scenario(tables | {"duration_s": PIECE_S}, Source(folder / "large.toml"))), folder)
    with closing(sqlite3.connect(folder / LOG_NAME)) as db, db:
        sizes = {table: _count(db, table) for table in ("frames", "estimates", "samples", "visits")}
        pieces = -(-frames // sizes["frames"]) if frames else duration_s // PIECE_S
        for table, size in sizes.items():
            if table != "samples" or RunLog(db).meta.timed:
                others = ", ".join(column[1] for column in db.execute(f"PRAGMA table_info({table})").fetchall()[1:])
                repeat = f"INSERT INTO {table} SELECT time_s + ?, {others} FROM {table} WHERE rowid <= {size}"
                db.executemany(repeat, [(piece * PIECE_S,) for piece in range(1, pieces)])
        RunLog(db).set_meta(duration_s=pieces * PIECE_S, ended_s=pieces * PIECE_S)
        return ", ".join(f"{_count(db, table):,} {table}" for table in ("frames", "estimates", "samples"))


def _count(db: sqlite3.Connection, table: str) -> int:
    return int(db.execute(f"SELECT count(*) FROM {table}").fetchone()[0])


def time_in_browser(path: Path) -> str:
    """The CPU time of the page's process, which does all the drawing where there is no graphics card."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1024, "height": 768})
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")

        def cpu_s() -> float:
            page.evaluate("new Promise((done) => setTimeout(() => requestAnimationFrame(() => setTimeout(done))))")
            metrics = session.send("Performance.getMetrics")["metrics"]
            return float(next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime"))

        start_s = cpu_s()
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        opening_s = cpu_s() - start_s
        page.get_by_role("figure", name="Error", exact=True).get_by_role("img").focus()  # The slowest to draw.
        zooms_s = []
        for key in "+++---":
            page.wait_for_selector("body[data-drawn]")
            start_s = cpu_s()
            page.keyboard.press(key)
            zooms_s.append(cpu_s() - start_s)
    return f"it opens in {opening_s:.2f} CPU s, and a zoom takes up to {1000 * max(zooms_s):.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--share", type=float, default=1.0, help="Make the logs this share of their full length.")
    parser.add_argument("--browser", action="store_true", help="Also open each page in Chromium, and zoom.")
    arguments = parser.parse_args()
    for name in arguments.cases:
        tables, frames, duration_s = CASES[name]
        with TemporaryDirectory() as folder:
            size = make_log(Path(folder), tables, int(frames * arguments.share), int(duration_s * arguments.share))
            command = [sys.executable, "-c", "from hubbub_host.cli.main import main; main()", "report", folder]
            _, status, used = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            if status:
                sys.exit(f"{name}: the report failed")
            page_mb = Path(folder, "report.html").stat().st_size / 1e6
            shown = f"; {time_in_browser(Path(folder, 'report.html'))}" if arguments.browser else ""
        cpu_s, memory_mb = used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(f"{name}: {size}: {cpu_s:.1f} CPU s, {memory_mb:.0f} MB, a page of {page_mb:.1f} MB{shown}", flush=True)


if __name__ == "__main__":
    main()
