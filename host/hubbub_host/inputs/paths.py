"""The files that a scenario's key names."""

import glob
import os
import re
from pathlib import Path

from hubbub_host.base.wording import listed_in_quotes, quoted
from hubbub_host.inputs.keys import KeyPlace
from hubbub_host.inputs.names import natural_order, node_name

_WILDCARD = re.compile(r"\*+|\?|\[[^]]+]")
_LOCK_FILES = ("~$", ".~lock")  # Spreadsheet programs keep these beside an open file.


def _resolved(given: str, keys_at: KeyPlace) -> Path:
    path = keys_at.scenario.parent / (Path(given).expanduser() if given.startswith("~/") else given)
    return path if path.exists() or "\\" not in given else keys_at.scenario.parent / given.replace("\\", "/")


def one_file(given: str, key: str, keys_at: KeyPlace) -> Path:
    path = _resolved(given, keys_at)
    if path.is_dir():
        example = f", or several with a pattern such as {quoted(given.rstrip('/') + '/*.csv')}" if key == "file" else ""
        raise keys_at.error(key, f"{path} is a folder.", f"Name a file{example}.")
    if not path.exists():
        beside = sorted(other.name for other in path.parent.glob("*") if other.stem.lower() == path.stem.lower())
        guess = f" Perhaps you mean {listed_in_quotes(beside)}." if beside else ""
        raise keys_at.error(key, f"there is no file {path}.", f"Paths are relative to the scenario's folder.{guess}")
    return path


def named_files(patterns: list[str], keys_at: KeyPlace) -> dict[Path, str]:
    """Each file, and the node that it holds if it has no node column: what the wildcards match, or else its stem."""
    files: dict[Path, str] = {}
    for pattern in patterns:
        wildcards = list(_WILDCARD.finditer(pattern))
        if not wildcards or _resolved(pattern, keys_at).exists():
            path = one_file(pattern, "file", keys_at)
            files[path] = _stem(path.name)
            continue
        pattern = pattern.replace("\\", "/")
        folder = keys_at.scenario.parent
        before, after = pattern[: wildcards[0].start()], pattern[wildcards[-1].end() :]
        found = {}
        for match in sorted(glob.glob(pattern, root_dir=folder, recursive=True), key=natural_order):
            path = folder / match
            if path.is_file() and path != keys_at.scenario and not path.name.startswith(_LOCK_FILES):
                varying = match.replace("\\", "/").removeprefix(before).removesuffix(after)
                found[path] = (node_name(varying) if after else _stem(varying)) or _stem(path.name)
        if not found:
            cause = f"no file matches {folder / pattern}."
            raise keys_at.error("file", cause, "Paths are relative to the scenario's folder.")
        files |= found
    return files


def matching_files(pattern: str, files: list[Path], keys_at: KeyPlace) -> list[Path]:
    folder = keys_at.scenario.parent
    found = [folder / match for match in glob.glob(pattern.replace("\\", "/"), root_dir=folder, recursive=True)]
    wanted = {os.path.abspath(path) for path in [*found, _resolved(pattern, keys_at)]}
    return [path for path in files if os.path.abspath(path) in wanted]


def _stem(name: str) -> str:
    return node_name(re.sub(r"(?<=.)(\.[A-Za-z]\w{0,3})?(\.gz)?$", "", name, count=1, flags=re.IGNORECASE))
