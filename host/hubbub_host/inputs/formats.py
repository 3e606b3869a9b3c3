"""What format a file has. JSON lines and Parquet become comma-separated text, so that one reader serves all."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from hubbub_host.base.errors import InputError
from hubbub_host.base.extras import PARQUET
from hubbub_host.base.limits import ROWS_MAX
from hubbub_host.base.wording import counted, quoted
from hubbub_host.inputs.text import Text, open_text, opened, read_bytes, too_many_rows

_EXPORT = "Export it as CSV, xlsx, JSON lines or Parquet."
_ARCHIVES = {
    rb"(?s).{257}ustar": "a tar archive",
    rb"BZh\d1AY": "a bzip2 archive",
    rb"\xfd7zXZ": "an xz archive",
    rb"\x28\xb5\x2f\xfd": "a Zstandard archive",
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"Rar!\x1a": "a RAR archive",
}
_BINARY = {
    rb"SQLite format": "an SQLite database",
    rb"\x89HDF": "an HDF5 or NetCDF file",
    rb"CDF[\x01-\x05]": "a NetCDF file",
    rb"MATLAB \d\.\d MAT": "a MATLAB file",
    rb"\x93NUMPY": "a NumPy array",
    rb"ARROW1|FEA1": "an Arrow or Feather file",
    rb"Obj\x01": "an Avro file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"TDSm": "a TDMS file",
    rb"%PDF": "a PDF document",
}
_WRITTEN = {
    r"(?:#.*\n\s*)*(?:\\.|[^\s,=])+(?:(?:,(?:\\.|[^\s,=])+=(?:\\.|[^\s,])+)+ [^\s=]+=.*| [^\s=]+=.* \d{10,19})(?:\n|$)":
        "InfluxDB's line protocol",
    r"# (?:HELP|TYPE) \w+ .*\n(?:#.*\n)*\w+(?:\{| \S+\n)": "Prometheus's text format",
    r"(?i)<(?:!doctype html|html)": "a web page",
    r"<[?!a-zA-Z]": "XML",
    r'\[\s*[\[{]|\{\s*"(?![^\n]*\n\s*[^\s{}"])': "one JSON document",
    r"(?:---\n)?[\w-]+:\n *- \w+: |(?:---\n)?- \w+: .*\n  \w+: ": "YAML",
    r"(?i)(?:--.*\n\s*)*(?:create table|insert into|begin transaction|pragma \w+=)": "an SQL dump",
    r"(?:strict )?(?:di)?graph\b[^\n,;]*\s*[{\[]\s": "a graph in DOT or GML",
}  # fmt: skip
_JSON_LINE = re.compile(r'(?:[^{",;\t]+ )?\{\s*".*\}\s*')
_JSON_DOCUMENT = re.compile(r'\{\s*"[^"]*"\s*:\s*[\[{].*\s*|.*\[\s*[\[{].*\s*')  # On one line.
_MONITOR_TIME = re.compile(r"(?m)^(\d\d:\d\d:\d\d\.\d+) -> ")  # As Arduino's serial monitor begins a line.


def start_of(path: Path) -> bytes:
    with opened(path) as file:
        return file.read(512)


def text_of(path: Path, encoding: str | None) -> Text:
    """Of any file but a workbook."""
    start = start_of(path)
    if re.match(rb"PAR1[\x00-\x1f]", start):
        return _parquet(path)
    for signature, name in (_ARCHIVES | _BINARY).items():
        if re.match(signature, start):
            unpack = 'Unpack it, and name its files, with a pattern if there are several: "data/*.txt".'
            raise InputError(path, f"this is {name}.", unpack if signature in _ARCHIVES else _EXPORT)
    text = open_text(path, encoding)
    top = next(text.blocks(), "")[:100_000].lstrip()
    if len(re.findall(r"[\x01-\x08\x0e-\x19]", top[:1000])) > len(top[:1000]) / 50:
        raise InputError(path, "this is not a text file or a spreadsheet.", _EXPORT)
    lines = [line for line in top.split("\n", 50)[:50] if line.strip()]
    objects = sum(_JSON_LINE.fullmatch(line) is not None for line in lines)
    is_framed = top.startswith("[") or re.match(r'\{\s*("[^"]*"\s*:\s*\[\s*)?\n', top)
    if 2 * objects > len(lines) and not is_framed and not _JSON_DOCUMENT.fullmatch(top):
        return _json_lines(text)
    for pattern, name in _WRITTEN.items():
        if re.match(pattern, top[:5000]):
            raise InputError(path, f"this is {name}, not a table.", _EXPORT)
    if named := re.search(rf"{_MONITOR_TIME.pattern}[A-Za-z][\w ]*[=:][^,;\t\n]*([,;\t])", top):
        return replace(text, blocks=lambda: (_MONITOR_TIME.sub(rf"\1{named[2]}", block) for block in text.blocks()))
    return text


def _csv(rows: list[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _json_lines(text: Text) -> Text:
    """A column for each key. Before a line's object may stand a time and a topic, as `mosquitto_sub` writes."""
    decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode
    headings: dict[str, None] = {}
    converted: list[tuple[int, str]] = []  # Each block, and how many columns were known by its end.
    number, others = 0, 0
    for block in text.blocks():
        records = []
        for line in block.removesuffix("\n").split("\n"):
            before, brace, rest = line.partition("{")
            try:
                record = dict(_flattened(decode(brace + rest)))
            except (ValueError, RecursionError):
                if brace and not (block.endswith(line) and not line.endswith("}")):  # The last may be cut off.
                    cause = f"{quoted(line)} is not a whole JSON object."
                    raise InputError(text.place(number), cause, "Correct it, or remove the line.") from None
                record, before, others = {}, "", others + bool(line.strip())
            received, _, topic = before.strip().rpartition(" ")
            records.append({key: cell for key, cell in (("received", received), ("topic", topic)) if cell} | record)
            headings |= dict.fromkeys(records[-1])
            number += 1
        converted.append((len(headings), _csv([[record.get(key, "") for key in headings] for record in records])))

    def blocks() -> Iterator[str]:
        yield _csv([list(headings)])
        yield from (block.replace("\n", "," * (len(headings) - width) + "\n") for width, block in converted)

    return Text(
        text.label, blocks, number + 1, "JSON lines", (f"{counted(others, 'line')} without an object",) * (others > 0)
    )


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict | list):
            inner = value if isinstance(value, dict) else {str(n): item for n, item in enumerate(value, 1)}
            yield from _flattened(inner, f"{prefix}{key}.")
        else:
            yield " ".join(f"{prefix}{key}".split()), " ".join(str(value).replace("\0", "").split())


