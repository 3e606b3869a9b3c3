"""The time from saving an algorithm's file under `hubbub run --live` until the page has every node's estimate.

python tools/restart_time.py [sim | virtual]

It runs the lab's solution on four nodes, and asks as the page does. The first line is the command's own start.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

LAB = Path(__file__).parents[1] / "examples" / "lab"
SCENARIO = """duration_s = 3600
log.every_ms = 200
network.kind = "line"
measurements.values = [18, 21, 24, 33]
algorithm.name = "solution.py"
"""
SAVES = 5


def main() -> None:
    with TemporaryDirectory() as folder:
        algorithm = Path(shutil.copy(LAB / "solution.py", folder))
        Path(folder, "lab.toml").write_text(SCENARIO)
        command = ["run", "lab.toml", "--live", "--no-report", "--on", (sys.argv[1:] or ["virtual"])[0]]
        began = time.monotonic()
        hubbub = Path(sys.executable).with_name("hubbub")
        with subprocess.Popen([hubbub, *command], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
            try:
                measure(process, algorithm, began)
            finally:
                process.send_signal(signal.SIGINT)
                process.communicate()


def measure(process: "subprocess.Popen[str]", algorithm: Path, began: float) -> None:
    assert process.stdout
    host, secret = next(found for line in process.stdout if (found := re.search(r"http://(.+?)(/.+)", line))).groups()

    def wait_for(is_there: Callable[[int, dict[str, Any]], Any]) -> float:
        while True:
            connection = HTTPConnection(host)
            connection.request("POST", f"{secret}call", '{"do": "view"}', {"Origin": f"http://{host}"})
            response = connection.getresponse()
            if is_there(int(response.headers["Hubbub-Run"]), json.load(response)):
                return time.monotonic()
            time.sleep(0.1)

    def until_running(run: int, from_s: float) -> tuple[float, float]:
        started = wait_for(lambda number, view: number == run and "misfit" in view)
        return started - from_s, wait_for(lambda _, view: None not in view["misfit"]) - from_s

    def cpu_s() -> float:
        return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")

    print("Start: running after {:.1f} s, all estimates shown after {:.1f} s".format(*until_running(0, began)))
    good, times = algorithm.read_text(), []
    for run in range(1, SAVES + 1):
        used_s = cpu_s()
        algorithm.write_text(f"{good}# {run}\n")
        times.append((*until_running(run, time.monotonic()), cpu_s() - used_s))
    medians = map(median, zip(*times, strict=True))
    print("A save: running after {:.1f} s, all estimates shown after {:.1f} s; {:.1f} s of CPU".format(*medians))
    algorithm.write_text(good.replace("self.known[self.id] = 0,", "self.known[self.id] = 1 / 0,"))
    saved = time.monotonic()
    shown = wait_for(lambda _, view: "ZeroDivisionError" in view.get("error", "") if "misfit" not in view else False)
    print(f"An exception: shown after {shown - saved:.1f} s; load {os.getloadavg()[0]:.1f}")
    algorithm.write_text(good)
    saved = time.monotonic()
    print(f"Mended: running after {wait_for(lambda _, view: 'misfit' in view) - saved:.1f} s")


if __name__ == "__main__":
    main()
