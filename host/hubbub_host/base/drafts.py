"""An output is written under another name, as a draft, and takes its own name only when it is whole."""

import glob
import os
import secrets
import shutil
import stat
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

_ABANDONED_AFTER_S = 3600  # A draft that has not grown for so long was left by a process that was killed.


def is_standard_output(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(1))
    except OSError:
        return False


def is_stream(path: Path) -> bool:
    """A pipe, a device or a file that the shell has opened for us: it is written to, and never replaced."""
    is_special = path.exists() and not (path.is_file() or path.is_dir())
    return is_special or is_standard_output(path) or path.parent == Path("/dev/fd") or path == Path("/dev/stderr")


class Draft:
    def __init__(self, output: Path) -> None:
        self.output = output
        self.is_stream = is_stream(output)
        self._target = Path(os.path.realpath(output))  # A symbolic link stays, and leads to the new file.
        self._earlier: os.stat_result | None = None
        if self.is_stream:
            folder, mode = Path(tempfile.gettempdir()), 0o600
        else:
            # Renaming would replace even a read-only file. On Windows, this also finds one that Excel holds.
            with suppress(FileNotFoundError), self._target.open("r+b") as file:
                self._earlier = os.fstat(file.fileno())
            folder, mode = self._target.parent, 0o600 if self._earlier else 0o666
        prefix = f".{output.stem[:40]}.draft-"
        _remove_abandoned(folder, prefix)
        self.path = folder / f"{prefix}{secrets.token_hex(4)}{output.suffix[:10]}"
        self.path.touch(mode, exist_ok=False)

    def finish(self) -> None:
        """All that can still fail for lack of room."""
        if self.is_stream:
            self._send()
            return
        with self.path.open("r+b") as file:
            os.fsync(file.fileno())
        if self._earlier:
            if sys.platform != "win32":
                with suppress(OSError):  # Only root can give a file away, but others can keep its group.
                    os.chown(self.path, -1 if os.geteuid() else self._earlier.st_uid, self._earlier.st_gid)
            with suppress(OSError):  # A memory stick has no modes.
                self.path.chmod(stat.S_IMODE(self._earlier.st_mode))

    def publish(self) -> None:
        if not self.is_stream and self.path.exists():
            self.path.replace(self._target)

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()

    def _send(self) -> None:
        is_stdout = is_standard_output(self.output)  # To open it anew would lose the place that the shell is at.
        with self.path.open("rb") as draft, open(os.dup(1) if is_stdout else self.output, "ab") as stream:
            shutil.copyfileobj(draft, stream)


def _remove_abandoned(folder: Path, prefix: str) -> None:
    for path in folder.glob(glob.escape(prefix) + "[0-9a-f]" * 8 + "*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_S:
                path.unlink()
