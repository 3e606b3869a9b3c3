"""The scenario keys that say how to read a user's files, and how an error names the one to change."""

import datetime as dt
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    field_validator,
)
from pydantic_core import PydanticCustomError

from hubbub_host.base.errors import InputError
from hubbub_host.base.section import Section


def _expected(what: str) -> WrapValidator:
    """One message for a key that takes several types, in place of one for each type."""

    def validate(given: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(given)
        except ValidationError:
            raise PydanticCustomError("key_type", f"Input should be {what}") from None

    return WrapValidator(validate)


_Item = TypeVar("_Item")
_ListOf = Annotated[list[_Item], Field(min_length=1)]
_COLUMN = "a column's name, or its number counted from 1"
_Reference = Annotated[str, Field(min_length=1)] | Annotated[int, Field(ge=1)]
ColumnKey = Annotated[_Reference, _expected(_COLUMN)]
ColumnOrNone = Annotated[_Reference | Annotated[bool, Field(le=False)], _expected(f"{_COLUMN}, or false")]
TimeColumns = Annotated[
    _Reference | Annotated[list[_Reference], Field(min_length=1, max_length=7)],
    _expected(f"{_COLUMN}, or a list of them, from the date to the time of day"),
]
Moment = Annotated[dt.datetime | dt.date | dt.time | float | str, _expected("a date, a time of day or a number")]
Sheet = Annotated[_Reference, _expected("a sheet's name, or its number counted from 1")]
Markers = Annotated[list[str | float] | str | float, _expected('a list of markers, such as ["mq", -200]')]
_Cell = str | bool | int | float
Where = Annotated[
    dict[str, _Cell | _ListOf[_Cell]],
    WithJsonSchema({"type": "object"}),
    _expected('a table of columns and their cells, such as { field = "celsius" }'),
]
_Names = list[str | int]
DateOrder = Literal["day-first", "month-first", "year-first"]


class TableKeys(Section):
    """How a table is written, for the cases that the file itself leaves open."""

    missing: Markers = Field(default_factory=list)
    separator: Literal[",", ";", "\t", "|", " "] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: Sheet | None = None
    header: bool | None = None
    columns: list[str] | None = None
    skip_lines: int = Field(default=0, ge=0)
    encoding: str | None = None

    @field_validator("file", "links", "positions", check_fields=False)
    @classmethod
    def _not_empty(cls, path: object) -> object:
        if not path and path is not None:
            raise PydanticCustomError("path", "Input should be a file's path")
        return path

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise PydanticCustomError("encoding", 'Input should be a code page, such as "cp1251"') from None
        return name


class TimeKeys(Section):
    """How a file's times become run time."""

    date_order: DateOrder | None = None
    time_unit: Literal["us", "ms", "s", "min", "h", "days"] | None = None
    start: Moment | None = None
    end: Moment | None = None
    speed: float = Field(default=1.0, gt=0)
    clock_restarts: bool | None = None


class ReadingsKeys(TableKeys, TimeKeys):
    """The keys of [measurements] that concern files."""

    file: Annotated[str | _ListOf[str] | None, _expected("a path, a pattern or a list of them")] = None
    node: ColumnOrNone | None = None  # None: the column "node" if there is one. False: a file is one node.
    value: Annotated[_Reference | _ListOf[_Reference], _expected(f"{_COLUMN}, or a list of them")] = "value"
    time: TimeColumns | None = None
    regressors: list[ColumnKey] = Field(default_factory=list)
    wide: Annotated[bool | _ListOf[_Reference], _expected("true, or a list of the nodes' columns")] = False
    per_node: Literal["mean", "first", "last"] | None = None
    where: Where = Field(default_factory=dict)
    same_time: Literal["mean", "first", "last"] | None = None
    node_files: Annotated[dict[str, str | _ListOf[str]], _expected("a table of nodes and their files' patterns")] = (
        Field(default_factory=dict)
    )
    skip_nodes: Annotated[_Names, _expected("a list of nodes")] = Field(default_factory=list)
    keep_nodes: Annotated[_Names, _expected("a list of nodes")] = Field(default_factory=list)


class LinksKeys(TableKeys, TimeKeys):
    """The keys of [network] that concern files."""

    links: str | None = None
    from_column: ColumnKey | None = None
    to_column: ColumnKey | None = None
    delivery_column: ColumnOrNone | None = None
    weight_column: ColumnOrNone | None = None
    time_column: TimeColumns | None = None
    trace: Literal["play", "mean"] = "play"
    trace_channels: Annotated[int | _ListOf[int] | None, _expected("a channel's number or a list of them")] = None

    positions: str | None = None
    range: float | None = Field(default=None, gt=0)  # Metres.
    positions_sheet: Sheet | None = None
    position_unit: Literal["mm", "cm", "m", "km", "ft"] | None = None
    node_column: ColumnKey | None = None
    x_column: ColumnKey | None = None
    y_column: ColumnKey | None = None
    latitude_column: ColumnKey | None = None
    longitude_column: ColumnKey | None = None


def as_list(given: Any) -> list[Any]:
    """The values of a key that takes one value or a list."""
    return [] if given is None else given if isinstance(given, list) else [given]


def as_toml(value: Any) -> str:
    """A value as advice writes it, to be pasted into a scenario."""
    if isinstance(value, dict):
        keys = [key if re.fullmatch(r"[\w-]+", key, re.ASCII) else as_toml(key) for key in value]
        return (
            "{ " + ", ".join(f"{key} = {as_toml(item)}" for key, item in zip(keys, value.values(), strict=True)) + " }"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    if isinstance(value, float):
        return f"{value:.15g}"
    text = json.dumps(value, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in text)


@dataclass(frozen=True)
class KeyPlace:
    """The table of the scenario file whose keys a message names."""

    scenario: Path
    section: str

    def key(self, name: str) -> str:
        return f"{self.scenario}: {self.section}.{name}"

    def setting(self, line: str) -> str:
        return f"{line} under [{self.section}] in {self.scenario.name}"

    def error(self, key: str, cause: str, mend: str) -> InputError:
        return InputError(self.key(key), cause, mend)
