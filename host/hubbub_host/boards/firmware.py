"""The firmware that this hubbub installs: its files, its version and its digest."""

import array
import ast
import hashlib
import io
from collections.abc import Iterator, Mapping
from importlib import metadata, resources
from importlib.resources.abc import Traversable
from typing import NamedTuple

from hubbub_host.boards.parsing import kept_on_disk, parsed_once
from hubbub_host.boards.slim import aliases_of_globals, is_of_self, slim

PACKAGES = ("hubbub_node", "hubbub_board")
MAIN = "/main.py"
MANIFEST = "/hubbub_firmware.json"
# A deployed board has its algorithm in its program, so it may give these folders' flash to its log. Its manifest's
# digest then ends in IN_PART, and a desk installs them again.
FOR_A_DESK = ("/hubbub_node/algorithms", "/hubbub_node/links", "/hubbub_node/outputs")
IN_PART = "-in-part"
# Files that no board needs: CPython's own, types, and packages' docstrings. Each would cost it flash or heap.
_LEFT_OUT = ("_cpython.py", "/port.py", "/__init__.py")


class Manifest(NamedTuple):
    """What a board's MANIFEST holds. It is written last, so it stands for a complete, verified install."""

    version: str
    digest: str
    main: str  # The hash of main.py, which tells ours from the user's.
    plain: bool = False  # The kernels are bytecode, since the board could not run them rightly as machine code.


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@parsed_once
def firmware_sources() -> Mapping[str, bytes]:
    """By path on the board, slimmed for it."""
    return _for_boards(slim(_as_written()))


@parsed_once
def sources_to_link() -> Mapping[str, bytes]:
    """The same, but attributes still have their names."""
    return _for_boards(slim(_as_written(), shortens_attributes=False))


@parsed_once
def global_aliases() -> Mapping[str, str]:
    """For code that the host runs on a board: the short names that the firmware's inner globals have there."""
    return aliases_of_globals(_as_written())


def _for_boards(sources: Mapping[str, bytes]) -> dict[str, bytes]:
    return {path: source for path, source in sources.items() if not path.endswith(_LEFT_OUT)}


@parsed_once
def node_attributes() -> dict[str, list[str]]:
    """For each of the node's classes, the attributes of an instance: its base's first, in the order of the source."""
    return _attributes([text for path, text in _as_written().items() if path.startswith("/hubbub_node/")])


@kept_on_disk
def _attributes(sources: list[bytes]) -> dict[str, list[str]]:
    trees = [ast.parse(text) for text in sources]
    classes = {node.name: node for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)}

    def attributes(name: str) -> list[str]:
        bases = [base for base in map(ast.unparse, classes[name].bases) if base in classes]
        stores = [node for node in ast.walk(classes[name]) if is_of_self(node) and isinstance(node.ctx, ast.Store)]
        own = [node.attr for node in sorted(stores, key=lambda node: (node.lineno, node.col_offset))]
        return list(dict.fromkeys([*(inherited for base in bases for inherited in attributes(base)), *own]))

    return {name: attributes(name) for name in classes}


@parsed_once
def foreign_attributes() -> list[str]:
    """Those of objects that are not ours. The virtual boards' stand-ins have all that the chip's modules have."""
    kinds = str, bytes, bytearray, memoryview, list, dict, set, int, array.array, OSError, io.FileIO, io.StringIO
    names = {"encrypt", "_data"}.union(*map(dir, kinds))  # Those two are of `cryptolib.aes` and of ESP-NOW.
    for file in (resources.files("hubbub_host.virtual") / "chip").iterdir():
        for node in ast.parse(file.read_bytes()).body if file.name.endswith(".py") else []:
            if isinstance(node, ast.ClassDef):
                names |= {method.name for method in node.body if isinstance(method, ast.FunctionDef)}
    return sorted(names)


def _as_written() -> dict[str, bytes]:
    sources = dict(source for package in PACKAGES for source in _walk(resources.files(package), f"/{package}"))
    if "/hubbub_board/main.py" in sources:
        sources[MAIN] = sources.pop("/hubbub_board/main.py")
    return dict(sorted(sources.items()))


def firmware_version() -> str:
    return metadata.version("hubbub")


def firmware_digest() -> str:
    """Of the sources, so it is the same for every chip and on every computer."""
    return manifest_of(firmware_sources()).digest


def manifest_of(sources: Mapping[str, bytes]) -> Manifest:
    listing = "".join(f"{path} {short_hash(sources[path])}\n" for path in sorted(sources))
    return Manifest(firmware_version(), short_hash(listing.encode()), short_hash(sources.get(MAIN, b"")))


def _walk(folder: Traversable, path: str) -> Iterator[tuple[str, bytes]]:
    for entry in folder.iterdir():
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _walk(entry, f"{path}/{entry.name}")
        elif entry.name.endswith(".py"):
            yield f"{path}/{entry.name}", entry.read_text(encoding="utf-8").encode()  # As text: CR LF becomes LF.
