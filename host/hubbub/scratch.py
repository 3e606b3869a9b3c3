"""Where a run or a sweep keeps its files when the user names no folder."""

import shutil
import weakref
from pathlib import Path
from tempfile import mkdtemp


class Scratch:
    """A folder that goes when this object does. A TemporaryDirectory would then warn, and fail users' strict tests."""

    def __init__(self) -> None:
        self.folder = Path(mkdtemp(prefix="hubbub-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
