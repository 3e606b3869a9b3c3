"""Files that would each be a node, but may be parts of one sensor's record, as daily exports are."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, takewhile
from pathlib import Path

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.base.wording import listed_in_quotes
from hubbub_host.inputs.contents import OtherNodes
from hubbub_host.inputs.keys import KeyPlace, ReadingsKeys, as_toml
from hubbub_host.inputs.paths import matching_files

_COUNTER = re.compile(
    r"(?i)(\d+|(?<![a-z])(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|(?:sep|sept|septem|oct|octo|nov|novem|dec|decem)(?:ber)?|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)"
    r"(?:day)?|old|new|copy|part)(?![a-z]))"
)
_DATE = re.compile(
    r"(?:19|20)\d\d([-_.]?)[01]\d\1[0-3]\d(?:[-_T ]?\d\d(?:[-_.]?\d\d){1,2})?|\d\d[-_.]\d\d[-_.]20\d\d"
    r"|(?<=\D[-_ ])0[1-9][0-3]\d$|(?i:day|week|part|export)[-_ ]?\d+| ?\(\d+\)$|^(?:LOG|LOGGER|DATA|DATALOG)0\d+$"
)


@dataclass(frozen=True)
class Record:
    path: Path
    node: str
    time_s: Floats  # In order. All 0 if the rows have no times.
    value: Floats

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(re.findall(r"[^\W_]+", _COUNTER.sub(" ", self.node)))

    @property
    def counters(self) -> list[str]:
        return _COUNTER.findall(self.node)


def refuse_parts(
    records: list[Record], is_dated: bool, other_nodes: OtherNodes, keys: ReadingsKeys, keys_at: KeyPlace
) -> None:
    """Parts have names that differ in numbers or dates, or begin alike. They never disagree about one period."""
    groupings = (
        [group for family in _grouped(records, lambda record: record.words) for group in _sensors(family)],
        [
            g
            for family in _grouped(records, lambda record: record.words[:1])
            for g in _sensors(family, by_counter=False)
        ],
        [] if is_dated else _grouped(records, lambda record: _DATE.sub("", record.node)),  # Only names have the day.
    )
    if len(groupings[2]) == 1 and re.search(r"\D\d{4}$", records[0].node):
        groupings[2].clear()  # More likely serial numbers than the days of a network of one node.
    groups = next((groups for groups in groupings if 0 < len(groups) < len(records)), None)
    parts = [record for group in groups or () if len(group) > 1 for record in group]
    if not groups or {record.node for record in parts} <= set(other_nodes(()) or ()):
        return
    files, named = [record.path for record in records], dict(keys.node_files)
    for group in groups:
        name = _name_of(group)
        if len(group) > 1 or (name != group[0].node and name not in named):
            named[group[0].node if name in named else name] = _pattern_of(group, files, keys_at)
    first = listed_in_quotes([_relative(record, keys_at) for record in max(groups, key=len)], 4)
    setting = keys_at.setting(f"node_files = {as_toml(named)}")
    cause = f"{first} would each be a node, but may be parts of one sensor's record."
    raise keys_at.error("file", cause, f"To join them, set {setting}. If each file is a node, set node = false.")


def _shared_start(texts: list[str]) -> str:
    return "".join(
        letters[0] for letters in takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    )


def _name_of(group: list[Record]) -> str:
    names = [_DATE.sub("", re.sub(r"(?i)[-_ ]export(?=[-_ ])", "", record.node)) for record in group]
    shared = _shared_start(names) if len(set(names)) == 1 else re.sub(r"\d+$", "", _shared_start(names))
    return shared.strip("-_ ./(") or " ".join(group[0].words) or "sensor"


def _relative(record: Record, keys_at: KeyPlace) -> str:
    path, folder = record.path, keys_at.scenario.parent
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _pattern_of(group: list[Record], files: list[Path], keys_at: KeyPlace) -> str | list[str]:
    paths = [_relative(record, keys_at) for record in group]
    before, after = _shared_start(paths), _shared_start([path[::-1] for path in paths])[::-1]
    pattern = f"{before.rstrip('0123456789')}*{after.lstrip('0123456789')}" if len(paths) > 1 else paths[0]
    return pattern if set(matching_files(pattern, files, keys_at)) == {record.path for record in group} else paths


def _grouped(records: list[Record], key: Callable[[Record], Hashable]) -> list[list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return list(groups.values())


def _sensors(family: list[Record], *, by_counter: bool = True) -> list[list[Record]]:
    """Where some disagree, one of the numbers in their names tells the sensors apart."""
    if _may_be_one(family):
        return [family]
    places = range(max(len(record.counters) for record in family) * by_counter)
    splits = [_grouped(family, partial(_counter_at, place)) for place in places]
    if not (splits := [split for split in splits if len(split) > 1]):
        return [[record] for record in family]
    best = min(splits, key=lambda split: (not all(map(_may_be_one, split)), len(split)))
    return [sensor for group in best for sensor in _sensors(group)]


def _counter_at(place: int, record: Record) -> tuple[str, ...]:
    return tuple(record.counters[place : place + 1])


def _may_be_one(records: list[Record]) -> bool:
    if all(len(record.time_s) == 1 and max(map(len, record.counters), default=0) < 4 for record in records):
        return len(records) == 1  # Numbered sensors that were read in turn.
    for earlier, later in pairwise(sorted(records, key=lambda record: (record.time_s[0], record.time_s[-1]))):
        if (
            earlier.time_s[-1] < later.time_s[0]
            or earlier.time_s[0] < earlier.time_s[-1] == later.time_s[0] < later.time_s[-1]
        ):
            continue
        # Exports may overlap, and then agree. So do steady sensors.
        ours, theirs = earlier.time_s >= later.time_s[0], later.time_s <= earlier.time_s[-1]
        ours &= earlier.time_s <= later.time_s[-1]
        is_copy = np.array_equal(earlier.time_s[ours], later.time_s[theirs])
        is_copy = is_copy and np.array_equal(earlier.value[ours], later.value[theirs], equal_nan=True)
        is_named_so = _DATE.search(earlier.node) or _DATE.search(later.node)
        if not (is_copy and (is_named_so or np.ptp(later.value[theirs]))) or (
            ours.all() and theirs.all() and len(later.value) < 10
        ):
            return False
    return True
