"""The run log: one SQLite file, written as the run goes. docs/formats.md describes its tables."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError

from hubbub_host.base.arrays import Floats
from hubbub_host.base.errors import InputError, WriteError
from hubbub_host.base.files import writing, writing_in
from hubbub_host.runlog.checksums import store_checksums
from hubbub_host.runlog.damage import (
    UNUSABLE_META,
    DamagedLogError,
    find_damage,
    is_damage,
    storage_error,
    why_unreadable,
)
from hubbub_host.runlog.estimates import EstimateTable, VisitTable
from hubbub_host.runlog.events import EventTable
from hubbub_host.runlog.inputs import NodeInputTable, SampleTable, SensedTable, TrueValueTable
from hubbub_host.runlog.meta import Meta
from hubbub_host.runlog.migrations import migrated
from hubbub_host.runlog.radio import FrameTable, LinkChangeTable, LinkCountTable, LinkTable, ReceptionTable
from hubbub_host.runlog.table import ROWS_AT_ONCE, Table, as_identifier
from hubbub_host.runlog.tracks import TrackTable

LOG_NAME = "run.sqlite"
REPORT_NAME = "report.html"
RUN_FILES = (LOG_NAME, "estimates.csv", "summary.json", REPORT_NAME)
SWEEP_NAME = "sweep.sqlite"
SWEEP_TABLES = ("sweep.csv", "settings.csv", "differences.csv", "curves.csv")
FORMAT_VERSION = 1
APPLICATION_ID = 0x48554242  # "HUBB"
IDENTIFY = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
_LAST_COMMIT_WAIT_MS = 3_600_000
_DRAFT = ".draft-"
_IDENTITY = ("application_id", "user_version")

_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE nodes (node INTEGER PRIMARY KEY, name TEXT NOT NULL, x REAL, y REAL);
CREATE TABLE links (sender INTEGER, receiver INTEGER, delivery REAL, weight REAL, heard INTEGER,
                    PRIMARY KEY (sender, receiver)) WITHOUT ROWID;
CREATE TABLE link_changes (time_s REAL, sender INTEGER, receiver INTEGER, delivery REAL);
CREATE TABLE samples (time_s REAL, node INTEGER, value REAL{further}{regressors});
CREATE TABLE true_weights (time_s REAL{estimates});
CREATE TABLE frames (time_s REAL, sender INTEGER, receiver INTEGER, attempts INTEGER, acks INTEGER, payload BLOB);
CREATE TABLE receptions (time_s REAL, sender INTEGER, receiver INTEGER, payload BLOB, rssi INTEGER);
CREATE TABLE estimates (time_s REAL, node INTEGER{estimates});
CREATE TABLE visits (time_s REAL, node INTEGER, token INTEGER, hops INTEGER, updated INTEGER{estimates});
CREATE TABLE events (time_s REAL, node INTEGER, kind TEXT, detail TEXT);
"""


