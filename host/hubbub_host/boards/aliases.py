"""The short names under which a board knows the firmware's private attributes."""

import ast
from functools import cache
from importlib import resources

from hubbub_host.boards.firmware import PACKAGES, _walk
from hubbub_host.boards.slim import _aliases_of_private_attributes


@cache
def private_aliases() -> dict[str, str]:
    sources = (source for package in PACKAGES for source in _walk(resources.files(package), f"/{package}"))
    return _aliases_of_private_attributes({path: ast.parse(text) for path, text in sorted(sources)})
