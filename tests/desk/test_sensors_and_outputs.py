"""Real sensors and outputs on boards with cables."""

import numpy as np
import pandas as pd
import pytest

from commands import hubbub
from desk.stories import Story, by_node
from hubbub_host.base.errors import InputError
from hubbub_host.fleets.desk.opening import Desk, open_virtual
from hubbub_host.fleets.desk.sensors import BoardSensor
from hubbub_host.fleets.runner import run_plan
from hubbub_host.planning.sensing import sensor_settings
from hubbub_host.replay.replaying import replay_run
from hubbub_host.scenario.sensor import sensing_of
from running import Run, plan_of

FAN = """from machine import Pin

fan = Pin(26, Pin.OUT)

def on_estimate(celsius):
    fan.value(celsius is not None and celsius > 28)
    assert celsius is None or celsius < 60, "too hot"
"""
TMP36 = {"pin": 34, "gain": 100, "offset": -50, "ranges": {"celsius": [-40, 125]}, "every_ms": 200}
BOARD = """from machine import I2C, PWM, Pin
bus, speed = I2C(0), PWM(Pin(5), duty_u16=0)
def read():
    celsius, humidity = bus.readfrom(68, 2)
    return {"celsius": celsius + 0.1, "humidity": humidity, "state": b"ok", "é" * 150: 7}
def on_estimate(air):
    speed.duty_u16(0 if air is None else round(air["humidity_max"] * 655.35))
"""


def test_a_turned_potentiometer_moves_the_estimates_the_fan_and_the_lights(desk, tmp_path, capsys):
    (tmp_path / "fan.py").write_text(FAN)
    boards = by_node(group := desk(2))

    def turn(*celsius):
        for board, value in zip(boards, celsius, strict=True):
            board.set(adc_uv={34: value and 10_000 * (value + 50)})

    def show(fan, led, pixel=None):
        def has_it(status):
            is_coloured = pixel is None or status["pixels"]["4"] == pixel
            return (status["pins"]["26"], status["pins"].get("2")) == (fan, led) and is_coloured

        return lambda: all(has_it(board.status()) for board in boards)

    def tell(story):
        yield story.agreed(21.5)  # With the second board's calibration.
        yield show(fan=0, led=1, pixel=[7, 0, 41])  # Green, red and blue.
        turn(30, 39)
        yield story.agreed(35)
        yield show(fan=1, led=1, pixel=[24, 24, 0])
        boards[0].press_reset()
        yield story.logged("reset")
        turn(70, 69)
        yield story.logged("output_failed", count=2)
        yield story.agreed(70)
        assert [board.status()["pins"]["26"] for board in boards] == [0, 0]
        turn(None, 29)
        yield story.agreed(30)
        yield show(fan=1, led=1)
        turn(None, None)
        yield show(fan=0, led=0, pixel=[0, 0, 0])
        turn(31, 32)
        yield story.agreed(32)
        yield show(fan=1, led=1)

    turn(20, 22)
    tables = {"network": {"nodes": 2, "delivery": 1}, "algorithm": {"period_ms": 100}}
    sensor = TMP36 | {"calibration": {"2": {"celsius": {"offset": 1}}}}
    outputs = {"file": "fan.py", "led": 2, "neopixel": 4, "span": [20, 40]}
    story = Story(tmp_path, group.ports, tell, sensor=sensor, outputs=outputs, **tables)
    assert [board.status()["pins"]["26"] for board in boards] == [0, 0]
    assert story.summary["target"] == pytest.approx(32, abs=1e-4) and story.summary["error"] < 1e-3
    assert not story.events("crash") and story.events("failed_read", 0)[0]["cause"].startswith("OSError")
    assert {(it["line"], it["cause"]) for it in story.events("output_failed")} == {(7, "AssertionError: too hot")}
    levels = [event["pins"]["fan"] for event in story.events("output", 1)]
    assert levels[0] == levels[-1] == 0 and np.count_nonzero(np.diff(levels)) >= 6
    assert hubbub(capsys, "export", story.folder, "--samples", tmp_path / "samples.csv")[0] == 0
    samples = pd.read_csv(tmp_path / "samples.csv")
    assert samples[samples.node == 2].celsius.unique().tolist() == [23, 40, 70, 30, 33]
    assert samples.time_s.tolist()[:2] == [0, 0]
    finding = replay_run(story.folder, tmp_path / "again")
    assert finding.estimates and not finding.differences


def test_a_users_sensor_gives_all_its_columns_and_its_mistakes_are_named_before_the_run(desk, tmp_path):
    boards = desk(2)
    sensor = {"file": "board.py", "ranges": {"celsius": [0, 50], "humidity": [0, 100]}}
    tables = {"duration_s": 1.5, "network": {"nodes": 2, "delivery": 1}, "sensor": sensor}
    tables |= {"measurements": {"value": ["celsius", "humidity"]}}
    tables |= {"algorithm": {"period_ms": 50, "statistics": ["mean", "max"]}}
    kept = Desk(False, boards.ports)
    try:
        for text, words in (
            (BOARD, "no board can read it: OSError.*\nCheck the wiring"),
            ("from machine import *\nLIGHT = 4\ndef read():\n return ADC(Pin(LIGHT)).read()", "pin 4 .* not on ADC1"),
            (BOARD.replace("= bus", "= buss"), "board.py raised NameError"),
        ):
            (tmp_path / "board.py").write_text(text)
            with pytest.raises(InputError, match=words):
                run_plan(plan_of(tmp_path, **tables), tmp_path / "run", kept.open)
            assert not (tmp_path / "run").exists()
        (tmp_path / "board.py").write_text(BOARD)
        boards[0].set(i2c={68: [20, 40]})
        boards[1].set(i2c={68: [23, 75]})
        run = Run(tmp_path, kept.open, **tables)
    finally:
        kept.close()
    assert run.final.to_numpy() == pytest.approx(np.array([[21.6, 23.1, 57.5, 75]] * 2), abs=1e-4)
    with run.outcome.read() as log:
        assert log.meta.sensor_columns == ["celsius", "humidity", "é" * 150]
        assert sorted(row[2:] for row in log.sensed.rows())[0] == (20.1, 40, 7)
        assert [event.detail["pins"]["speed"] for event in log.events.of("output") if event.node == 0][-2:] == [0.75, 0]


def test_virtual_boards_of_a_run_have_a_voltage_each(image, tmp_path):
    tables = {"network": {"nodes": 2, "delivery": 1}, "sensor": {"pin": 34}, "algorithm": {"period_ms": 50}}
    run = Run(tmp_path, open_virtual, duration_s=1.5, **tables)
    assert run.final.estimate.tolist() == pytest.approx([1.5, 1.5], abs=1e-5)
    assert not any("stand in" in note for note in run.outcome.meta.notes)


def test_an_answer_of_which_the_line_lost_a_piece_is_no_reading(tmp_path):
    plan = plan_of(tmp_path, sensor={"pin": 34})
    settings = sensor_settings(plan, sensing_of(plan.scenario.keys, plan.scenario.source, 60))[0]
    pieces = [b'\2{"reading": 1', b"\1" + b"2", b"\0" + b"3}"]
    for lost in range(3):
        sensor = BoardSensor(settings)
        assert not any(sensor.is_complete_with(piece) for piece in pieces if piece != pieces[lost])
        assert [sensor.is_complete_with(piece) for piece in pieces] == [False, False, True]
        assert sensor.answer == {"reading": 123}
