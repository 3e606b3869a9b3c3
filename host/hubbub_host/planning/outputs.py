"""The settings with which nodes turn their estimates into the user's units, and act on them."""

import ast

import numpy as np

from hubbub_host.planning.algorithms.base import Setup
from hubbub_host.planning.board_files import BoardFile, called
from hubbub_host.planning.protocol import frames_of
from hubbub_host.scenario.keys import OutputsKeys, ScenarioKeys
from hubbub_host.scenario.problem import Problem
from hubbub_host.scenario.sensor import ADC_VOLTS
from hubbub_node.core.frames import BODY_BYTES_MAX
from hubbub_node.core.port import Config
from hubbub_node.outputs.agreement import ANNOUNCEMENT

_LOOK_MS = 100, 1000  # The least and the most between two looks at the estimate. Otherwise it is the period.
_BLINK_MS = 250
_ANNOUNCE_MS = 400, 1000  # The least and the most.
_ANNOUNCE_MS_PER_NODE = 30  # In one room, that is a fortieth of the channel.
_STALE_MS_MIN = 10_000
_STALE_MS_MAX = 400_000_000  # Ticks wrap.
_STALE_BEACONS = 40
_STALE_CYCLES = 2.5  # A sleeping node may miss one window.
_AGREED_SHARE = 0.01  # Of the span.
_AGREED_SHARE_OF_RANGE = 0.001  # A data sheet's range is far wider than what occurs.
_ROWS_FITTED = 10_000
_WITH_ALL_READINGS = ("average", "tree-sum", "flooding")


def with_outputs(
    configs: list[Config], keys: ScenarioKeys, problem: Problem, setup: Setup, file: BoardFile | None
) -> list[Config]:
    given, source = keys.outputs or OutputsKeys(), problem.source
    if not (file or given.has_light):
        if keys.outputs:
            raise source.error("outputs", "it names no output.", "Give file, led or neopixel.")
        return configs
    if file is None and given.nodes is not None:
        raise source.error("outputs.nodes", "it has no effect, as lights are on all nodes.", "Remove it, or give file.")
    pins = file.pins() if file else {}
    _check_pins(keys, problem, file, pins)
    period_ms, beacon_ms, count = configs[0]["period_ms"], configs[0]["beacon_ms"], len(configs)
    stale_ms = (
        1000 * _STALE_CYCLES * keys.sleep.every_s if keys.sleep else max(_STALE_MS_MIN, _STALE_BEACONS * beacon_ms)
    )
    is_fit, rule = setup.question.takes_rows, setup.rule
    is_own = setup.module_source is not None
    is_list = is_fit or (is_own and bool(setup.settings.get("width")))
    names = None if is_list or is_own or setup.columns == ["estimate"] else setup.columns
    lacking = 1 if is_fit else max(1, sum(not column.endswith("_count") for column in setup.columns))
    shared = _decoding(setup) | {
        "every_ms": _BLINK_MS if given.has_light else int(np.clip(period_ms, *_LOOK_MS)),
        "stale_ms": min(round(1000 * given.stale_s if given.stale_s else stale_ms), _STALE_MS_MAX) * (count > 1),
        "has_members": count > 1 and rule == "average",
        "needs_reading": not is_fit and rule not in _WITH_ALL_READINGS,
        "is_list": is_list,
        "names": names,
        "lacking": lacking,
        "sleeps": bool(keys.sleep),
    }
    if given.has_light:
        _check_announcing(configs[0], problem, setup)
        shared |= {"lights": [given.led, given.neopixel]} | _spans(keys, given, problem, setup)
        announce_ms = int(np.clip(_ANNOUNCE_MS_PER_NODE * count, *_ANNOUNCE_MS))
        configs = [config | {"announce_ms": announce_ms} for config in configs]
    chosen = {problem.number_of(node, "outputs.nodes") for node in given.nodes or ()} or range(count)
    acting = {
        "outputs": shared | {"module": file and file.module, "pins": list(pins), "version": file and file.version}
    }
    showing: Config = {"outputs": shared | {"module": None, "pins": []}} if given.has_light else {}
    return [config | (acting if node in chosen else showing) for node, config in enumerate(configs)]


