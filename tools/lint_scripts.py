"""Lints the scripts of the live view and the report with Biome, which it installs from conda-forge on first use."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION = "2.4.10"
ROOT = Path(__file__).resolve().parents[1]
PREFIX = Path(sys.prefix, f"biome-{VERSION}")
BIOME = PREFIX / "bin" / "biome"
LIVE, REPORT = Path("host/hubbub_host/live/page"), Path("host/hubbub_host/report/web")
ACROSS_FILES = ("correctness/noUndeclaredVariables", "correctness/noUnusedVariables", "suspicious/noRedeclare")


async def install() -> None:
    import rattler

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [f"biome =={VERSION}"], virtual_packages=machine)
    await rattler.install(records, PREFIX, show_progress=False)


def lint(folder: Path, *arguments: str | Path) -> int:
    return subprocess.call([BIOME, "lint", "--error-on-warnings", *arguments], cwd=folder)


def lint_report_as_one() -> int:
    """A report has all its scripts in one element, where they share their names."""
    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, "host", "report-scripts-joined.js")
        joined.parent.mkdir()
        joined.write_bytes(b"".join(path.read_bytes() for path in sorted((ROOT / REPORT).glob("*.js"))))
        shutil.copy(ROOT / "biome.jsonc", folder)
        return lint(Path(folder), *(f"--only={rule}" for rule in ACROSS_FILES))


if __name__ == "__main__":
    if not BIOME.exists():
        asyncio.run(install())
    statuses = lint(ROOT, LIVE), lint(ROOT, REPORT, *(f"--skip={rule}" for rule in ACROSS_FILES)), lint_report_as_one()
    os._exit(any(statuses))  # As rattler's threads can crash an interpreter that is shutting down.
