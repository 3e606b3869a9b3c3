"""Noticing that the user has saved a file of the run."""

import time
from contextlib import suppress
from pathlib import Path

from hubbub_host.base.errors import InputError
from hubbub_host.inputs.keys import KeyPlace
from hubbub_host.inputs.paths import one_file
from hubbub_host.scenario.source import read_scenario

_SETTLED_S = 0.05  # An editor may write in pieces.
_EMPTY_SETTLED_S = 1.0  # And may first empty the file, or move it away.
_CODE_KEYS = (("algorithm", "name"), ("sensor", "file"), ("outputs", "file"))

Version = tuple[int, bytes] | None  # The time of a file's last change is too coarse on some disks to do alone.


def code_files(scenario: Path) -> list[Path]:
    """The user's Python files that a scenario names. They need not be sound, and nor need its other keys."""
    files = []
    with suppress(InputError):
        tables, _ = read_scenario(scenario)
        for table, key in _CODE_KEYS:
            name = tables[table].get(key) if isinstance(tables.get(table), dict) else None
            if isinstance(name, str) and name.lower().endswith(".py"):
                try:
                    files.append(one_file(name, key, KeyPlace(scenario, table)))
                except InputError:
                    files.append(scenario.parent / name)
    return list(dict.fromkeys(files))


class Saves:
    """Reads the files by their names at each look, so it also follows editors that save by renaming."""

    def __init__(self, files: list[Path]) -> None:
        self.files = files
        self._loaded = self._seen = self._versions()
        self._seen_at = time.monotonic()

    def saved(self) -> Path | None:
        """A file that has changed since this was made, once all have held still for a moment."""
        versions, now = self._versions(), time.monotonic()
        if versions != self._seen:
            self._seen, self._seen_at = versions, now
        changed = [path for path in self.files if versions[path] != self._loaded[path]]
        is_whole = all(version and version[1] for version in map(versions.get, changed))
        return changed[0] if changed and now - self._seen_at >= (_SETTLED_S if is_whole else _EMPTY_SETTLED_S) else None

    def _versions(self) -> dict[Path, Version]:
        versions: dict[Path, Version] = dict.fromkeys(self.files)
        for path in self.files:
            with suppress(OSError):
                versions[path] = path.stat().st_mtime_ns, path.read_bytes()
        return versions
