"""Every (algorithm, measurements) pair that a cases_*.py file lists, by label."""

import runpy
from pathlib import Path

CASES = {}
for path in sorted(Path(__file__).parent.rglob("cases_*.py")):
    CASES |= runpy.run_path(str(path))["CASES"]
