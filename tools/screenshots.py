"""Takes the README's pictures of the report and the live view, from emulated runs. It needs Chromium."""

import io
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

ROOT = Path(__file__).resolve().parents[1]
HUBBUB = Path(sys.executable).with_name("hubbub")
WEST = [4, 8, 9, 14, 15, 16, 17, 18, 22, 26, 28]  # The warmer side of the network, which is cut off.
LIVE_SCENARIO = f"""
seed = 4
network = {{ kind = "geometric", nodes = 30, range = 0.3, delivery = {{ low = 0.6, high = 1.0 }} }}
measurements = {{ values = {[18 + node % 5 + 4 * (node in WEST) for node in range(1, 31)]} }}
algorithm = {{ name = "rl-gossip", period_ms = 100 }}
log = {{ every_ms = 100 }}
faults = [{{ at_s = 10, kind = "cut", nodes = {WEST} }}]
"""
LIVE_MOMENT_S = 16.5


def save(page: Page, name: str) -> None:
    """With 256 colours, to keep the file small."""
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(method=Image.Quantize.MEDIANCUT, kmeans=1).save(ROOT / "docs" / "images" / name, optimize=True)


def take_report(page: Page, folder: Path) -> None:
    page.set_viewport_size({"width": 1264, "height": 970})  # The same shape, with room for the first chart.
    subprocess.run([HUBBUB, "run", ROOT / "examples" / "partition.toml", "--out", "partition"], cwd=folder, check=True)
    page.goto((folder / "partition" / "report.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    save(page, "report.png")


def take_live_view(page: Page, folder: Path) -> None:
    (folder / "lecture.toml").write_text(LIVE_SCENARIO, encoding="utf-8")
    command = [str(HUBBUB), "run", "lecture.toml", "--live", "--no-report"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as run:
        try:
            assert run.stdout
            page.goto(next(found[0] for line in run.stdout if (found := re.search(r"http://\S+", line))))
            page.wait_for_function(f"() => Number(document.querySelector('#slider').value) >= {LIVE_MOMENT_S}")
            save(page, "live.png")
        finally:
            run.send_signal(signal.SIGINT)
            run.communicate()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for take in (take_report, take_live_view):
            take(browser.new_page(viewport={"width": 1120, "height": 860}), Path(folder))


if __name__ == "__main__":
    main()