def _decoding(setup: Setup) -> Config:
    """As Scaling.decode."""
    scaling, width = setup.scaling, len(setup.columns)
    if scaling.floats:
        return {"words": "floats", "decoder": [[0.0, 1.0]] * width}
    is_wide = scaling.wide
    factors = np.diag(scaling.decoder) if is_wide else scaling.decoder
    factors = np.full(width, factors.item()) if factors.size == 1 else factors
    lines = np.column_stack([np.broadcast_to(scaling.offset, width), factors])
    return {"words": "wide" if is_wide else "exponent" if scaling.has_exponent else "linear", "decoder": lines.tolist()}


def _check_pins(keys: ScenarioKeys, problem: Problem, file: BoardFile | None, pins: dict[str, ast.Call]) -> None:
    """One pin has one use. The LED that shows agreement may be the one that shows that the node runs."""
    given, sensor = keys.outputs or OutputsKeys(), keys.sensor
    named = {"sensor.pin": sensor and sensor.pin, "outputs.led": given.led, "outputs.neopixel": given.neopixel}
    named |= {"boards.led_pin": keys.boards.led_pin} if keys.boards.led_pin != given.led else {}
    users: dict[object, str] = {}
    for key, number in named.items():
        if number is not None and users.setdefault(number, key) != key:
            raise problem.source.error(key, f"pin {number} is {users[number]} already.", "Choose another pin.")
    for call in pins.values():
        assert file
        if keys.sleep and called(call) == "PWM":
            cause = "PWM stops while a chip sleeps."
            raise file.error(call.lineno, cause, "Switch the pin on and off, or remove [sleep].")
        for each in (node for node in ast.walk(call) if isinstance(node, ast.Call) and node.args):
            if isinstance(first := each.args[0], ast.Constant) and first.value in users:
                cause = f"pin {first.value!r} is {users[first.value]} already."
                raise file.error(call.lineno, cause, "Choose another pin.")


def _check_announcing(config: Config, problem: Problem, setup: Setup) -> None:
    if 4 * setup.estimate_words >= BODY_BYTES_MAX:
        cause = f"a light needs each estimate in one frame, and {len(setup.columns)} numbers do not fit."
        raise problem.source.error("outputs", cause, "Remove led and neopixel.")
    if any(kind == ANNOUNCEMENT.kind for _, kind, *_ in frames_of(config, False)):
        cause = "a light needs a message of its own, and the algorithm has as many as there can be."
        raise problem.source.error("outputs", cause, "Join two of its messages, or remove led and neopixel.")


def _spans(keys: ScenarioKeys, given: OutputsKeys, problem: Problem, setup: Setup) -> Config:
    """The span of the colours, which follow the estimate's first number, and how near each number must be to agree."""
    if setup.question.takes_rows:
        rows = slice(None, None, max(1, len(problem.value) // _ROWS_FITTED))
        weights = np.linalg.lstsq(problem.regressors[rows], problem.value[rows], rcond=None)[0]
        size = float(np.linalg.norm(weights)) or 1.0
        spans = [(weight - size / 2, weight + size / 2, _AGREED_SHARE) for weight in weights.tolist()]
    else:
        values = problem.value.reshape(len(problem.value), -1).T
        each = [_span_of(keys, problem, *quantity) for quantity in zip(problem.quantities, values, strict=True)]
        spans = [each[at * len(each) // len(setup.columns)] for at in range(len(setup.columns))]
        counts = (0.0, float(len(problem.names)), 0.0)
        spans = [counts if name.endswith("_count") else span for name, span in zip(setup.columns, spans, strict=True)]
    if given.span:
        spans[0] = given.span[0], given.span[1], _AGREED_SHARE
    return {"span": list(spans[0][:2]), "within": [share * (high - low) for low, high, share in spans]}


def _span_of(keys: ScenarioKeys, problem: Problem, name: str, values: np.ndarray) -> tuple[float, float, float]:
    if keys.sensor and keys.sensor.pin is not None and not keys.sensor.ranges:
        low, high = sorted(keys.sensor.gain * volts + keys.sensor.offset for volts in ADC_VOLTS)
        return low, high, _AGREED_SHARE
    if name in problem.ranges:
        return *problem.ranges[name], _AGREED_SHARE_OF_RANGE
    low, high = np.nanpercentile(values, [1, 99], method="nearest").tolist()  # Without wild readings, among many.
    room = 0 if high > low else abs(high) / 2 or 0.5
    return low - room, high + room, _AGREED_SHARE
