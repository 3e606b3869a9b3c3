"""Packages that only some users need, and the command that adds one."""

import shlex
import subprocess
import sys
from importlib.metadata import distribution
from importlib.util import find_spec
from typing import NamedTuple

from hubbub_host.base.errors import HubbubError


class Extra(NamedTuple):
    """One of the extras in pyproject.toml."""

    name: str
    module: str
    requirement: str

    def require(self, place: str, purpose: str) -> None:
        if find_spec(self.module) is None:
            cause = f"{purpose} needs hubbub's extra `{self.name}`, which is not installed."
            raise HubbubError(place, cause, f"Add it with: {self._install_command()}")

    def _install_command(self) -> str:
        """It names the extra's package, as hubbub is in no index; and this Python, as another may be on the PATH."""
        if (distribution("hubbub").read_text("INSTALLER") or "").strip() == "uv":  # Its environments have no pip.
            words = ["uv", "pip", "install", "--python", sys.executable, self.requirement]
        else:
            words = [sys.executable, "-m", "pip", "install", self.requirement]
        if sys.platform == "win32":
            return f'{subprocess.list2cmdline(words[:-1])} "{self.requirement}"'
        return shlex.join(words)


VIRTUAL = Extra("virtual", "rattler", "py-rattler>=0.9")
PARQUET = Extra("parquet", "pyarrow", "pyarrow>=18")
CLUSTER = Extra("cluster", "distributed", "dask[distributed]>=2024.1")
