"""CPU seconds of each command that needs no board, and of the Python API, on a small run and two large ones."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

HUBBUB = str(Path(sys.executable).with_name("hubbub"))
SCENARIOS = {
    "12 nodes, 60 s": "duration_s = 60\n[network]\nkind = 'ring'\nnodes = 12",
    "500 nodes, drifting readings, 600 s": "[network]\nkind = 'geometric'\nnodes = 500\n[measurements]\ndrift = 0.01",
    "a fit to a million rows, 50 nodes, 120 s": "duration_s = 120\n[network]\nkind = 'grid'\n"
    "[measurements]\nfile = '../rows.csv'\nregressors = ['u1', 'u2']\nintercept = true",
}
IN_PYTHON = "import hubbub; run = hubbub.open_run('a'); run.estimates, run.frames"
STEPS = {
    "`--help`": [HUBBUB, "--help"],
    "`run --no-report`": [HUBBUB, "run", "s.toml", "--out", "a", "--no-report"],
    "`report`": [HUBBUB, "report", "a"],
    "`why`": [HUBBUB, "why", "a", "7", "30"],
    "`figure`": [HUBBUB, "figure", "a"],
    "`compare`": [HUBBUB, "compare", "a", "b"],
    "`export --frames`": [HUBBUB, "export", "a", "--frames", "f.csv"],
    "`export --pcap`": [HUBBUB, "export", "a", "--pcap", "f.pcapng"],
    "`replay`": [HUBBUB, "replay", "a", "--out", "r"],
    "Python: open a run, get its estimates and frames": [sys.executable, "-c", IN_PYTHON],
}


def cpu_s(command: list[str], folder: Path) -> float:
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    return float("nan") if process.returncode else usage.ru_utime + usage.ru_stime


def main() -> None:
    rng = np.random.default_rng(7)
    u = rng.normal([280, 70], [5, 15], (1_000_000, 2))
    rows = {"node": rng.integers(1, 51, len(u)), "u1": u[:, 0], "u2": u[:, 1], "value": rng.normal(u @ [1, 0.2])}
    print("| command |", " | ".join(SCENARIOS), "|\n| --- |" + " --- |" * len(SCENARIOS))
    with tempfile.TemporaryDirectory() as scratch:
        pd.DataFrame(rows).to_csv(Path(scratch, "rows.csv"), index=False, float_format="%.4f")
        folders = [Path(scratch, str(index)) for index in range(len(SCENARIOS))]
        for folder, scenario in zip(folders, SCENARIOS.values(), strict=True):
            (folder / "b").mkdir(parents=True)
            (folder / "b" / "run.sqlite").symlink_to(folder / "a" / "run.sqlite")
            (folder / "s.toml").write_text(scenario)
        for label, command in STEPS.items():
            print(f"| {label} |", " | ".join(f"{cpu_s(command, folder):.1f}" for folder in folders), "|", flush=True)


if __name__ == "__main__":
    main()