class RunLog:
    """The tables of one run. Each query is a method of its table's class; the host has no other SQL on a log."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.links = LinkTable(db, "links")
        self.link_changes = LinkChangeTable(db, "link_changes")
        self.tracks = TrackTable(db, "tracks")
        self.link_counts = LinkCountTable(db, "link_counts")
        self.samples = SampleTable(db, "samples")
        self.sensed = SensedTable(db, "sensed")
        self.true_weights = Table[tuple[float, ...]](db, "true_weights")
        self.true_values = TrueValueTable(db, "true_values")
        self.true_trend = Table[tuple[float, float]](db, "true_trend")
        self.own_scores = Table[tuple[float, int, float]](db, "own_scores")
        self.frames = FrameTable(db, "frames")
        self.receptions = ReceptionTable(db, "receptions")
        self.estimates = EstimateTable(db, "estimates")
        self.visits = VisitTable(db, "visits")
        self.events = EventTable(db, "events")
        self.inputs = NodeInputTable(db, "inputs")

    @property
    def folder(self) -> Path:
        return Path(self.db.execute("PRAGMA database_list").fetchone()[2]).parent

    @cached_property
    def meta(self) -> Meta:
        stored = {key: json.loads(value) for key, value in self.db.execute("SELECT key, value FROM meta")}
        return Meta.model_validate(migrated(stored))

    @cached_property
    def names(self) -> list[str]:
        return [name for (name,) in self.db.execute("SELECT name FROM nodes ORDER BY node")]

    @property
    def end_s(self) -> float:
        """When the run ended. For one that was killed, the last time at which it logged estimates."""
        return float(self.meta.ended_s or self.estimates.last_time_s() or 0)

    def positions(self) -> dict[int, tuple[float, float]]:
        return {node: (x, y) for node, x, y in self.db.execute("SELECT node, x, y FROM nodes WHERE x IS NOT NULL")}

    def own_targets(self) -> dict[bytes, float] | None:
        """What a user's target function gave, by a digest of the readings. None until that has been stored."""
        if not Table(self.db, "own_targets").exists:
            return None
        return dict(self.db.execute("SELECT * FROM own_targets WHERE target IS NOT NULL"))

    def set_own_targets(self, answers: Mapping[bytes, float]) -> None:
        self.db.execute("CREATE TABLE IF NOT EXISTS own_targets (readings BLOB PRIMARY KEY, target REAL) WITHOUT ROWID")
        self.db.executemany("INSERT OR REPLACE INTO own_targets VALUES (?, ?)", answers.items())

    def set_own_scores(self, scores: Sequence[Floats]) -> None:
        """A row for each estimate, in the order of their times and nodes."""
        self.db.execute("CREATE TABLE IF NOT EXISTS own_scores (time_s REAL, node INTEGER, score REAL)")
        self.own_scores.keep_first()
        for rows in scores:
            self.own_scores.add_array(rows)

    def set_meta(self, **values: Any) -> None:
        rows = [(key, json.dumps(value, default=str)) for key, value in values.items()]
        self.db.executemany("INSERT OR REPLACE INTO meta VALUES (?, ?)", rows)
        vars(self).pop("meta", None)

    def set_nodes(self, names: Sequence[str], positions: Mapping[int, tuple[float, float]]) -> None:
        rows = [(node, name, *positions.get(node, (None, None))) for node, name in enumerate(names)]
        self.db.executemany("INSERT OR REPLACE INTO nodes VALUES (?, ?, ?, ?)", rows)
        vars(self).pop("names", None)

    def copy_inputs(self, other: "RunLog") -> None:
        """Fill this new log with what the other held before its run began."""
        if truth := ["true_values", "true_trend"] * other.true_values.exists:
            self.true_values.create()
        for name in ("meta", "nodes", "links", "samples", "true_weights", *truth):
            rows = other.db.execute(f"SELECT * FROM {name}")
            while some := rows.fetchmany(ROWS_AT_ONCE):
                Table(self.db, name).add(some)
        self.samples.keep_first(other.samples.planned)
        self.tracks.store(other.tracks.read())

    def copy_all(self, other: "RunLog") -> None:
        other.db.backup(self.db)

    def commit(self) -> None:
        self.db.commit()

    def commit_unless_read(self) -> None:
        """A reader, such as `hubbub report` on a run in progress, only puts the commit off."""
        self.db.execute("PRAGMA busy_timeout = 0")
        try:
            self.db.commit()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise


def is_sweep(folder: Path) -> bool:
    return (folder / SWEEP_NAME).is_file()