def _parquet(path: Path) -> Text:
    PARQUET.require(str(path), "a Parquet file")
    import pyarrow as pa
    from pyarrow import compute, parquet
    from pyarrow import csv as arrow_csv

    def plain(column: Any) -> Any:
        if pa.types.is_duration(column.type):  # It would be written as a count of its own unit.
            return compute.divide(column.cast(pa.duration("ns")).cast(pa.int64()).cast(pa.float64(), safe=False), 1e9)
        if pa.types.is_nested(column.type):
            return pa.nulls(len(column), pa.string())
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            return column
        return compute.replace_substring_regex(column.cast(pa.string()), r"[\n\r\x00]", " ")

    def blocks() -> Iterator[str]:
        try:
            for number, batch in enumerate(file.iter_batches()):
                table, content = pa.table(batch).flatten(), io.BytesIO()
                # The index of a pandas DataFrame comes first, without a heading, as in a CSV file.
                is_later = [name not in index for name in table.column_names]
                table = table.select(sorted(range(len(is_later)), key=is_later.__getitem__))
                names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
                table = pa.table([plain(column) for column in table.columns], names)
                arrow_csv.write_csv(table, content, arrow_csv.WriteOptions(include_header=not number))
                yield content.getvalue().decode()
        except (pa.ArrowException, OSError) as error:
            raise unreadable(error) from None

    def unreadable(error: Exception) -> InputError:
        return InputError(path, f"this Parquet file cannot be read ({quoted(error)}).", "Export it again, or as CSV.")

    try:
        file = parquet.ParquetFile(pa.BufferReader(read_bytes(path)))
    except (pa.ArrowException, OSError) as error:
        raise unreadable(error) from None
    index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    if file.metadata.num_rows > ROWS_MAX:
        raise too_many_rows(path)
    return Text(str(path), blocks, file.metadata.num_rows + 1, "Parquet")
