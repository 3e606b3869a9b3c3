"""Each output is written whole or not at all, and a disk that refuses it gets one message."""

import os
import shutil
import stat
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import hubbub as api
from commands import hubbub
from hubbub_host.base.drafts import Draft
from hubbub_host.base.errors import WriteError
from hubbub_host.base.files import together, whole, write_text

resource = pytest.importorskip("resource", reason="pipes, modes and limits on files are POSIX's")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def room_for(size):
    """No file can grow beyond this size."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)  # Python would keep a module that is cut short.
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_files_that_belong_together_all_appear_or_none_does(tmp_path):
    old, new = tmp_path / "old.csv", tmp_path / "new.csv"
    old.write_text("old")
    with pytest.raises(KeyboardInterrupt), together():
        write_text(old, "changed")
        with whole(new) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt
    assert contents(tmp_path) == {old: b"old"}


def test_ctrl_c_between_two_renamings_waits_for_the_second(tmp_path, monkeypatch):
    publish = Draft.publish

    def interrupted(draft):
        monkeypatch.undo()
        publish(draft)
        raise KeyboardInterrupt

    monkeypatch.setattr(Draft, "publish", interrupted)
    with pytest.raises(KeyboardInterrupt), together():
        for name in "ab":
            write_text(tmp_path / name, name)
    assert contents(tmp_path) == {tmp_path / "a": b"a", tmp_path / "b": b"b"}


def test_links_and_modes_stay_and_abandoned_drafts_go(tmp_path):
    names = "target", "link", "plain", "new" + "w" * 250, ".link.draft-0123abcd", ".link.draft-4567abcd"
    target, link, plain, new, abandoned, growing = (tmp_path / name for name in names)
    for path in (target, plain, abandoned, growing):
        path.touch()
    target.chmod(0o640)
    link.symlink_to("target")
    os.utime(abandoned, (0, 0))
    write_text(link, "text")
    write_text(new, "text")
    assert link.is_symlink() and target.read_text() == "text" and stat.S_IMODE(target.stat().st_mode) == 0o640
    assert new.stat().st_mode == plain.stat().st_mode and growing.exists() and not abandoned.exists()


def test_a_pipe_and_standard_output_get_the_table_and_nothing_else(run, tmp_path, capfd):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert hubbub(capfd, "export", run, "--links", pipe, "--events", tmp_path / "events.csv")[0] == 0
        assert reader.read().startswith("time_s,from,to") and pipe.is_fifo()
    os.write(1, b"before\n")
    _, output, _ = hubbub(capfd, "export", run, "--events", "/dev/stdout")
    assert output == "before\n" + (tmp_path / "events.csv").read_text()


def test_an_export_that_fails_replaces_no_file(run, tmp_path, capsys):
    (tmp_path / "frames.csv").write_text("old")
    before = contents(tmp_path)
    status, *_ = hubbub(capsys, "export", run, "--frames", tmp_path / "frames.csv", "--outputs", tmp_path / "o.csv")
    assert status == 2 and contents(tmp_path) == before


@pytest.mark.parametrize(
    ("room", "command"),
    [
        (3000, "report run"),
        (60_000, "report run"),  # Only the page is too large.
        (3000, "export run --links old.csv --pcap new.pcapng"),
        (3000, "compare run run --out old.html"),
        (3000, "figure run --out old.svg"),
        (200, "replay run --scenario --out new"),
        (70_000, "replay run --out new"),
        (3000, "run scenario.toml --out new"),
        (3000, "deploy scenario.toml --rehearse new"),
    ],
)
def test_a_full_disk_gets_one_message_and_changes_no_file(run, tmp_path, monkeypatch, capsys, room, command):
    import matplotlib.font_manager  # noqa: F401 - It may have to write its cache.

    monkeypatch.chdir(tmp_path)
    for name in ("old.csv", "old.html", "old.svg", "run/estimates.csv"):
        Path(name).write_text("old")
    Path("scenario.toml").write_text("duration_s = 5\nnetwork.nodes = 2")
    before = contents(tmp_path)
    with room_for(room):
        status, _, message = hubbub(capsys, *command.split())
    assert status == 2 and message.count("hubbub:") == 1 and "Make room" in message and "draft" not in message
    assert contents(tmp_path) == before


def test_a_salvage_that_fills_the_disk_leaves_nothing(run, capsys):
    (run / "run.sqlite").write_bytes((run / "run.sqlite").read_bytes()[:-9000])
    before = contents(run)
    for room in (3000, 60_000):
        with room_for(room):
            status, _, message = hubbub(capsys, "report", run)
        assert status == 2 and "9,000 bytes" in message and "the disk is full" in message and contents(run) == before


def test_a_run_that_fills_the_disk_keeps_a_true_log_up_to_its_last_commit(tmp_path, monkeypatch):
    monkeypatch.setattr("hubbub_host.fleets.runner._COMMIT_EVERY_S", 0)
    scenario = api.Scenario(duration_s=150, network={"nodes": 5}, algorithm="push-sum")
    whole_run = scenario.run()
    with room_for(110_000), pytest.raises(WriteError, match="reads what had been logged"):
        scenario.run(out=tmp_path)
    part = api.open_run(tmp_path)
    end_s = part.summary["duration_s"]
    assert 10 < end_s < 150 and not part.summary["finished"]
    assert (part.estimates == whole_run.estimates[: len(part.estimates)]).all()
    assert part.summary["frames"] == (whole_run.frames.time_s <= end_s).sum()
    with room_for(3000), pytest.raises(WriteError):
        whole_run.save(tmp_path / "copy")
    assert not contents(tmp_path / "copy")


def test_a_read_only_run_can_be_read_but_not_written(run, capsys):
    assert hubbub(capsys, "report", run)[0] == hubbub(capsys, "why", run, 1)[0] == 0  # Loads the modules as ourselves.
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as name:
        folder = shutil.copytree(run, name, dirs_exist_ok=True)
        before = contents(Path(folder))
        os.chmod(folder, 0o555)
        os.seteuid(user or 65534)  # Root could write there.
        try:
            read, (status, _, message) = hubbub(capsys, "why", folder, 1), hubbub(capsys, "report", folder)
        finally:
            os.seteuid(user)
        assert read[0] == 0 and status == 2 and "Permission denied" in message and contents(Path(folder)) == before
