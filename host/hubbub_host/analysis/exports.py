"""A run's tables as CSV."""

import csv
import re
from pathlib import Path
from typing import TextIO

from hubbub_host.analysis.errors import Judged
from hubbub_host.errors import InputError
from hubbub_host.run.log import RunLog


def as_text(cell: str) -> str:
    """Keep a spreadsheet from reading a user's words as a formula."""
    return "'" + cell if re.match(r"\s*[=+\-@]", cell) and not re.fullmatch(r"[+-]?\d+(\.\d+)?", cell) else cell


def open_csv(path: Path) -> TextIO:
    if path.suffix == ".sqlite":
        raise InputError(path, "this is the name of a run log.", "Name another file.")
    try:
        return path.open("w", encoding="utf-8", newline="")
    except OSError as error:
        raise InputError(path, f"cannot write it: {error.strerror}.", "Name a file in a folder that exists.") from None


class EstimatesWriter:
    def __init__(self, log: RunLog, file: TextIO) -> None:
        self._names = [as_text(name) for name in log.names()]
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow(["time_s", "node", *log.meta()["columns"]])

    def write(self, judged: Judged) -> None:
        names = map(self._names.__getitem__, judged.node.tolist())
        self._writer.writerows(zip(judged.time_s.tolist(), names, *judged.columns.T.tolist(), strict=True))


def export_frames(log: RunLog, path: Path) -> None:
    names: dict[int | None, str] = {None: "", **dict(enumerate(map(as_text, log.names())))}
    frames = log.db.execute("SELECT time_s, sender, receiver, length(payload), attempts FROM frames ORDER BY time_s")
    with open_csv(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["time_s", "sender", "receiver", "bytes", "attempts"])
        writer.writerows(
            (f"{time_s:.6f}", names[sender], names[receiver], size, attempts)
            for time_s, sender, receiver, size, attempts in frames
        )