def refuse_earlier_run(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(folder, "this is a file, not a folder.", "Name another folder with --out.")
    for name in RUN_FILES:
        if (folder / name).exists():
            raise InputError(folder, f"it already holds an earlier run ({name}).", "Name another folder with --out.")


def schema_of(regressors: int, columns: Sequence[str], quantities: int = 1) -> str:
    """The tables that every log has."""
    return _SCHEMA.format(
        further="".join(f", value{index + 1} REAL" for index in range(1, quantities)),
        regressors="".join(f", u{index + 1} REAL" for index in range(regressors)),
        estimates="".join(f", {as_identifier(column)} REAL" for column in columns),
    )


@contextmanager
def create_log(
    folder: Path, regressors: int, columns: Sequence[str], is_temporary: bool = False, quantities: int = 1
) -> Iterator[RunLog]:
    """Whatever ends the block, the log keeps what it has been given. On a full disk, it keeps its last commit."""
    refuse_earlier_run(folder)
    path, schema = folder / LOG_NAME, schema_of(regressors, columns, quantities)
    with writing_in(folder):
        path.touch(exist_ok=False)  # Of two runs that race for one folder, one stops here.
    try:
        with connected(path) as db:
            if is_temporary:  # It need not outlive a power cut, and a small run would mostly wait for the disk.
                db.execute("PRAGMA synchronous = OFF")
            db.executescript(f"BEGIN; {IDENTIFY} {schema} COMMIT;")
            try:
                yield RunLog(db)
            except sqlite3.Error:
                db.rollback()  # SQLite may have dropped the rows before the failure. Later ones would hide the gap.
                raise
            except BaseException:
                _close(db, path)
                raise
            _close(db, path)
    except WriteError as error:
        if error.place != str(path):
            raise
        if _remove_if_empty(path) or is_temporary or folder.name.startswith(_DRAFT):
            raise
        mend = f"{error.mend} `hubbub report {folder}` reads what had been logged until then."
        raise WriteError(path, error.cause, mend) from None


def _close(db: sqlite3.Connection, path: Path) -> None:
    db.execute(f"PRAGMA busy_timeout = {_LAST_COMMIT_WAIT_MS}")
    db.commit()
    store_checksums(db, path)


def _remove_if_empty(path: Path) -> bool:
    """A log without an estimate would only keep the next attempt out of its folder."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as db:
        estimates = RunLog(db).estimates
        is_empty = not (estimates.exists and estimates.last_number)
        db.close()
        if is_empty:
            path.unlink()
        return is_empty
    return False


@contextmanager
def connected(path: Path) -> Iterator[sqlite3.Connection]:
    """With our own messages for a full disk, a read-only place and damage."""
    try:
        # Not read-only: SQLite may have to roll back the last, unfinished commit of a run that was killed.
        with closing(sqlite3.connect(path, timeout=60)) as db:
            yield db
    except sqlite3.Error as error:
        if is_damage(error):
            raise DamagedLogError.of(path, why_unreadable(path, error)) from None
        raise storage_error(path, error) or error from None


@contextmanager
def open_log(folder: Path, check: bool = True) -> Iterator[RunLog]:
    """To check it for damage reads all of it, which a command need do only once."""
    path = folder / LOG_NAME
    if folder.is_file():
        mend = f"Name its folder, {folder.absolute().parent}."
        if not folder.with_name(LOG_NAME).is_file() or (folder.suffix == ".sqlite" and folder.name != LOG_NAME):
            mend = f"Name the folder that `hubbub run` wrote, which holds {LOG_NAME}."
        raise InputError(folder, "this is a file, not a run's folder.", mend)
    if not path.is_file() and is_sweep(folder):
        mend = "Give it to `hubbub report`, `hubbub figure` or `hubbub.open_sweep`, or repeat one of its runs."
        raise InputError(folder, "this is a sweep's folder, which keeps no logs of single runs.", mend)
    if not path.is_file():
        raise InputError(folder, f"there is no {LOG_NAME} in it.", "Name the folder that `hubbub run` wrote.")
    with connected(path) as db:
        log = RunLog(db)
        try:
            _check(log, path, check)
        except ValidationError as error:
            raise DamagedLogError.of(path, f"its meta has no usable {error.errors()[0]['loc'][0]}") from None
        except UNUSABLE_META as error:
            if isinstance(error, sqlite3.Error) and storage_error(path, error):
                raise
            raise DamagedLogError.of(path, why_unreadable(path, error)) from None
        yield log


def _check(log: RunLog, path: Path, for_damage: bool) -> None:
    application, version = (log.db.execute(f"PRAGMA {name}").fetchone()[0] for name in _IDENTITY)
    damage = find_damage(log.db, path) if for_damage else None
    if application == APPLICATION_ID and version > FORMAT_VERSION and not (damage and damage.is_certain):
        cause = f"its format is version {version}, but this hubbub reads up to {FORMAT_VERSION}."
        raise InputError(path, cause, "Upgrade hubbub.")
    if damage:
        raise DamagedLogError.of(path, damage.finding)
    if not log.estimates.exists or not log.db.execute("SELECT 1 FROM meta").fetchall():
        raise InputError(path, "this is not a readable run log: it holds no run.", "Name another run.")
    if application != APPLICATION_ID:
        raise DamagedLogError.of(path, "its beginning is damaged")
    log.meta  # noqa: B018 - Damage there is found now, and not halfway through a report.


@contextmanager
def edit_log(folder: Path) -> Iterator[RunLog]:
    """Commits if the block ends without an error, and renews the checksums."""
    with open_log(folder) as log:
        yield log
        _close(log.db, folder / LOG_NAME)


@contextmanager
def whole_log(folder: Path) -> Iterator[Path]:
    """Gives an empty folder, whose log becomes this folder's if the block ends without an error."""
    is_new = not folder.exists()
    with writing_in(folder):
        draft = TemporaryDirectory(prefix=_DRAFT, dir=folder)
    try:
        with draft as name, writing(folder / LOG_NAME):
            yield Path(name)
            Path(name, LOG_NAME).replace(folder / LOG_NAME)
    except BaseException as error:
        with suppress(OSError):
            if is_new:
                folder.rmdir()
        if isinstance(error, WriteError) and error.place == str(Path(draft.name, LOG_NAME)):
            raise WriteError(folder / LOG_NAME, error.cause, error.mend) from None
        raise
