"""sweep.sqlite: each finished trial, kept at once, so that a sweep can go on after an interruption."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from hubbub_host.base.errors import InputError
from hubbub_host.base.files import writing_in
from hubbub_host.runlog.damage import storage_error, why_unreadable
from hubbub_host.runlog.log import LOG_NAME, SWEEP_NAME, SWEEP_TABLES, is_sweep, refuse_earlier_run
from hubbub_host.studies.sweep.damage import is_sound, salvage
from hubbub_host.studies.sweep.design import Design
from hubbub_host.studies.sweep.trial import Result, Trial

FORMAT_VERSION = 1
_ANOTHER_FOLDER = "Name another folder with --out."
_SCHEMA = f"""
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE IF NOT EXISTS design (fingerprint TEXT, hubbub TEXT, scenario TEXT);
CREATE TABLE IF NOT EXISTS trials (cell INTEGER, seed INTEGER, failed INTEGER, result BLOB, PRIMARY KEY (cell, seed));
"""


class Layout(NamedTuple):
    """What a page needs to know of the design."""

    name: str
    settings: list[dict[str, Any]]  # Each cell's variant and swept values.
    seeds: list[int]  # The first, and one past the last that the latest command asked for.


class Store:
    """Each result names the version of hubbub that made it, since the emulator's model changes between versions."""

    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        self.folder, self._db = folder, db
        self._begun_by, self.scenario_text = db.execute("SELECT hubbub, scenario FROM design").fetchone()
        self.version = version("hubbub")

    def layout(self) -> Layout | None:
        """Version 0.1.0 kept none."""
        if not self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'layout'").fetchone():
            return None
        return next((Layout(**json.loads(text)) for (text,) in self._db.execute("SELECT json FROM layout")), None)

    def cells(self) -> int:
        """Up to the last that has a trial."""
        return int(self._db.execute("SELECT coalesce(max(cell) + 1, 0) FROM trials").fetchone()[0])

    def done(self) -> set[tuple[int, int]]:
        """Failed trials are not done: their cause may have passed."""
        return set(self._db.execute("SELECT cell, seed FROM trials WHERE NOT failed"))

    def add(self, trial: Trial, result: Result) -> None:
        stored = json.dumps(result | {"hubbub": self.version})
        row = (trial.cell, trial.seed, "failure" in result, zlib.compress(stored.encode()))
        with self._db:
            self._db.execute("INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?)", row)

    def of_cell(self, cell: int) -> Iterator[tuple[int, Result]]:
        for seed, result in self._db.execute("SELECT seed, result FROM trials WHERE cell = ? ORDER BY seed", [cell]):
            yield seed, {"hubbub": self._begun_by} | json.loads(zlib.decompress(result))


@contextmanager
def open_store(folder: Path, design: Design) -> Iterator[Store]:
    """To begin this sweep, or to go on with it."""
    if not is_sweep(folder) or (folder / LOG_NAME).exists():
        refuse_earlier_run(folder)
    if not is_sweep(folder):
        if design.idle_key:
            raise design.idle_key
        for name in filter(lambda name: (folder / name).exists(), SWEEP_TABLES):
            raise InputError(folder, f"it already holds an earlier sweep's table ({name}).", _ANOTHER_FOLDER)
    seeds = [design.seeds.start, design.seeds.stop]
    layout = Layout(design.source.path.stem, [cell.columns for cell in design.cells], seeds)
    with writing_in(folder):
        (folder / SWEEP_NAME).touch()
    with _connected(folder, "If the disk is full, make room and give the same command. " + _ANOTHER_FOLDER) as db:
        db.executescript(_SCHEMA)
        earlier = db.execute("SELECT fingerprint FROM design").fetchone()
        if earlier and earlier[0] != design.fingerprint:
            cause = "it holds an earlier sweep with another scenario, other files or other values."
            raise InputError(folder, cause, _ANOTHER_FOLDER)
        with db:
            if earlier is None:
                row = (design.fingerprint, version("hubbub"), design.source.text)
                db.execute("INSERT INTO design VALUES (?, ?, ?)", row)
            db.execute("CREATE TABLE IF NOT EXISTS layout (json TEXT)")
            db.execute("DELETE FROM layout")
            db.execute("INSERT INTO layout VALUES (?)", [json.dumps(layout._asdict(), default=str)])
        yield Store(folder, db)


@contextmanager
def read_store(folder: Path) -> Iterator[Store]:
    if not is_sweep(folder):
        raise InputError(folder, f"there is no {SWEEP_NAME} in it.", "Name the folder that `hubbub sweep` wrote.")
    with _connected(folder, "Restore it from a copy, or run the sweep again in another folder.") as db:
        if not db.execute("SELECT 1 FROM trials, design").fetchone():
            raise InputError(folder, "no run of this sweep has finished.", "Give its `hubbub sweep` command again.")
        yield Store(folder, db)


@contextmanager
def _connected(folder: Path, mend: str) -> Iterator[sqlite3.Connection]:
    path = folder / SWEEP_NAME
    try:
        with closing(sqlite3.connect(path, timeout=60)) as db:
            if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                cause = f"its format is version {found}, but this hubbub reads up to {FORMAT_VERSION}."
                raise InputError(path, cause, "Upgrade hubbub.")
            if not is_sound(db, path):
                raise salvage(path, _SCHEMA, why_unreadable(path))
            yield db
    except (sqlite3.DatabaseError, zlib.error, json.JSONDecodeError, UnicodeDecodeError) as error:
        if not isinstance(error, sqlite3.Error) or not storage_error(path, error):
            raise salvage(path, _SCHEMA, why_unreadable(path, error)) from None
        raise InputError(path, f"cannot use it: {error}.", mend) from None
