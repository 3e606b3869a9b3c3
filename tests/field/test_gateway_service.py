"""The gateway as a process of its own, on virtual boards and a real broker."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

from brokers import PATIENCE_S, eventually
from commands import hubbub
from hubbub_host.field.roster import find_deployment

SCENARIO = """
[network]
nodes = 2
[sensor]
pin = 34
gain = 100
offset = -50
ranges = { celsius = [-40, 125] }
battery_pin = 35
every_ms = 6000
[sleep]
every_s = 2
awake_s = 1
drift_ppm = 20000
"""


@contextmanager
def service(*arguments):
    command = [sys.executable, "-c", "from hubbub_host.cli.main import main; main()", "gateway", *map(str, arguments)]
    with open("said.txt", "w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:

        def says(text, times=1):
            eventually(lambda: Path("said.txt").read_text().count(text) >= times or process.poll() is not None)
            assert Path("said.txt").read_text().count(text) >= times, Path("said.txt").read_text()

        process.says = says
        try:
            yield process
        finally:
            process.kill()
            print(Path("said.txt").read_text())


def test_the_service_outlasts_its_board_and_the_nodes_and_keeps_each_sample_once(box, broker, capsys):
    board, near, far, later = box(4, adc_uv={34: 715_000, 35: 1_850_000})
    Path("shed.toml").write_text(SCENARIO)
    status, output, errors = hubbub(capsys, "deploy", "shed.toml", "--port", near.port, "--port", far.port)
    assert status == 0, output + errors
    folder, heard = find_deployment().folder, broker.start().listen()

    def topic(name):
        return heard.latest.get(f"shed/{name}")

    with service("--watch", "--mqtt", f"{broker.url}/shed", "--port", board.port) as gateway:
        gateway.says("2 of 2 nodes answered")
        state = json.loads(eventually(lambda: topic("nodes/2/sample")))
        assert state["readings"] == {"celsius": 21.5, "battery_v": 3.7}
        board.press_reset()
        gateway.says("The gateway is back")
        board.unplug()
        gateway.says("The gateway is lost", 2)
        eventually(lambda: topic("status") == "offline")
        gateway.says(f"The gateway is back, on {board.replug()}")
        eventually(lambda: topic("status") == "online")

        near.cut_power()
        far.cut_power()
        gateway.says("No node answers")
        near.restore_power()
        gateway.says("Node 1 returned")
        gateway.says("silent since")
        eventually(lambda: [topic(f"nodes/{node}/availability") for node in "12"] == ["online", "offline"])
        far.restore_power()
        gateway.says("Node 2 returned")

        Path("shed.toml").write_text(SCENARIO.replace("nodes = 2", "nodes = 3"))
        status, output, errors = hubbub(capsys, "deploy", "shed.toml", "--port", later.port)
        assert status == 0, output + errors
        gateway.says("The roster now has node 3")
        gateway.says("3 of 3 nodes answered")
        eventually(lambda: topic("nodes/3/availability") == "online")
        gateway.send_signal(signal.SIGTERM)
        assert gateway.wait(PATIENCE_S) == 0
    eventually(lambda: topic("status") == "offline")
    events = pd.read_csv(folder / "gateway-events.csv")
    own = [kind.removeprefix("gateway_") for kind in events.event if kind.startswith("gateway_")]
    assert own == ["started", "lost", "back", "lost", "back", "ended"]
    assert list(events.query("node == 2").event)[-3:] == ["silent", "restarted", "returned"]

    with (folder / "gateway.csv").open("a") as file:
        file.write("2027-01-")
    with service("--watch", "--live", "--port", board.port) as gateway:
        gateway.says("Live view: http://127.0.0.1")
        gateway.says("nodes answered")
        status, output, errors = hubbub(capsys, "collect", "--erase", "--no-report")  # It leaves the gateway alone.
        assert status == 0, output + errors
        assert gateway.wait(PATIENCE_S) == 0
        gateway.says("The run is over")
    rows = pd.read_csv(folder / "gateway.csv", parse_dates=["utc", "sampled_utc"])
    samples = rows.dropna(subset="sample")
    assert rows.running.eq(1).all() and 4 <= len(samples) < len(rows)
    assert samples["sample"].is_unique and set(samples.celsius) == {21.5} and rows.celsius.count() == len(samples)
    assert rows.estimate.iloc[-1] == pytest.approx(21.5)
