"""A file's bytes, and the text that they hold. A table's text comes in blocks, so that it need not fit in memory."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal, cast

from hubbub_host.base.errors import InputError
from hubbub_host.base.limits import ROWS_MAX

BYTES_MAX = 2_000_000_000
BLOCK = 1 << 22  # Bytes or characters.
_LINES_BESIDE_ROWS = 1000
# A table holds too few words to tell code pages apart, so only the most common one is a candidate.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "iso8859-1")


@dataclass(frozen=True)
class Text:
    """A file's text, or the comma-separated text that stands for a file of another format."""

    label: str
    blocks: Callable[[], Iterator[str]]  # Of whole lines.
    lines: int  # At most.
    format: Literal["text", "sheet", "JSON lines", "Parquet"] = "text"
    skipped: tuple[str, ...] = ()

    @property
    def has_own_header(self) -> bool:
        """Whether the first line is a header that the file does not have as a line, and all others are rows."""
        return self.format in ("JSON lines", "Parquet")

    def place(self, line: int) -> str:
        """Lines count from 0."""
        number = line + (not self.has_own_header)
        return f"{self.label}, {'row' if self.format == 'Parquet' else 'line'} {number}" if number else self.label

    def each_line(self) -> Iterator[str]:
        return (line[:-1] if line[-1] == "\n" else line for block in self.blocks() for line in io.StringIO(block))

    def line(self, number: int) -> str:
        for block in self.blocks():
            if number < (count := block.count("\n") + (not block.endswith("\n"))):
                return block.split("\n", number + 1)[number]
            number -= count
        return ""


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The content of a file, unpacked if it is gzipped."""
    try:
        with path.open("rb") as file:
            _check_size(path.stat().st_size, path)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if file.peek(2).startswith(b"\x1f\x8b") else file
    except FileNotFoundError:
        raise InputError(path, "there is no such file.", "Check the path.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(path, "the gzip file is damaged or cut short.", "Copy or compress it again.") from None
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}.", "Name a file that you may read.") from None


def _check_size(size: int, path: Path) -> None:
    if size > BYTES_MAX:
        raise InputError(path, f"holds more than the limit of {BYTES_MAX / 1e9:g} GB.", "Use a part of it.")


def too_many_rows(place: object) -> InputError:
    return InputError(place, f"there are more rows than the limit of {ROWS_MAX:,}.", "Use a part of the data.")


def read_bytes(path: Path) -> bytes:
    with opened(path) as file:
        content = file.read(BYTES_MAX + 1)
    _check_size(len(content), path)
    return content


def open_text(path: Path, encoding: str | None = None) -> Text:
    """Text with \\n for every line end, and without the padding that a logger leaves when it loses power."""
    found, lines, size = encoding, 1, 0
    with opened(path) as file:
        while content := file.read(BLOCK):
            lines, size = lines + (content.count(b"\n") or content.count(b"\r")), size + len(content)
            _check_size(size, path)
            if lines > ROWS_MAX + _LINES_BESIDE_ROWS:
                raise too_many_rows(path)
            if not found and (not content.isascii() or (size <= BLOCK and b"\0" in content)):
                import chardet  # Its tables take a tenth of a short run to load.

                found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
                found = None if found == "ascii" else found

    def blocks() -> Iterator[str]:
        try:
            with opened(path) as file, io.TextIOWrapper(file, found or "utf-8", newline="") as reader:
                while text := reader.read(BLOCK) + reader.readline():
                    text = text.replace("\ufeff", "").replace("\0", "").rstrip("\x1a")
                    if "\r" in text:
                        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
                    yield text
        except UnicodeError:
            cause = f"this is not text in {encoding or 'UTF-8, UTF-16 or the Western code page of Windows'}."
            mend = "Save it as UTF-8 text or, for a table, name its code page with the key encoding."
            raise InputError(path, cause, mend) from None

    return Text(str(path), blocks, lines)


def read_text(path: Path) -> str:
    return "".join(open_text(path).blocks())
