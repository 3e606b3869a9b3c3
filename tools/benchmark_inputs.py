"""CPU seconds and memory to load a readings file, beside a bare pandas.read_csv that is told the format.

Usage: python tools/benchmark_inputs.py [ROWS [FORM...]]
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hubbub_host.inputs.keys import ReadingsKeys
from hubbub_host.inputs.readings import read_readings

NODES = 50


@dataclass
class Form:
    header: str
    line: Callable[[int, int, float], str]  # From a node, a second and a value.
    keys: dict[str, Any]
    pandas_options: dict[str, Any] = field(default_factory=dict)


def moment(second: float) -> datetime:
    return datetime(2024, 3, 13) + timedelta(seconds=second)


FORMS = {
    "seconds": Form("node,time,value\n", lambda n, t, v: f"{n},{t},{v:.6f}\n", {"time": "time"}),
    "iso-dates": Form(
        "node,time,value\n",
        lambda n, t, v: f"mote-{n},{moment(t + n / NODES).isoformat(timespec='milliseconds')}Z,{v:.6f}\n",
        {"time": "time"},
        {"parse_dates": ["time"], "date_format": "ISO8601"},
    ),
    "european": Form(
        "node;time;value\r\n",
        lambda n, t, v: f"Küche {n};{moment(t + n % 30):%d/%m/%Y %H:%M:%S};{v:.4f}\r\n".replace(".", ","),
        {"time": "time"},
        {"sep": ";", "decimal": ",", "parse_dates": ["time"], "date_format": "%d/%m/%Y %H:%M:%S"},
    ),
    "spaces": Form(
        "",
        lambda n, t, v: f"{moment(t + v):%Y-%m-%d %H:%M:%S.%f} {n} {v:.4f} {'' if n == 7 else 250.24} 2.67\n",
        {"time": [1, 2], "node": 3, "value": 4},
        {"sep": " ", "header": None},
    ),
}


def measured(job: Callable[..., object], *arguments: Any, **options: Any) -> tuple[float, float]:
    """CPU seconds, and on Linux the process's peak in GB."""
    began = time.process_time()
    job(*arguments, **options)
    return time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main(rows: int, names: list[str]) -> None:
    values = np.random.default_rng(1).normal(20, 3, rows)
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        path = Path(folder) / "readings.csv"
        for name in names:
            form = FORMS[name]
            with path.open("w", encoding="utf-8", newline="") as file:
                file.write(form.header)
                file.writelines(form.line(row % NODES, row // NODES * 30, float(v)) for row, v in enumerate(values))
            keys = ReadingsKeys(file=path.name, **form.keys)
            ours, peak_gb = fresh.submit(measured, read_readings, keys, path.with_suffix(".toml")).result()
            bare, _ = fresh.submit(measured, pd.read_csv, path, **form.pandas_options).result()
            print(f"{name:10} {rows:,} rows: {ours:.2f} s, {peak_gb:.2f} GB, {ours / bare:.1f} times pandas' time")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, sys.argv[2:] or list(FORMS))
