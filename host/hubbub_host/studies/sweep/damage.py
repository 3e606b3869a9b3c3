"""Finding damage in a sweep's store, and saving the runs that it has spared."""

import sqlite3
import zlib
from pathlib import Path
from typing import Any

from hubbub_host.base.errors import InputError, WriteError
from hubbub_host.base.files import unused, whole_folder
from hubbub_host.base.wording import counted
from hubbub_host.runlog.damage import missing_bytes
from hubbub_host.runlog.log import connected
from hubbub_host.runlog.pages import Pages

_DESIGN, _TRIALS, _KEYS = 2, 3, 4  # The first pages of the two tables, and of the index of the trials.


def is_sound(db: sqlite3.Connection, path: Path) -> bool:
    """Each result has zlib's checksum, and the index has a second copy of its setting and seed."""
    if missing_bytes(db, path) or db.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
        return False
    has_trials = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'trials'").fetchall()
    return not has_trials or all(_is_whole(result) for (result,) in db.execute("SELECT result FROM trials"))


def salvage(path: Path, schema: str, finding: str) -> InputError:
    """Copy the runs that are whole into a new store beside it. Return the error that says so."""
    with path.open("rb") as file:
        pages = Pages(file)
        design, trials, keys = ([*filter(None, pages.rows(root))] for root in (_DESIGN, _TRIALS, _KEYS))
    key_of = {key[2]: key[:2] for _, key in keys if len(key) == 3}
    kept = [row for at, row in trials if len(row) == 4 and _is_whole(row[3]) and key_of.get(at, row[:2]) == row[:2]]
    mend = "Nothing in it can be salvaged. Restore it from a copy, or run the sweep again in another folder."
    if kept and design and [*map(type, design[0][1])] == [str] * 3:
        out = unused(path.with_name("salvaged"))
        mend = (
            f"It still holds {counted(len(kept), 'run')}, now in {out}; any others are lost."
            f" To run those again, give the sweep's command with --out {out}."
        )
        try:
            with whole_folder(out) as draft, connected(draft / path.name) as db, db:
                db.executescript(schema)
                db.execute("INSERT INTO design VALUES (?, ?, ?)", design[0][1])
                db.executemany("INSERT OR IGNORE INTO trials VALUES (?, ?, ?, ?)", kept)
        except WriteError as error:
            mend = f"What it holds cannot be salvaged into {out}: {error.cause} Copy the folder to another place."
    return InputError(path, f"cannot use it: {finding}.", f"{mend}\nThe sweep's own files are as they were.")


def _is_whole(result: Any) -> bool:
    try:
        zlib.decompress(result)
    except (zlib.error, TypeError):
        return False
    return True
