"""The runs that a user names, and guards on the files that they ask for."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from hubbub_host.base.drafts import is_stream
from hubbub_host.base.errors import InputError
from hubbub_host.base.files import digest_of, writing
from hubbub_host.runlog.log import LOG_NAME, REPORT_NAME, RUN_FILES, SWEEP_TABLES, is_sweep
from hubbub_host.runlog.meta import Meta

_RUN_FILES = {*RUN_FILES, *(LOG_NAME + ending for ending in ("-journal", "-wal", "-shm"))}


def runs_in(folder: Path) -> list[Path]:
    """The folder itself, unless it only holds the folders of runs."""
    inside = [] if (folder / LOG_NAME).exists() else sorted(log.parent for log in folder.glob(f"*/{LOG_NAME}"))
    return inside or [folder]


def check_outputs(paths: Sequence[Path], runs: Iterable[tuple[Path, Meta]]) -> None:
    """Refuse, before anything is written, to overwrite any run's files or what these runs were made from.

    `runs` are folders with their meta.
    """
    runs = list(runs)
    for index, path in enumerate(paths):
        with writing(path):
            if not path.is_file() and is_stream(path):
                continue
            if cause := _why_not(path.resolve(), [earlier.resolve() for earlier in paths[:index]], runs):
                raise InputError(path, cause, "Name another file.")


def _why_not(path: Path, earlier: list[Path], runs: list[tuple[Path, Meta]]) -> str | None:
    name, folder = path.name.lower(), path.parent
    if path in earlier:
        return "two outputs would go to this one file."
    if path.is_dir():
        return "this is a folder."
    if not folder.is_dir():
        return f"there is no folder {folder}."
    of_several = name == "report.html" and path.exists() and any(folder.glob(f"*/{LOG_NAME}"))
    own = (run / name for run, _ in runs for name in _RUN_FILES)
    is_own = path.is_file() and any(file.exists() and path.samefile(file) for file in own)
    if path.suffix == ".sqlite" or of_several or is_own or (name in _RUN_FILES and (folder / LOG_NAME).exists()):
        return "this is one of a run's own files."
    if name in (*SWEEP_TABLES, REPORT_NAME) and is_sweep(folder):
        return "this is one of a sweep's own files."
    if not path.is_file():
        return None
    if path.suffix == ".toml":
        return "this is a scenario."
    digests = {meta.files[path.name] for _, meta in runs if path.name in meta.files}
    return "this is one of the run's input files." if digests and digest_of(path) in digests else None
