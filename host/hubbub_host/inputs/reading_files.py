"""The samples of all the files that a scenario names."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from hubbub_host.base.limits import ROWS_MAX
from hubbub_host.base.wording import counted, listed_in_quotes, quoted
from hubbub_host.inputs.column import Column, joined
from hubbub_host.inputs.keys import KeyPlace, ReadingsKeys, as_list
from hubbub_host.inputs.names import node_name
from hubbub_host.inputs.paths import matching_files, named_files
from hubbub_host.inputs.samples import Samples, long_form, sought_headings, wide_columns, wide_form
from hubbub_host.inputs.table import InputTable, NoRowsError, TableRequest, open_table
from hubbub_host.inputs.text import too_many_rows
from hubbub_host.inputs.where import RowChoice


@dataclass
class ReadingFiles:
    paths: list[Path]
    samples: Samples
    own_nodes: dict[str, Path]  # The files that are each taken for a node, though no key says so.
    empty_nodes: list[str]
    skipped: list[str]


def read_files(keys: ReadingsKeys, keys_at: KeyPlace) -> ReadingFiles:
    files = named_files(as_list(keys.file), keys_at)
    given = _given_nodes(list(files), keys, keys_at)
    files |= given
    tables, choice = _open_tables(list(files), keys, keys_at), RowChoice(keys, keys_at)
    cells = {
        path: len(wide_columns(table, keys, choice.of(table))) if keys.wide else 1 for path, table in tables.items()
    }
    if sum(cells[path] * table.body.text.lines for path, table in tables.items()) > ROWS_MAX and (
        sum(cells[path] * table.body.count_rows() for path, table in tables.items()) > ROWS_MAX
    ):
        raise too_many_rows(next(iter(files)) if len(files) == 1 else keys_at.key("file"))
    parts: dict[Path, Samples] = {}
    for path, table in tables.items():
        own = keys.model_copy(update={"node": False}) if path in given and keys.node is None else keys
        if keys.wide:
            parts[path] = wide_form(table, keys, choice.of(table))
        else:
            parts[path] = long_form(table, own, files[path], choice.of(table), only_file=len(files) == 1)
    choice.refuse_absent()
    skipped = Counter(what for table in tables.values() for what in table.body.skipped)
    phrases = [what if len(files) == 1 else f"{what} in {counted(n, 'file')}" for what, n in skipped.most_common(5)]
    if empty := [path for path in files if path not in tables]:
        phrases.append(f"{counted(len(empty), 'file')} without rows ({listed_in_quotes([p.name for p in empty], 5)})")
    own_nodes = {
        files[p]: p for p, part in parts.items() if part.named_by_file and keys.node is None and p not in given
    }
    samples = _joined([part for part in parts.values() if len(part.node.cells)] or list(parts.values())[:1])
    return ReadingFiles(list(files), samples, own_nodes, [files[p] for p in empty if samples.named_by_file], phrases)


def _given_nodes(files: list[Path], keys: ReadingsKeys, keys_at: KeyPlace) -> dict[Path, str]:
    given: dict[Path, str] = {}
    for name, patterns in keys.node_files.items():
        for pattern in as_list(patterns):
            if not (paths := matching_files(pattern, files, keys_at)):
                cause = f"{quoted(pattern)} matches none of the files that the key file names."
                raise keys_at.error("node_files", cause, "Paths are relative to the scenario's folder.")
            for path in paths:
                if given.setdefault(path, node_name(name)) != node_name(name):
                    cause = f"{path.name} is a file of both {quoted(given[path])} and {quoted(name)}."
                    raise keys_at.error("node_files", cause, "Make the patterns narrower.")
    return given


def _open_tables(files: list[Path], keys: ReadingsKeys, keys_at: KeyPlace) -> dict[Path, InputTable]:
    """Those that have rows."""
    wide = bool(keys.wide)
    request = TableRequest(keys, keys_at, sought_headings(keys), wide, header_may_be_numbers=wide and not keys.time)
    tables = {}
    for path in files:
        try:
            tables[path] = open_table(path, request)
        except NoRowsError:
            if len(files) == 1:
                raise
    if not tables:
        raise keys_at.error("file", f"none of the {len(files)} files has any rows.", "Name files that hold readings.")
    return tables


def _joined(parts: list[Samples]) -> Samples:
    by_name = [{kind.name: kind for kind in part.kinds} for part in parts]
    kinds = [joined([own[name] for own in by_name]) for name in by_name[0] if all(name in own for own in by_name)]
    return Samples(
        joined([part.node for part in parts]),
        [_joined_numbers(columns) for columns in zip(*(part.numbers for part in parts), strict=True)],
        [_joined_times(columns) for columns in zip(*(part.times for part in parts), strict=True)],
        all(part.named_by_file for part in parts),
        kinds,
        [name for part in parts for name in part.sums],
        [row for part in parts for row in part.short_rows],
    )


def _joined_numbers(columns: tuple[Column, ...]) -> Column:
    stated = [column for column in columns if column.stated_unit()]
    for column in stated:
        if (unit := column.stated_unit()) != (first := stated[0].stated_unit()):
            cause = f"{quoted(column.name)} is in {unit} here, but in {first} at {stated[0].place(0)}."
            raise column.error(0, cause, "Export all the files with the same columns, and in one unit.")
    return joined(columns)


def _joined_times(columns: tuple[Column, ...]) -> Column:
    for column in columns:
        if (column.is_text, column.unit) != (columns[0].is_text, columns[0].unit):
            cause = f"the times are not of the same kind as at {columns[0].place(0)}."
            raise column.error(0, cause, "Write them as numbers in one unit in all the files, or as dates in all.")
    return joined(columns)
