"""A deployment's folder on this computer: its key, its plan, which board is which node, and the logs fetched so far."""

import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tokenize import TokenError

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.base.files import whole, whole_folder, write_text, writing
from hubbub_host.base.wording import choose_from
from hubbub_host.boards.parsing import PARSING
from hubbub_host.boards.sleepers import SLEEPING_SINCE, deployments_folder
from hubbub_host.field.package import Package
from hubbub_host.field.program import in_source_terms, program_for
from hubbub_host.planning.plan import Plan
from hubbub_host.planning.stored import restore_plan
from hubbub_host.runlog.log import RunLog, edit_log, open_log
from hubbub_host.runlog.meta import Meta
from hubbub_host.scenario.keys import BoardsKeys, SleepKeys
from hubbub_node.core.port import Config

FORMAT_VERSION = 2  # A roster stays at 1 until it has a revision.
BOOTS_PER_BOARD = 4096  # A replacement board skips this many boot numbers, or its frames would look replayed.
_PROGRAM_NAME = "program.py"
ROSTER_NAME = "roster.json"
_ID_BYTES = 6
_ID_DIGITS_IN_LABEL = 6
# What a revised plan keeps of the first: the running boards' code is that of the hubbub that began the run.
_FIRST_META = {"versions", "protocol", "layouts", "attributes", "aliases", "columns", "rule", "started"}


class Board(BaseModel):
    """One loading of one board. A node whose board was replaced has several."""

    mac: str
    node: int
    firmware: str = ""
    may_run: bool = False  # Set before the board can start, and `is_loaded` only once it has.
    is_loaded: bool = False
    is_erased: bool = False
    is_native_usb: bool = False  # It was loaded through the chip's own USB.
    is_scrubbed: bool = False  # Its flash no longer holds the key.
    revision: int = 0  # Of the plan from which it has its settings.
    loaded_s: float | None = None  # In run time.
    fetched_s: float | None = None  # In run time: when its whole log was last fetched.
    fetched_bytes: int = 0
    fetched_crc: int | None = None  # The CRC-32 of those bytes.
    anchors: list[tuple[int, int, float]] = []  # A boot, the ms since it, and the run time then.

    @property
    def has_run(self) -> bool:
        return self.may_run or self.is_loaded


class Revision(BaseModel):
    """A change of the scenario in mid-season. Each has a plan of its own."""

    at_s: float  # In run time.
    changes: list[str]
    every_ms: int | None  # Between a sensor's samples from then on.


class Roster(BaseModel):
    format: int = 1
    id: str
    scenario: str
    fingerprint: str
    names: list[str]
    created: datetime
    started: datetime | None = None  # Run time 0: when the first board began.
    boards: list[Board] = []
    revisions: list[Revision] = []


