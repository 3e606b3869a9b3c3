"""Writing files: whole or not at all, with a clear message where that fails, and with users' text kept as text."""

import csv
import errno
import hashlib
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from typing import Any, TextIO

from hubbub_host.base.drafts import Draft
from hubbub_host.base.errors import InputError, WriteError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
NOT_ALLOWED = (errno.EACCES, errno.EPERM, errno.EROFS)
MAKE_ROOM = "Make room on the disk, or write to another one."
_waiting: ContextVar[list[Draft] | None] = ContextVar("drafts", default=None)


def write_error(place: object, error: OSError, mend: str = "Name a file in a folder that exists.") -> WriteError:
    if error.errno in NO_ROOM:
        mend = MAKE_ROOM
    elif error.errno in NOT_ALLOWED:
        mend = "Make it and its folder writable, close any program that holds it, or write elsewhere."
    return WriteError(place, f"cannot write it: {error.strerror or error}.", mend)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Only gives the message. An output needs `whole`."""
    try:
        yield
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        raise
    except OSError as error:
        raise write_error(path, error) from None


@contextmanager
def writing_in(folder: Path, mend: str = "Name another folder with --out.") -> Iterator[None]:
    """Makes the folder if need be."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        mend = MAKE_ROOM if error.errno in NO_ROOM else mend
        raise WriteError(folder, f"cannot write there: {error.strerror or error}.", mend) from None


def check_writable(folder: Path) -> None:
    """Makes the folder, and finds out before minutes of work whether it will take their results."""
    with writing_in(folder), tempfile.TemporaryFile(dir=folder) as file:
        file.write(bytes(4096))


@contextmanager
def together() -> Iterator[None]:
    """The outputs that are written in this block all appear at its end or, if it fails, none of them does."""
    if _waiting.get() is not None:
        yield
        return
    drafts: list[Draft] = []
    token = _waiting.set(drafts)
    try:
        yield
        for draft in sorted(drafts, key=lambda draft: draft.is_stream):  # What was sent cannot be taken back.
            with writing(draft.output):
                draft.finish()
        try:
            _publish(drafts)
        except KeyboardInterrupt:  # Else some would be new and some old.
            _publish(drafts)
            raise
    finally:
        _waiting.reset(token)
        for draft in drafts:
            draft.discard()


def _publish(drafts: list[Draft]) -> None:
    for draft in drafts:
        with writing(draft.output):
            draft.publish()


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Gives an empty file to write, with the same suffix. It becomes `path` if the block ends without an error."""
    with together(), writing(path):
        drafts, draft = _waiting.get(), Draft(path)
        assert drafts is not None
        try:
            yield draft.path
            drafts.append(draft)
        except BaseException:
            draft.discard()
            raise


@contextmanager
def whole_folder(path: Path, mode: int = 0o777) -> Iterator[Path]:
    """As `whole`, for a folder that does not exist yet. What is written in it can be read back at once."""
    draft, token = path.with_name(f".{path.name}.draft-{secrets.token_hex(4)}"), _waiting.set(None)
    try:
        with writing(path):
            draft.mkdir(mode)
            yield draft
            draft.rename(path)
    except WriteError as error:
        raise WriteError(path, error.cause, error.mend) from None  # The user never sees the draft.
    finally:
        _waiting.reset(token)
        shutil.rmtree(draft, ignore_errors=True)


def unused(path: Path) -> Path:
    """The path itself if nothing is there, or else the first free one with -2, -3 and so on after it."""
    paths = (path if number == 1 else path.with_name(f"{path.name}-{number}") for number in count(1))
    return next(path for path in paths if not path.exists())


def copy_file(source: Path, path: Path) -> None:
    with whole(path) as draft:
        shutil.copyfile(source, draft)


def write_text(path: Path, text: str) -> None:
    with whole(path) as draft:
        draft.write_text(text, encoding="utf-8")


def as_text(cell: str) -> str:
    """Keep a spreadsheet from reading a user's text as a formula. One that is marked already gets a second mark."""
    return "'" + cell if _is_formula(cell.lstrip("'")) else cell


def from_text(cells: Sequence[str]) -> list[str]:
    """Undo `as_text` for the cells of one column or header. If any formula is unmarked, the marks are the user's."""
    if any(map(_is_formula, cells)):
        return list(cells)
    return [cell[1:] if _is_formula(cell.lstrip("'")) else cell for cell in cells]


def _is_formula(cell: str) -> bool:
    return bool(re.match(r"\s*[=+\-@＝＋－＠]|[\t\r]", cell)) and not re.fullmatch(r"[+-]?\d+(\.\d+)?", cell)


@contextmanager
def open_csv(path: Path) -> Iterator[TextIO]:
    if path.suffix == ".sqlite":
        raise InputError(path, "this is the name of a run log.", "Name another file.")
    with whole(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        yield file


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Sequence[Any]]) -> None:
    """Text in the rows must have been through `as_text`."""
    with open_csv(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_text, header))
        writer.writerows(rows)


def render(package: str, template: str, **values: Any) -> str:
    """Fill in a template that lies in one of the host's packages. In a page, all text is escaped."""
    from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

    loader = PackageLoader(f"hubbub_host.{package}", ".")
    environment = Environment(
        loader=loader, autoescape=select_autoescape(), undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template(template).render(**values)


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()
