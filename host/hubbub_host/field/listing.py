"""Deployments as the commands describe them: all in a list, or one with its boards and its changes."""

from datetime import timedelta

from hubbub_host.base.wording import listed, nodes_named, printable
from hubbub_host.boards.listing import table
from hubbub_host.boards.sleepers import deployments_folder
from hubbub_host.field.roster import Board, Deployment, all_deployments

_CHANGES_SHOWN = 8


def deployments_table() -> str:
    rows = []
    for deployment in all_deployments():
        boards, count = deployment.boards, len(deployment.names)
        running = sum(not board.is_erased for board in boards)
        fetched_s = [board.fetched_s for board in boards if board.fetched_s is not None]
        rows.append(
            {
                "name": printable(deployment.label),
                "began": _utc(deployment, 0.0),
                "state": "over" if deployment.is_over else f"{running} of {count} deployed",
                "logs": f"{len(fetched_s)} of {count}",
                "collected": _utc(deployment, max(fetched_s, default=None)),
                "scenario": printable(deployment.roster.scenario),
            }
        )
    if not rows:
        return f"Nothing has been deployed from this computer: {deployments_folder()} holds no deployment."
    hints = "`hubbub deployments NAME` shows one's boards, and `hubbub collect NAME --no-boards` merges its logs."
    return f"{table(rows)}\n{hints}"


def roster_table(deployment: Deployment) -> str:
    rows = []
    for node, name in enumerate(deployment.names):
        own: list[Board | None] = [
            board for board in deployment.roster.boards if board.node == node and board.is_loaded
        ]
        for board in own[::-1] or [None]:
            mac, fetched_s = (board.mac, board.fetched_s) if board else ("", None)
            state = _state(deployment, board) if board else "missing"
            rows.append({"node": printable(name), "mac": mac, "state": state, "collected": _utc(deployment, fetched_s)})
    changes = (
        f"{_utc(deployment, each.at_s)}: {listed_changes(each.changes)}." for each in deployment.roster.revisions
    )
    place = f"The roster, the key and the logs of {printable(deployment.label)} are in {deployment.folder}"
    return "\n".join([table(rows), *changes, still_to_do(deployment), place])


def listed_changes(changes: list[str]) -> str:
    more = len(changes) - _CHANGES_SHOWN
    return printable("; ".join(changes[:_CHANGES_SHOWN])) + f"; and {more:,} more" * (more > 0)


def still_to_do(deployment: Deployment, can_load: bool = True) -> str:
    names = deployment.names
    if deployment.is_over:
        again = f"`hubbub collect {printable(deployment.label)} --no-boards` merges it again."
        return f"The run is over: its boards are collected and erased. {again}"
    boards = [board for board in deployment.boards if not board.is_erased]
    lines = []
    if waiting := sorted(board.node for board in boards if deployment.lags(board, "columns")):
        lines.append(f"The new calibration has yet to reach {nodes_named(names, waiting)}: plug in and run this again.")
    if behind := [board for board in boards if deployment.lags(board, "every_ms")]:
        if len(behind) == len(boards):
            lines.append("No board has the new interval yet. Plug in any one, and run this again.")
        else:
            lines.append("Boards that were not plugged in take the new interval from the others by radio.")
    has_board = {board.node for board in boards}
    if missing := [name for node, name in enumerate(names) if node not in has_board]:
        done = f"{len(boards)} of {len(names)} nodes have a board. Missing: {listed(missing)}."
        lines.append(done + " Plug in the next boards and run this again." * can_load)
    elif deployment.is_held:
        lines.append(f"All {len(names)} nodes have a board. They run once `hubbub gateway start` has reached them.")
    else:
        lines.append(
            f"All {len(names)} nodes have a board, and run whenever they have power. Later, run `hubbub collect`."
        )
    return "\n".join(lines)


def _state(deployment: Deployment, board: Board) -> str:
    if board is not deployment.board_of(board.node):
        return "replaced" + ", erased" * board.is_erased
    return "erased" if board.is_erased else "deployed" + ", old calibration" * deployment.lags(board, "columns")


def _utc(deployment: Deployment, run_s: float | None) -> str:
    started = deployment.roster.started
    return f"{started + timedelta(seconds=run_s):%Y-%m-%d %H:%M:%S} UTC" if started and run_s is not None else "never"