class Deployment:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = threading.RLock()  # Boards are served in parallel.
        self.roster = _read_roster(folder / ROSTER_NAME)
        self._metas: dict[int, Meta] = {}  # By revision.

    @classmethod
    def create(cls, package: Package, parent: Path | None = None) -> "Deployment":
        """Only its owner can open the folder. It takes its name when it is whole."""
        parent = parent or deployments_folder()
        plan = package.plan
        roster = Roster(
            id=secrets.token_hex(_ID_BYTES),
            scenario=str(plan.scenario.source.path.resolve()),
            fingerprint=package.fingerprint,
            names=plan.problem.names,
            created=datetime.now(UTC),
        )
        with writing(parent):
            parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with whole_folder(parent / roster.id, mode=0o700) as draft:
            (draft / "key").touch(0o600)
            write_text(draft / "key", secrets.token_hex(18))
            _store_plan(package, draft, 0)
            (draft / "logs").mkdir()
            write_text(draft / ROSTER_NAME, roster.model_dump_json(indent=2))
        return cls(parent / roster.id)

    def revise(self, package: Package, changes: list[str]) -> None:
        """The plan of a revision counts only once the roster names it."""
        first, revision = self.meta_of(0), self.revision + 1
        shutil.rmtree(self.folder / _plan_name(revision), ignore_errors=True)  # An earlier attempt's.
        _store_plan(package, self.folder, revision)
        with edit_log(self.folder / _plan_name(revision)) as log:
            scenario = log.meta.scenario | {"log": first.scenario["log"]}
            log.set_meta(scenario=scenario, **first.model_dump(include=_FIRST_META))
        every_ms = package.plan.configs[0]["source"].get("every_ms")
        self.roster.revisions.append(Revision(at_s=self.run_time_s(time.time()), changes=changes, every_ms=every_ms))
        self.roster.format, self.roster.names = FORMAT_VERSION, package.plan.problem.names
        self.save()

    @property
    def name(self) -> str:
        """Its scenario's."""
        return Path(self.roster.scenario).stem

    @property
    def label(self) -> str:
        """The name by which commands tell it from other deployments of its scenario."""
        return f"{self.name}-{self.roster.id[:_ID_DIGITS_IN_LABEL]}"

    @property
    def names(self) -> list[str]:
        return self.roster.names

    @property
    def planned(self) -> int:
        """How many nodes it began with."""
        return len(self.meta_of(0).configs)

    @property
    def revision(self) -> int:
        return len(self.roster.revisions)

    @property
    def secrets(self) -> Config:
        """The key, the run's number and how frames are protected, as a node's config has them."""
        text = (self.folder / "key").read_text(encoding="ascii")
        return {"key": text[:32], "run": int(text[32:], 16)} | self.meta.protection

    @property
    def plan_folder(self) -> Path:
        return self.folder / _plan_name(self.revision)

    @property
    def meta(self) -> Meta:
        return self.meta_of(self.revision)

    def meta_of(self, revision: int) -> Meta:
        if revision not in self._metas:
            with open_log(self.folder / _plan_name(revision)) as log:
                self._metas[revision] = log.meta
        return self._metas[revision]

    @property
    def first_interval_ms(self) -> int | None:
        """Between samples, if the nodes have sensors."""
        every_ms: int | None = self.meta_of(0).configs[0]["source"].get("every_ms")
        return every_ms

    def intervals(self, next_ms: int) -> list[tuple[float, int]]:
        """Each interval between samples with the run time at which it began, if this one were to begin now."""
        now_s = time.time() - self.roster.started.timestamp() if self.roster.started else 0.0
        earlier = [(0.0, self.first_interval_ms), *((each.at_s, each.every_ms) for each in self.roster.revisions)]
        return [(at_s, every_ms) for at_s, every_ms in (*earlier, (now_s, next_ms)) if every_ms]

    def lags(self, board: Board, setting: str) -> bool:
        """Whether a part of the board's sensor's settings, "columns" or "every_ms", or its "outputs" are outdated."""
        had, wanted = (self.meta_of(revision).configs[board.node] for revision in (board.revision, self.revision))
        if setting == "every_ms":  # It may have changed and changed back.
            return bool(had.get("intervals") != wanted.get("intervals"))
        if setting == "outputs":
            return bool(had.get(setting, {}).get("version") != wanted.get(setting, {}).get("version"))
        return bool(had["source"].get(setting) != wanted["source"].get(setting))

    @property
    def boards_keys(self) -> BoardsKeys:
        return BoardsKeys(**self.meta.scenario.get("boards", {}))

    @property
    def sleep_keys(self) -> SleepKeys | None:
        table = self.meta.scenario.get("sleep")
        return None if table is None else SleepKeys(**table)

    @property
    def is_held(self) -> bool:
        return not self.meta.configs[0]["field"]["order"]

    @property
    def is_over(self) -> bool:
        return bool(self.boards) and all(board.is_erased for board in self.boards)

    @property
    def boards(self) -> list[Board]:
        """The last of each node that has had one."""
        return list({board.node: board for board in self.roster.boards if board.is_loaded}.values())

    def successor_of(self, number: int) -> int | None:
        """The board that replaced this one, if any did. Both are given by their places in the roster."""
        boards = self.roster.boards
        later = (at for at in range(number + 1, len(boards)) if boards[at].node == boards[number].node)
        return next((at for at in later if boards[at].is_loaded), None) if boards[number].has_run else None

    def generation_of(self, number: int) -> int:
        """How many boards its node had before this one."""
        boards = self.roster.boards
        return sum(other.node == boards[number].node and other.has_run for other in boards[:number])

    def board_of(self, node: int) -> Board | None:
        return next((board for board in reversed(self.roster.boards) if board.node == node and board.is_loaded), None)

    def restore_plan(self, log: RunLog) -> Plan:
        """From its plan's log or a copy, with the very integers that the boards got as rows."""
        path = self.folder / _rows_name(self.revision)
        try:
            rows = np.load(path)
        except (OSError, ValueError, EOFError, SyntaxError, TokenError):
            raise InputError(path, "it is missing, damaged or cut short.", "Restore it from a copy.") from None
        return replace(restore_plan(log), samples=rows)

    def link_program(self, package: Package) -> str:
        """The folder keeps the text, to whose lines the boards' tracebacks refer."""
        configs = [config | self.meta.protection for config in package.plan.configs]
        with self.lock, PARSING:
            program = program_for(configs, package.plan.setup.module_source is not None)
            write_text(self.folder / _PROGRAM_NAME, program)
        return program

    def in_source_terms(self, traceback: str) -> str:
        path = self.folder / _PROGRAM_NAME  # Version 0.1.0 linked none.
        return in_source_terms(traceback, path.read_text(encoding="utf-8")) if path.exists() else traceback

    def log_path(self, number: int) -> Path:
        """`number` is the board's place in the roster."""
        return self.folder / "logs" / f"{number}.bin"

    def run_time_s(self, unix_s: float) -> float:
        """The first call makes that moment the run's start."""
        with self.lock:
            if self.roster.started is None:
                self.roster.started = datetime.fromtimestamp(int(unix_s), UTC)
                self.save()
            return unix_s - self.roster.started.timestamp()

    def save(self) -> None:
        with self.lock:
            write_text(self.folder / ROSTER_NAME, self.roster.model_dump_json(indent=2))
            if self.roster.started and self.sleep_keys and not self.is_over:
                write_text(self.folder / SLEEPING_SINCE, f"{self.roster.started.timestamp():.0f}")
            else:
                (self.folder / SLEEPING_SINCE).unlink(missing_ok=True)

    def discard_if_unused(self) -> None:
        if self.roster.started is None:
            shutil.rmtree(self.folder)


