"""The folder that `hubbub report` makes of a damaged log, and what it says of it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hubbub_host.base.errors import InputError, WriteError
from hubbub_host.base.files import as_text, unused, whole_folder, write_csv
from hubbub_host.base.wording import counted
from hubbub_host.report.results import write_results
from hubbub_host.runlog.damage import NODE_COLUMNS, DamagedLogError
from hubbub_host.runlog.log import LOG_NAME, connected, edit_log
from hubbub_host.runlog.salvage import Loss, Salvage

_TABLES = "tables"


class _NothingLeftError(Exception):
    pass


def salvage(damage: DamagedLogError) -> InputError:
    """Save what the log still holds in a new folder beside it. Return the error with what was found."""
    path = Path(damage.place)
    out = unused(path.with_name("salvaged"))
    try:
        with whole_folder(out) as draft:
            lines = _fill(draft, path, out)
    except _NothingLeftError:
        lines = ["Nothing in it can be salvaged. Restore it from a copy, or run its scenario again."]
    except WriteError as error:
        lines = [f"What it holds cannot be salvaged into {out}: {error.cause} Copy the run's folder to another place."]
    return InputError(path, damage.cause, "\n".join([*lines, "The run's own files are as they were."]))


def _fill(draft: Path, damaged: Path, out: Path) -> list[str]:
    with connected(draft / LOG_NAME) as db:
        found = Salvage(damaged, db)
        meta, is_whole = found.meta, not (found.losses or found.lacks_tables)
        if not any(found.tables()):
            raise _NothingLeftError
        if not (is_whole and meta):
            _write_tables(draft / _TABLES, found)
        is_run = found.cut_to_whole_part()
        end_s = found.log.end_s if is_run else 0
    lines = [f"Lost: {'; '.join(map(_described, found.losses))}."] * bool(found.losses)
    lines += ["Lost: its list of tables, and with it those that only some runs have."] * found.lacks_tables
    if not (is_run and _write_run(draft)):
        for file in filter(Path.is_file, draft.iterdir()):
            file.unlink()
        lines.append("Too little is left to judge any part of the run.")
        if meta and meta.is_collected:
            lines.append("`hubbub collect` with another --out merges the boards' logs again.")
    elif is_whole:
        return [f"No row is lost. The whole run is in {out}, with a sound log and its report."]
    else:
        lines.append(f"The run is whole up to {end_s:,.12g} s. That part is in {out}, with its report.")
    if not (draft / _TABLES).exists():
        raise _NothingLeftError
    return [*lines, f"Each row that can still be read is in {out / _TABLES}, as CSV."]


def _write_run(folder: Path) -> bool:
    try:
        with edit_log(folder):  # It gets its checksums.
            pass
        write_results(folder)
    except DamagedLogError:
        return False
    return True


def _described(loss: Loss) -> str:
    if not loss.kept:
        return f"all that the table {loss.table} held"
    since = "" if loss.whole_before_s is None else f" from about {loss.whole_before_s:,.4g} s on"
    return f"part of the table {loss.table}{since} ({counted(loss.kept, 'row')} left)"


def _write_tables(folder: Path, found: Salvage) -> None:
    """With nodes by their names, if none of those is lost."""
    folder.mkdir()
    names = {} if any(loss.table == "nodes" for loss in found.losses) else dict(enumerate(found.log.names))
    for table, columns, rows in found.tables():
        named = [names if column in NODE_COLUMNS and table != "nodes" else {} for column in columns]
        write_csv(folder / f"{table}.csv", columns, (list(_cells(row, named)) for row in rows))


def _cells(row: Sequence[Any], named: list[dict[int, str]]) -> Iterator[Any]:
    for value, names in zip(row, named, strict=True):
        cell = names.get(value, value)
        yield cell.hex() if isinstance(cell, bytes) else as_text(cell) if isinstance(cell, str) else cell
