"""`hubbub replay`'s two ways, and the run that it leaves."""

from importlib.metadata import version
from pathlib import Path

from hubbub_host.base.errors import HubbubError
from hubbub_host.boards.firmware import firmware_digest
from hubbub_host.planning.protocol import has_same_messages, release_of
from hubbub_host.planning.stored import load_algorithm
from hubbub_host.replay.boards import BoardReplay
from hubbub_host.replay.emulated import replay_emulated
from hubbub_host.replay.finding import Finding
from hubbub_host.runlog.log import RunLog, create_log, edit_log, open_log, refuse_earlier_run, whole_log
from hubbub_host.runlog.meta import Meta


def replay_run(folder: Path, out: Path) -> Finding:
    """Leave in `out` a run whose estimates are the replay's."""
    with open_log(folder) as recorded:
        refuse_earlier_run(out)
        meta = recorded.meta
        load_algorithm(meta, folder)
        if not has_same_messages(meta):
            cause = f"{meta.algorithm_name} sent other frames then than it does now."
            code = _other_code(meta) or "another build of this version"
            mend = f"To replay this run bit for bit, use the code that made it: {code}."
            raise HubbubError(folder, cause, f"{mend} Or use --scenario to run its links and readings with this one.")
        with whole_log(out) as draft:
            replay = replay_emulated(recorded, draft) if meta.is_emulated else _replay_boards(recorded, folder, draft)
            replay.other_code = _other_code(meta)
            with edit_log(draft) as log:
                notes = [*meta.notes, f"A replay of {folder}.", *replay.lines(log.names)]
                log.set_meta(replay_of=str(folder), notes=notes)
    return replay


def _other_code(meta: Meta) -> str | None:
    """The name of the code that made the run, or None if it is this hubbub's."""
    then = meta.versions["hubbub"]
    if then != version("hubbub"):
        return release_of(meta)
    digests = {board["firmware"] for board in meta.boards if board}
    others = sorted(digests - {firmware_digest(), None, ""}) if digests else []  # Working it out slims the firmware.
    return f"hubbub {then} with the firmware {others[0]}" if others else None


def _replay_boards(recorded: RunLog, folder: Path, out: Path) -> Finding:
    replay = BoardReplay(recorded)
    finding = replay.run() if recorded.inputs.exists else Finding()
    if not finding.spans and not finding.differences:
        finding.other_code = _other_code(recorded.meta)
        cause = "No span can be replayed." if finding.spans_of_other_code else "No span of this run was logged in full."
        mend = "Use --scenario to run its links and readings in the emulator instead."
        raise HubbubError(folder, " ".join([cause, *finding.all_notes()]), mend)
    with create_log(out, 0, []) as log:
        log.copy_all(recorded)
        log.estimates.keep_first(0)
        log.estimates.add(sorted(replay.estimates, key=lambda row: row[:2]))
    return finding
