"""A deployment's folder on this computer: its key, its plan, which board is which node, and the logs fetched so far."""

import os
import secrets
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.boards.parsing import PARSING
from hubbub_host.boards.sleepers import SLEEPING_SINCE, deployments_folder
from hubbub_host.field.package import Package
from hubbub_host.field.program import in_source_terms, program_for
from hubbub_host.planning.plan import Plan
from hubbub_host.planning.stored import restore_plan
from hubbub_host.runlog.log import RunLog, open_log
from hubbub_host.runlog.meta import Meta
from hubbub_host.scenario.keys import BoardsKeys, SleepKeys
from hubbub_node.core.port import Config

FORMAT_VERSION = 1
EMULATED_MAC = "emulated"  # Of every board in a rehearsal.
_PROGRAM_NAME = "program.py"
ROSTER_NAME = "roster.json"
_ID_BYTES = 6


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
    fetched_s: float | None = None  # In run time: when its whole log was last fetched.
    anchors: list[tuple[int, int, float]] = []  # A boot, the ms since it, and the run time then.


class Roster(BaseModel):
    format: int = FORMAT_VERSION
    id: str
    scenario: str
    fingerprint: str
    names: list[str]
    created: datetime
    started: datetime | None = None  # Run time 0: when the first board began.
    boards: list[Board] = []


class Deployment:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = threading.RLock()  # Boards are served in parallel.
        self.roster = _read_roster(folder / ROSTER_NAME)
        self.names = self.roster.names

    @classmethod
    def create(cls, package: Package, parent: Path | None = None) -> "Deployment":
        """Only its owner can open the folder. It takes its name when it is whole."""
        parent = parent or deployments_folder()
        parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        draft, plan = Path(tempfile.mkdtemp(prefix=".", dir=parent)), package.plan
        with open(draft / "key", "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(secrets.token_hex(18))
        package.record(draft / "plan")
        np.save(draft / "rows.npy", plan.samples[: 0 if package.is_sensed else None])
        (draft / "logs").mkdir()
        roster = Roster(
            id=secrets.token_hex(_ID_BYTES),
            scenario=str(plan.scenario.source.path.resolve()),
            fingerprint=package.fingerprint,
            names=plan.problem.names,
            created=datetime.now(UTC),
        )
        (draft / ROSTER_NAME).write_text(roster.model_dump_json(indent=2), encoding="utf-8")
        return cls(draft.rename(parent / roster.id))

    @property
    def name(self) -> str:
        return Path(self.roster.scenario).stem

    @property
    def secrets(self) -> Config:
        """The key, the run's number and how frames are protected, as a node's config has them."""
        text = (self.folder / "key").read_text(encoding="ascii")
        return {"key": text[:32], "run": int(text[32:], 16)} | self.meta.protection

    @property
    def plan_folder(self) -> Path:
        return self.folder / "plan"

    @cached_property
    def meta(self) -> Meta:
        with open_log(self.plan_folder) as log:
            return log.meta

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
        loaded = [board for board in self.roster.boards if board.is_loaded]
        return bool(loaded) and all(board.is_erased for board in loaded)

    def board_of(self, node: int) -> Board | None:
        return next((board for board in reversed(self.roster.boards) if board.node == node and board.is_loaded), None)

    def restore_plan(self, log: RunLog) -> Plan:
        """From its plan's log or a copy, with the very integers that the boards got as rows."""
        return replace(restore_plan(log), samples=np.load(self.folder / "rows.npy"))

    def link_program(self, package: Package) -> str:
        """The folder keeps the text, to whose lines the boards' tracebacks refer."""
        configs = [config | self.meta.protection for config in package.plan.configs]
        with self.lock, PARSING:
            program = program_for(configs, package.plan.setup.module_source is not None)
            (self.folder / _PROGRAM_NAME).write_text(program, encoding="utf-8")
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
        with self.lock, open(self.folder / "roster.new", "w", encoding="utf-8") as file:
            file.write(self.roster.model_dump_json(indent=2))
            file.flush()
            os.fsync(file.fileno())
            file.close()
            os.replace(file.name, self.folder / ROSTER_NAME)
            if self.roster.started and self.sleep_keys and not self.is_over:
                (self.folder / SLEEPING_SINCE).write_text(f"{self.roster.started.timestamp():.0f}", encoding="ascii")
            else:
                (self.folder / SLEEPING_SINCE).unlink(missing_ok=True)

    def discard_if_unused(self) -> None:
        if self.roster.started is None:
            shutil.rmtree(self.folder)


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


def find_deployment(place: Path | None = None) -> Deployment:
    """By its scenario file or its own folder; by default the latest."""
    if place and (place / "key").is_file():
        return Deployment(place)
    if deployment := latest_deployment(place):
        return deployment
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
