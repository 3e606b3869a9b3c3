"""Chromium on the page, with `hubbub run --live` and `hubbub play` behind it."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from live.live_page import (
    BLUE,
    GREY,
    READINGS,
    events,
    expect_agreement,
    expect_all_in_sight,
    expect_colour,
    on_network,
    place,
    scenario,
    wait_until,
)
from running import Run, write_csv


def test_a_class_breaks_a_ring_and_sees_it_recover(tmp_path, page, serve):
    out = tmp_path / "run"
    run = serve("run", scenario(tmp_path), "--live", "--out", out, "--no-report")
    page.goto(run.address)
    page.select_option("#speed", "30")
    expect_agreement(page, "All 6 nodes on target", READINGS)
    expect_colour(page, 5, BLUE)

    page.mouse.click(*place(page, 5))
    expect(page.locator("#card-name")).to_have_text("Node 6")
    page.get_by_role("button", name="Stop").click()
    expect_agreement(page, "All 5 nodes on target", READINGS[:5])
    expect_colour(page, 5, GREY)

    page.select_option("#pick", label="1")
    expect(page.locator("#card-name")).to_have_text("Node 1")
    for typed, complaint in (("warm", "plain number"), ("1,000", "plain number"), ("1e9", "Choose a reading from")):
        page.fill("#reading", typed)
        page.keyboard.press("Enter")
        expect(page.locator("#message")).to_contain_text(complaint)
    page.fill("#reading", "112,5")
    page.keyboard.press("Enter")
    changed = [112.5, *READINGS[1:]]
    expect_agreement(page, "All 5 nodes on target", changed[:5])
    page.keyboard.press("Escape")

    page.mouse.click(*place(page, 1, 2))
    expect(page.locator("#marks .now")).to_contain_text("Link 2 – 3 cut")
    expect_agreement(page, "All 5 nodes on target, in 2 groups", changed[2:5])

    page.click("#mend")
    expect_agreement(page, "All 6 nodes on target", changed)
    page.click("#pause")
    expect(page.locator("#pause")).to_have_text("Play")
    paused_at = page.inner_text("#clock")
    assert float(page.get_attribute("#slider", "max")) == pytest.approx(float(page.input_value("#slider")))
    for _ in range(4):
        page.wait_for_event("response")
    assert page.inner_text("#clock") == paused_at

    page.locator("#slider").fill("0")  # A look back, in which nothing can be changed.
    expect(page.locator("#headline")).to_have_text("No estimates yet")
    expect(page.locator("#mend")).to_be_hidden()
    page.click("#follow")
    expect(page.locator("#clock")).to_have_text(paused_at)

    run.interrupt()  # Ctrl-C reaches a paused run.
    expect(page.locator("#message")).to_contain_text(f"hubbub play {out}")
    assert run.finish()[0] == 1
    assert events(out, "speed", "stop", "reading", "cut_link", "heal_link", "start", "pause") == [
        ("speed", {"speed": 30}),
        ("stop", {"nodes": [5]}),
        ("reading", {"value": 112.5}),
        ("cut_link", {"nodes": [1, 2]}),
        ("heal_link", {"nodes": [1, 2]}),
        ("start", {"nodes": [5]}),
        ("pause", {}),
    ]
    summary = json.loads((out / "summary.json").read_text())
    assert summary["target"] == pytest.approx(np.mean(changed))
    assert summary["error"] < 1e-3 * np.ptp(changed)


def test_playback_shows_each_time_and_keeps_names_as_text(tmp_path, page, serve):
    names = ["<img src=x onerror=alert(1)>", "</script><b>bold</b>", "Brest & Łódź", "d"]
    readings = [1.0, 2.0, 6.0, 11.0]
    run = Run(
        tmp_path,
        duration_s=60,
        network={"kind": "complete"},
        measurements={
            "file": write_csv(tmp_path / "readings.csv", node=names, **{"<i>t</i>": readings}),
            "value": "<i>t</i>",
        },
        algorithm={"name": "rl-gossip", "period_ms": 100},
        faults=[{"at_s": 30, "kind": "stop", "nodes": [names[0]]}],
    )
    playback = serve("play", run.folder)
    page.goto(playback.address)
    expect(page.locator("#task")).to_have_text("The mean of <i>t</i>")
    page.click("#pause")
    page.locator("#slider").fill("10")
    page.get_by_role("button", name=f"0:30 Node {names[0]} stopped").click()  # It is listed before its time.
    expect(page.locator("#clock")).to_have_text("0:30.0 / 1:00")
    expect_agreement(page, "0 of 3 nodes on target", readings[1:])
    page.locator("#slider").fill("29")
    expect_agreement(page, "All 4 nodes on target", readings)
    page.select_option("#pick", label=names[1])
    expect(page.locator("#card-name")).to_have_text(f"Node {names[1]}")
    expect(page.locator("#card-values b").nth(1)).to_have_text(f"{run.at(29).estimate[names[1]]:.5g}")
    expect(page.locator("#power")).to_be_hidden()

    page.select_option("#speed", "100")
    page.click("#pause")
    expect(page.locator("#clock")).to_have_text("1:00.0 / 1:00")
    expect(page.locator("#pause")).to_have_text("Play")
    expect_agreement(page, "All 3 nodes on target", readings[1:])
    assert page.locator("img, #card-name b, #marks b, #task i").count() == 0
    playback.interrupt()
    assert playback.finish()[0] == 0
    expect(page.locator("#message")).to_contain_text("has stopped")


def test_a_token_fit_plays_back_with_its_weights(tmp_path, page, serve):
    run = Run(
        tmp_path,
        duration_s=10,
        network={"kind": "grid", "nodes": 9},
        measurements={"weights": [2.0, -0.5], "rows": 50},
        algorithm={"name": "token-lms"},
    )
    fit = np.linalg.lstsq(run.plan.problem.regressors, run.plan.problem.value, rcond=None)[0]
    page.goto(serve("play", run.folder).address)
    page.click("#pause")
    page.locator("#slider").fill("9")
    expect(page.locator("#token-key")).to_be_visible()
    for index, weight in enumerate(fit):
        page.select_option("#column", index=index)
        expect(page.locator("#target")).to_have_text(f"{weight:.5g}".replace("-", "−"))


def test_virtual_boards_recover_from_a_stop_on_the_page(tmp_path, page, serve, mp64):
    readings = [10.0, 20.0, 60.0]
    path = scenario(tmp_path, "complete", 600, readings, "[log]\nevery_ms = 250")
    page.goto(serve("run", path, "--live", "--on", "virtual", "--out", tmp_path / "run", "--no-report").address)
    expect(page.locator("#title")).to_contain_text("on virtual boards")
    expect(page.locator("#load")).to_have_text(re.compile(r"[1-9]\d* frames/s"))
    expect(page.locator("#pause")).to_be_disabled()
    page.select_option("#pick", label="3")
    page.get_by_role("button", name="Stop").click()
    expect_agreement(page, "All 2 nodes on target", readings[:2])


def test_a_run_that_nobody_watches_ends_by_itself(tmp_path, serve):
    run = serve("run", scenario(tmp_path, duration_s=1), "--live", "--out", tmp_path / "run", "--no-report")
    assert run.finish()[0] == 0
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["finished"]


def test_a_node_that_moves_is_drawn_on_its_way(tmp_path, page, serve):
    tracks = write_csv(
        tmp_path / "tracks.csv", node=[1, 2, 3, 3], time_s=[0, 0, 0, 40], x=[0, 80, 0, 80], y=[0, 0, 9, 9]
    )
    run = Run(tmp_path, duration_s=40, network={"positions": tracks, "range": 50})
    page.goto(serve("play", run.folder).address)
    page.click("#pause")
    for time_s, strengths in ((30, "09"), (10, "90")):  # Of the pairs 1 and 3, and 2 and 3.
        page.locator("#slider").fill(str(time_s))
        script = """
            const x = (node) => network.points[node][0], share = () => (x(2) - x(0)) / (x(1) - x(0));
            for (const end = performance.now() + 60000; Math.abs(share() - it) > 1e-9 && performance.now() < end; ) {
              await new Promise((resolve) => setTimeout(resolve, 50));
            }
            return [share(), network.view.strengths];"""
        assert on_network(page, script, time_s / 40) == [pytest.approx(time_s / 40), strengths]


def test_an_empty_node_is_recharged_on_its_card(tmp_path, page, serve):
    battery = "[battery]\ncapacity_mah = { '6' = 0.1 }\n"
    run = serve("run", scenario(tmp_path, more=battery), "--live", "--out", tmp_path / "run", "--no-report")
    page.goto(run.address)
    page.select_option("#pick", label="6")
    expect(page.locator("#card-state")).to_have_text("battery empty")
    expect(page.locator("#power")).to_be_hidden()
    page.click("#recharge")
    expect(page.locator("#marks")).to_contain_text("Node 6 recharged")


def test_the_viewer_chooses_among_statistics_and_types_any_quantity(tmp_path, page, serve):
    celsius, humidity = [20, 21, 22, 29], [40, 50, 52, 70]
    write_csv(tmp_path / "hall.csv", node=[1, 2, 3, 4], celsius=celsius, humidity=humidity)
    (tmp_path / "hall.toml").write_text(
        "duration_s = 36000\nalgorithm.statistics = ['mean', 'max']\n"
        "measurements = { file = 'hall.csv', value = ['celsius', 'humidity'] }"
    )
    page.goto(serve("run", tmp_path / "hall.toml", "--live", "--out", tmp_path / "run", "--no-report").address)
    expect(page.locator("#task")).to_have_text("The mean and max of celsius (°C) and humidity (%)")
    expect(page.locator("#headline")).to_have_text("All 4 nodes on target")
    answers = page.locator("#columns li")
    expect(answers).to_have_text(["celsius mean: 23", "celsius max: 29", "humidity mean: 53", "humidity max: 70"])
    page.get_by_role("button", name="celsius max").click()
    expect(page.locator("#target")).to_have_text("29")

    page.select_option("#pick", label="2")
    page.select_option("#quantity", label="humidity")
    page.fill("#reading", "90")
    page.keyboard.press("Enter")
    expect(page.locator("#marks")).to_contain_text("Node 2's humidity set to 90")
    expect(answers).to_have_text(["celsius mean: 23", "celsius max: 29", "humidity mean: 63", "humidity max: 90"])
    expect(page.locator("#target-label")).to_have_text("Target: humidity mean")
    expect(page.locator("#headline")).to_have_text("All 4 nodes on target")
    page.click("#pause")
    expect(page.locator("#pause")).to_have_text("Play")
    expect_all_in_sight(page)

    chart = page.locator("#estimates .u-over")
    box, reading = chart.bounding_box(), page.locator("#estimates .reading")

    def is_drawn():
        chart.hover(position={"x": box["width"] - 2, "y": 20})
        chart.hover(position={"x": box["width"] - 3, "y": 20})
        return reading.inner_text().endswith("highest 63, lowest 63, selected 63, target 63")

    wait_until(page, is_drawn)
