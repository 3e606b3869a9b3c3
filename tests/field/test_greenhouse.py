"""The manual's greenhouse through a season of mishaps: on virtual boards, with a gateway and a real broker."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from brokers import eventually
from docs.pages import ROOT
from field.test_boards import sht31, succeeds
from field.test_gateway_service import service
from pages import figures_of, number_in, table_of, words_of
from virtual.helpers import prompt

MANUAL = (ROOT / "docs" / "field.md").read_text(encoding="utf-8")
# A smaller and quicker greenhouse, whose samples have serial numbers.
EDITS = {
    "604_800": "3600",
    "nodes = 20": "nodes = 3",
    "every_s = 300": "every_s = 2\nawake_s = 1\ndrift_ppm = 20_000",
    "frames = [[86_400, 86_700]]": "",
    "100] }": "100], serial = [0, 10_000] }",
}
# Each board keeps a tally of its own, with a mark for each read that gave a sample. A boot's first is a bar.
TALLY = """
import os
measure, mark = read, "|"

def read():
    global mark
    columns = measure()
    with open("/tally", "a") as file:
        file.write(mark)
    mark = "."
    return columns | {"serial": os.stat("/tally")[6] - 1}
"""
CELSIUS = {"first": 20, "dead": 22, "silent": 24.4, "replacement": 26, "added": 29}  # The humidity is twice that.


def edit(edits):
    text = Path("greenhouse.toml").read_text()
    for old, new in edits.items():
        assert old in text
        text = text.replace(old, new)
    Path("greenhouse.toml").write_text(text)


def from_manual(command, **placeholders):
    assert command in MANUAL
    return [placeholders.get(word, word) for word in shlex.split(command)[1:]]


def test_every_sample_of_a_season_of_mishaps_is_in_the_table_once(box, broker, capsys):
    def type_in(command, *attached, **placeholders):
        """Boards are plugged in only for this, and then go back to their batteries."""
        ports = [boards[name].replug() for name in attached]
        said = succeeds(capsys, *from_manual(command, P=ports and ports[0], **placeholders))
        for name in attached:
            boards[name].unplug(battery=True)
        return " ".join(said.split())

    def state(topic):
        texts = [text for name, text in heard.latest.items() if name.endswith(f"/{topic}/state")]
        return json.loads(texts[0]) if texts else {}

    def await_answer(*celsius):
        answer = {"celsius_mean": sum(celsius) / len(celsius), "celsius_min": min(celsius), "celsius_max": max(celsius)}
        eventually(lambda: {name: state("network").get("answer", {}).get(name) for name in answer} == approx(answer))

    def approx(expected):
        return pytest.approx(expected, abs=0.005)

    example = ROOT / "examples" / "field"
    Path("sht31.py").write_text((example / "sht31.py").read_text() + TALLY)
    Path("greenhouse.toml").write_text((example / "greenhouse.toml").read_text())
    edit(EDITS)
    *others, spare = box(len(CELSIUS) + 1)
    boards = dict(zip(CELSIUS, others, strict=True))
    for name, board in boards.items():
        board.set(i2c=sht31(CELSIUS[name], 2 * CELSIUS[name]))
        board.unplug()
    spare.unplug()

    assert "All 3 nodes have a board" in type_in("hubbub deploy greenhouse.toml", "first", "dead", "silent")
    spare.replug()
    heard = broker.start().listen()
    watch = from_manual("hubbub gateway --watch --mqtt URL", URL=broker.url)[1:]
    with service(*watch) as gateway:
        await_answer(20, 22, 24)  # The example calibrates node 3.

        boards["dead"].cut_power()
        edit({"[sensor]": "[sensor]\ncalibration.1.celsius.offset = 1"})
        said = type_in("hubbub deploy greenhouse.toml --port P --node NAME", "replacement", NAME="2")
        assert "is node 2" in said and "The new calibration has yet to reach node 1" in said
        await_answer(20, 26, 24)

        broker.stop()
        assert "has its new calibration" in type_in("hubbub deploy greenhouse.toml", "first")
        edit({"nodes = 3": "nodes = 4", "[sensor]": "[sensor]\nevery_ms = 1000"})
        assert "is node 4" in type_in("hubbub deploy greenhouse.toml", "added")
        heard = broker.start().listen()
        await_answer(21, 26, 24, 29)
        assert gateway.poll() is None

    boards["silent"].set(i2c={})
    with service(*watch):
        await_answer(21, 26, 29)
        boards["dead"].restore_power()
        eventually(
            lambda: any("replaced board of node 2" in state(f"nodes/{node}").get("trouble", "") for node in "134")
        )
        await_answer(21, 26, 29)
        said = type_in("hubbub collect --out greenhouse-run --erase", *boards)
    assert f"Board {boards['dead'].mac} was replaced as node 2" in said and "only relaying: node 3" in said
    assert "Still to collect" not in said and " over " in type_in("hubbub deployments")

    type_in("hubbub export greenhouse-run --samples samples.csv --events events.csv")
    samples, events = (pd.read_csv(name, dtype={"node": str}) for name in ("samples.csv", "events.csv"))
    gaps = events.query("kind == 'log_gap'")
    assert "2" in gaps.node.values and gaps.detail.str.contains("power cut").all()
    nodes = {"first": ["1"], "dead": ["2", "2-replaced"], "silent": ["3"], "replacement": ["2"], "added": ["4"]}
    of_board = {name: samples[(samples.humidity - 2 * CELSIUS[name]).abs() < 0.01] for name in boards}
    assert sum(map(len, of_board.values())) == len(samples)
    page = Path("greenhouse-run/report.html").read_text(encoding="utf-8")
    assert "in the field" in page and "rehearsal" not in words_of(page) and "from the boards' sensors" in words_of(page)
    assert {"Estimates", "Readings", "Readings by node"} <= figures_of(page)
    read = [row for row in table_of(page, "What each node read") if row["Quantity"] == "celsius"]
    assert {"1", "2", "3", "4"} <= {row["Node"] for row in read}
    for row in (row for row in read if row["Readings"] != "0"):
        lowest = samples.celsius[samples.node == row["Node"]].min()
        assert row["Lowest"].endswith(" °C") and number_in(row["Lowest"]) == approx(lowest)
    for name, own in of_board.items():
        boards[name].replug()
        with prompt(boards[name]) as repl:
            tally = repl.evaluate("open('/tally').read()")
        assert list(own.node.unique()) == nodes[name]
        assert own.serial.is_unique and own.serial.is_monotonic_increasing and own.serial.max() < len(tally)
        # A boot may lack its last read, which was deploy's trial or was broken off; and what a gap says it has lost.
        lost = 1 + max((int(gap.split()[-1]) for gap in gaps[gaps.node == nodes[name][0]].detail), default=0)
        for boot in re.finditer(r"\|\.*", tally):
            assert set(range(boot.start(), boot.end() - lost)) <= set(own.serial), (name, tally, list(own.serial))
    assert list(samples.query("node == '1'").celsius.unique()) == [20, 21]

    changes = events.query("kind == 'sensor_changed'")
    assert set(changes[changes.detail.str.contains("every_ms: 1000")].node) >= {"1", "2", "3"}
    assert list(changes[changes.detail.str.contains("celsius_offset: 1.0")].node) == ["1"]
    kinds = ["board_replaced", "node_added", "replaced_board_ran"]
    assert events[events.kind.isin(kinds)][["kind", "node"]].values.tolist() == [
        *map(list, zip(kinds, "242", strict=True))
    ]
    assert not events.kind.isin(["crash", "unplaced"]).any()
