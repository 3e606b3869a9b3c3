"""Causes of trouble in real boards and their host."""

from collections.abc import Iterator

from hubbub_host.analysis.causes.cause import Cause
from hubbub_host.analysis.events import unexplained, unplanned_boots
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.wording import counted, listed, nodes_named, printable, rounded
from hubbub_host.runlog.log import RunLog

_BOARDS_NAMED = 4
_BOARD_FAILURES = {
    "crash": ("A board's program crashed", "`hubbub export --events` has the whole traceback."),
    "backed_off": ("A board kept crashing", "For a while it did without its sensor, its algorithm or its radio."),
    "deaf": ("A board heard nobody", "Its neighbours were sending. Check its antenna, or run `hubbub doctor`."),
    "unheard": (
        "A board went unheard",
        "It was sending, but nobody heard it. Check its antenna and its supply, or run `hubbub doctor`. Some C3 boards "
        "need boards.tx_power_dbm = 8.5.",
    ),
    "shared_port": ("A board's port had a second reader", "That is the likely cause of the board's gaps. Close it."),
    "unplugged": ("A board was unplugged", "What it did meanwhile is not in the log. Check its cable and hub."),
    "silent": ("A board stopped answering", "It counts as stopped unless other boards still heard it."),
    "late": ("A board answered late", "Its estimates are newer than their times say. Raise log.every_ms."),
}


def rebooting(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    restarts: dict[int, list[tuple[float, str]]] = {}
    for time_s, node, _, detail in unexplained(log, "reset"):
        restarts.setdefault(node, []).append((time_s, printable(str(detail.get("cause", "")))))
    for time_s, node in unplanned_boots(outcome, log):
        restarts.setdefault(int(node), []).append((time_s, ""))
    sentences = []
    for node in sorted(restarts, key=lambda node: -len(restarts[node]))[:_BOARDS_NAMED]:
        reasons = listed(dict.fromkeys(cause for _, cause in restarts[node] if cause), 3)
        sentences.append(
            f"Node {printable(outcome.names[node])} restarted unasked {counted(len(restarts[node]), 'time')}, "
            f"first at {outcome.clock.show(restarts[node][0][0])}{f' ({reasons})' if reasons else ''}."
        )
    if len(restarts) > _BOARDS_NAMED:
        sentences.append(f"So did {len(restarts) - _BOARDS_NAMED} more.")
    if sentences:
        mend = " A node loses its state each time. The usual cause is a weak supply or cable."
        yield Cause("A rebooting board", " ".join(sentences) + mend, True)


def failing_boards(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    for kind, (title, mend) in _BOARD_FAILURES.items():
        if outcome.event_counts[kind] and (events := unexplained(log, kind)):
            first_s, _, _, detail = events[0]
            last_line = printable(str(detail.get("traceback", "")).rstrip().rpartition("\n")[2])
            if kind in ("deaf", "unheard") and len(outcome.names) == 2:
                mend += " With only two boards, the fault may as well be the other's."
            elif kind == "shared_port":
                mend = f"{printable(detail['cause'])} {mend}"
            text = (
                f"It happened {counted(len(events), 'time')}, at "
                f"{nodes_named(outcome.names, dict.fromkeys(node for _, node, _, _ in events))}, "
                f"first at {outcome.clock.show(first_s)}{f' ({last_line})' if last_line else ''}. {mend}"
            )
            yield Cause(title, text, kind != "late")


def wrong_channel(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    if events := log.events.of("wrong_channel"):
        first_s, _, _, detail = events[0]
        stuck = dict.fromkeys(event.node for event in events if not event.detail["returned"])
        text = (
            f"It happened {counted(len(events), 'time')}, at "
            f"{nodes_named(outcome.names, dict.fromkeys(event.node for event in events))}, "
            f"first at {outcome.clock.show(first_s)} (to channel {detail['channel']}). "
        )
        if stuck:
            text += f"Restarting the radio did not bring {nodes_named(outcome.names, stuck)} back. "
        else:
            text += "Restarting the radio brought it back. "
        mend = "Joining an access point moves the channel, so see that nothing on the board does, such as its boot.py."
        yield Cause("A board left the run's Wi-Fi channel", text + mend, True)


def paused_host(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    if pauses := log.events.of("host_paused"):
        text = (
            f"It slept, or hubbub was stopped, {counted(len(pauses), 'time')} and for "
            f"{rounded(sum(pause.detail['for_s'] for pause in pauses))} s in all, first at "
            f"{outcome.clock.show(pauses[0].time_s)}. The log has no estimates of that time, and the nodes got the "
            "readings and faults that fell due only afterwards. Keep the computer awake during a run."
        )
        yield Cause("The computer paused", text, True)


def failing_outputs(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    if failures := log.events.of("output_failed"):
        first, nodes = failures[0], sorted({event.node for event in failures})
        where = f", in line {first.detail['line']}" * bool(first.detail["line"])
        text = (
            f"The file of outputs raised one on {nodes_named(outcome.names, nodes)}, first at "
            f"{outcome.clock.show(first.time_s)}{where}: {first.detail['cause']}. The nodes ran on, and their outputs "
            "did as they do without an estimate."
        )
        yield Cause("An exception in the outputs", text, serious=True)
