"""A file's bytes, and the text that they hold."""

import gzip
import zlib
from pathlib import Path

from charset_normalizer import from_bytes

from hubbub_host.errors import InputError

BYTES_MAX = 2_000_000_000


def read_bytes(path: Path) -> bytes:
    """The content of a file, unpacked if it is gzipped."""
    try:
        with path.open("rb") as file:
            if file.peek(2).startswith(b"\x1f\x8b"):
                content = gzip.GzipFile(fileobj=file).read(BYTES_MAX + 1)
                size = len(content)
            else:
                size = path.stat().st_size
                content = file.read() if size <= BYTES_MAX else b""
    except FileNotFoundError:
        raise InputError(path, "there is no such file.", "Check the path.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(path, "the gzip file is damaged or cut short.", "Copy or compress it again.") from None
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}.", "Name a file that you may read.") from None
    if size > BYTES_MAX:
        raise InputError(path, f"holds more than the limit of {BYTES_MAX / 1e9:g} GB.", "Use a part of it.")
    return content


def decode(content: bytes, path: Path) -> str:
    """Text without a byte-order mark, and with \\n for every line end."""
    match = from_bytes(content).best()
    if match is None:
        raise InputError(path, "this is not a text file, or its encoding is unknown.", "Save it as UTF-8 text.")
    return str(match).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)
