"""Copying a board's log to this computer. The copy only grows, so an interrupted fetch resumes where it stopped."""

import os
import zlib
from collections.abc import Callable, Container
from functools import partial
from pathlib import Path
from threading import Event
from typing import NamedTuple

from hubbub_host.base.errors import HubbubError
from hubbub_host.base.files import writing
from hubbub_host.boards.discovery import Port
from hubbub_host.boards.sleepers import deployments_folder
from hubbub_host.field.roster import Board, Deployment
from hubbub_host.field.stopped_board import Assignment, StoppedBoard, open_stopped

_PIECE_BYTES = 16_384  # Takes 2 s on the line.
_CHECKED_BYTES = 131_072

Progress = Callable[[Port, str, float], None]


class Fetched(NamedTuple):
    deployment: Deployment
    board: Board
    new_bytes: int
    crash: str  # The last since the board was last collected, or empty.
    is_replaced: bool


class NotDeployedError(HubbubError):
    def __init__(self, port: Port, mac: str) -> None:
        super().__init__(port, f"Board {mac} holds no field run.", "Attach one that `hubbub deploy` has loaded.")
        self.mac = mac


class OtherRunError(HubbubError):
    def __init__(self, port: Port, deployment: Deployment) -> None:
        cause = f"This board is of another run, {deployment.label} of {deployment.roster.scenario}."
        super().__init__(port, cause, "To collect that one, name it instead.")
        self.deployment = deployment


def fetch(
    port: Port, known: dict[str, Deployment], wanted: Container[str], erase: bool, progress: Progress, cancelled: Event
) -> Fetched:
    """`known` maps ids to deployments, and `wanted` holds the ids of those to fetch."""

    def admit(identity: str) -> None:
        if identity in known and identity not in wanted:
            raise OtherRunError(port, known[identity])

    with open_stopped(port, cancelled, admit) as stopped:
        if stopped.assignment is None and stopped.log_bytes:  # Its config is damaged, or an erase was broken off.
            stopped.assignment = _last_assignment(stopped.identity.mac, known)
        if stopped.assignment is None:
            if erase and not stopped.log_bytes:
                _finish_erasing(stopped, [known[identity] for identity in known if identity in wanted], progress)
            raise NotDeployedError(port, stopped.identity.mac)
        admit(stopped.assignment.deployment)
        deployment = deployment_of(stopped, known)
        fetched = fetch_log(stopped, deployment, progress, erase)
        stopped.resume(None if erase else deployment.run_time_s(0))
        return fetched


def _last_assignment(mac: str, known: dict[str, Deployment]) -> Assignment | None:
    places = [
        Assignment(identity, number)
        for identity, deployment in known.items()
        for number, board in enumerate(deployment.roster.boards)
        if board.mac == mac and board.has_run and not board.is_erased
    ]
    return places[-1] if places else None


def deployment_of(stopped: StoppedBoard, known: dict[str, Deployment]) -> Deployment:
    assert stopped.assignment is not None
    (deployment_id, number), mac = stopped.assignment, stopped.identity.mac
    deployment = known.get(deployment_id)
    if deployment is None or number >= len(deployment.roster.boards) or deployment.roster.boards[number].mac != mac:
        cause = f"Board {mac} belongs to the deployment {deployment_id}, which is unknown here."
        mend = (
            f"Collect it with `hubbub collect` where it was deployed, or copy that folder into {deployments_folder()}."
            " `hubbub flash --erase` gives up its log."
        )
        raise HubbubError(stopped.port, cause, mend)
    return deployment


def note_visit(stopped: StoppedBoard, deployment: Deployment, board: Board) -> None:
    """Keep the reading of its clock, which puts its log on UTC."""
    with deployment.lock:
        board.is_loaded = True
        if stopped.anchor:
            board.anchors.append((*stopped.anchor, deployment.run_time_s(stopped.unix_s)))
        deployment.save()


def fetch_log(stopped: StoppedBoard, deployment: Deployment, progress: Progress, erase: bool = False) -> Fetched:
    assert stopped.assignment is not None
    board, path = deployment.roster.boards[stopped.assignment.number], deployment.log_path(stopped.assignment.number)
    note_visit(stopped, deployment, board)
    earlier = path.read_bytes() if path.exists() else b""
    if len(earlier) > stopped.log_bytes:
        cause = f"Its log has {stopped.log_bytes:,} bytes, but {len(earlier):,} were fetched from it earlier."
        raise HubbubError(stopped.port, cause, f"To fetch it afresh, move {path} away.")
    stage = f"node {deployment.names[board.node]}"
    verified = 0
    while verified < len(earlier) and stopped.log_has(verified, earlier[verified : verified + _CHECKED_BYTES]):
        verified = min(verified + _CHECKED_BYTES, len(earlier))
    # It grows in place, so that a fetch that is broken off goes on where it stopped.
    with writing(path), open(path, "r+b" if earlier else "wb") as file:
        file.seek(verified)
        for at in range(verified, stopped.log_bytes, _PIECE_BYTES):
            progress(stopped.port, stage, (at - verified) / (stopped.log_bytes - verified))
            file.write(stopped.read_log(at, min(_PIECE_BYTES, stopped.log_bytes - at)))
            file.flush()
        os.fsync(file.fileno())
    board.fetched_s = deployment.run_time_s(stopped.unix_s)
    board.fetched_bytes, board.fetched_crc = stopped.log_bytes, zlib.crc32(path.read_bytes())
    deployment.save()
    if erase:
        _erase_log(stopped, path)
        board.is_erased = True
        deployment.save()
        _scrub(stopped, [deployment], progress)
    crash = deployment.in_source_terms(stopped.take_crash())
    is_replaced = deployment.successor_of(stopped.assignment.number) is not None
    return Fetched(deployment, board, stopped.log_bytes - verified, crash, is_replaced)


def _finish_erasing(stopped: StoppedBoard, deployments: list[Deployment], progress: Progress) -> None:
    """A free board may still hold a key: a deploy or an erase was broken off, or version 0.1.0 erased it."""
    boards = (board for deployment in deployments for board in deployment.roster.boards)
    if held := [board for board in boards if board.mac == stopped.identity.mac and not board.is_scrubbed]:
        stopped.wipe()
        for board in held:
            board.is_erased |= board.fetched_s is not None
        _scrub(stopped, deployments, progress)


def _scrub(stopped: StoppedBoard, deployments: list[Deployment], progress: Progress) -> None:
    stopped.scrub(partial(progress, stopped.port, "erasing"))
    for deployment in deployments:
        for board in deployment.roster.boards:
            board.is_scrubbed |= board.mac == stopped.identity.mac
        deployment.save()


def _erase_log(stopped: StoppedBoard, path: Path) -> None:
    """Erase only if the copy, read back from the disk, has the same checksums as the board's."""
    copy = path.read_bytes()
    starts = range(0, len(copy), _CHECKED_BYTES)
    if len(copy) != stopped.log_bytes or not all(stopped.log_has(at, copy[at : at + _CHECKED_BYTES]) for at in starts):
        raise HubbubError(stopped.port, f"{path} differs from its log, so nothing was erased.", "Collect it again.")
    stopped.wipe()