def _plan_name(revision: int) -> str:
    return f"plan-{revision}" if revision else "plan"


def _rows_name(revision: int) -> str:
    return f"rows-{revision}.npy" if revision else "rows.npy"


def _store_plan(package: Package, folder: Path, revision: int) -> None:
    package.record(folder / _plan_name(revision))
    with whole(folder / _rows_name(revision)) as draft:
        np.save(draft, package.plan.samples[: 0 if package.is_sensed else None])


@contextmanager
def only_command() -> Iterator[None]:
    """Two commands at once could give one node to two boards."""
    folder = deployments_folder()
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    try:
        with FileLock(folder / ".lock", timeout=600):
            yield
    except Timeout:
        raise HubbubError(folder, "Another deploy or collect is at work.", "Wait until it has finished.") from None


def all_deployments() -> list[Deployment]:
    """Oldest first."""
    found = (Deployment(path.parent) for path in deployments_folder().glob(f"[!.]*/{ROSTER_NAME}"))
    return sorted(found, key=lambda deployment: deployment.roster.created)


def latest_deployment(scenario: Path | None) -> Deployment | None:
    wanted = scenario and str(scenario.resolve())
    return next((found for found in reversed(all_deployments()) if wanted in (None, found.roster.scenario)), None)


def named_deployment(place: Path) -> Deployment | None:
    """The one deployment that a label, an id or a folder names."""
    if (place / "key").is_file():
        return Deployment(place)
    return next((found for found in all_deployments() if str(place) in (found.label, found.roster.id)), None)


def find_deployment(place: Path | None = None) -> Deployment:
    """By its label, id or folder. Or the latest of a scenario, which needs no path or suffix; or the latest of all."""
    if deployment := (place and named_deployment(place)) or latest_deployment(place):
        return deployment
    known = all_deployments()
    if place and known and not place.is_file():
        if alike := [found for found in known if str(place) in (found.name, Path(found.roster.scenario).name)]:
            return alike[-1]
        mend = choose_from(place, [found.label for found in reversed(known)])
        raise InputError(place, "no deployment has this name.", f"{mend} `hubbub deployments` describes them.")
    cause = f"{'it has not been' if place else 'nothing has been'} deployed from this computer."
    mend = f"Run `hubbub deploy`, or copy the deployment's folder into {deployments_folder()}."
    raise InputError(place or deployments_folder(), cause, mend)


def _read_roster(path: Path) -> Roster:
    class Version(BaseModel):
        format: int

    try:
        text = path.read_bytes()
        if (version := Version.model_validate_json(text).format) > FORMAT_VERSION:
            cause = f"its format is version {version}, but this hubbub reads up to {FORMAT_VERSION}."
            raise InputError(path, cause, "Upgrade hubbub.")
        return Roster.model_validate_json(text)
    except (OSError, ValidationError) as error:
        cause = str(error.strerror) if isinstance(error, OSError) else error.errors()[0]["msg"]
        mend = "Restore it from the copy in a collected run, or move its folder away."
        raise InputError(path, f"this is not a readable roster: {cause}.", mend) from None


def find_running_deployment(place: Path | None) -> Deployment:
    deployment = find_deployment(place)
    if deployment.is_over:
        cause = "its run is over: all its boards have been collected and erased."
        raise InputError(deployment.roster.scenario, cause, "Deploy it again, or name another deployed scenario.")
    return deployment
