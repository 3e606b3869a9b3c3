"""For test_idle_keys.py: a telling value for every scenario key, and the contexts in which to try it."""

import openpyxl

# Each differs from the default, and from what any context has or its files show.
VALUES = {
    "seed": 7,
    "duration_s": 3,
    "faults": [{"at_s": 1, "kind": "stop", "nodes": [2]}],
    "faults.1.at_s": 3.5,
    "faults.1.kind": "silence",
    "faults.1.nodes": [3],
    "faults.1.value": 70,
    "faults.1.gain": 3,
    "faults.1.quantity": "absent",
    "faults.1.offset": 4,
    "faults.1.noise_variance": 2,
    "faults.1.rise_per_min": 9,
    "measurements.jumps.1.at_s": 4,
    "measurements.jumps.1.weights": [7, 8],
    "measurements.jumps.1.by": 6,
    "measurements.cycle.amplitude": 5,
    "measurements.cycle.period_s": 7,
    "measurements.cycle.peak_s": 2,
    "measurements.field.std": 5,
    "measurements.field.length": 9,
    "measurements.field.lasts_s": 2,
    "gateway.visits.1.at_s": 2,
    "gateway.visits.1.for_s": 1,
    "gateway.visits.1.order": "stop",
    "network.kind": "line",
    "network.nodes": 3,
    "network.delivery": 0.6,
    "network.probability": 0.5,
    "network.range": 0.75,
    "network.size_m": 170,
    "network.environment": "open",
    "network.path_loss_db": 70,
    "network.path_loss_exponent": 3.5,
    "network.shadowing_db": 12,
    "network.shadowing_m": 3,
    "network.asymmetry_db": 9,
    "network.best_delivery": 0.55,
    "movement.speed_m_s": 30,
    "movement.pause_s": 2,
    "movement.nodes": [2],
    "movement.update_ms": 1700,
    "network.channel": "ideal",
    "network.burst_ms": 700,
    "network.drift_ppm": 50_000,
    "network.processing_ms": 30,
    "network.links": "other-links.csv",
    "network.from_column": "a",
    "network.to_column": "b",
    "network.delivery_column": "other",
    "network.weight_column": "other",
    "network.time_column": "absent",
    "network.trace": "mean",
    "network.trace_channels": 11,
    "network.positions": "other-positions.csv",
    "network.positions_sheet": "absent",
    "network.node_column": "absent",
    "network.x_column": "other",
    "network.y_column": "other",
    "network.latitude_column": "other",
    "network.longitude_column": "other",
    "measurements.file": "other-readings.csv",
    "measurements.node": "absent",
    "measurements.value": "other",
    "measurements.true_weights": "timed.csv",
    "measurements.regressors": ["other"],
    "measurements.position": "quantities",
    "measurements.intercept": True,
    "measurements.ranges": {"value": [-70, 900]},
    "measurements.time": "other",
    "measurements.wide": ["other"],
    "measurements.per_node": "last",
    "measurements.where": {"other": 1},
    "measurements.node_files": {"shed": "absent.csv"},
    "measurements.skip_nodes": [2],
    "measurements.keep_nodes": ["absent"],
    "network.position_unit": "cm",
    "measurements.values": [5, 6, 7, 9],
    "measurements.weights": [3, 4, 5],
    "measurements.power": 4,
    "measurements.correlation": 0.5,
    "measurements.noise_variance": 0.5,
    "measurements.rows": 7,
    "measurements.truth": 20,
    "measurements.rise_per_min": 3,
    "measurements.cycle": {"amplitude": 2, "peak_s": 1},
    "measurements.gradient": [1, 2],
    "measurements.field": {"std": 2},
    "measurements.bias": 0.25,
    "judging.against": "truth",
    "judging.tolerance": 1e-9,
    "measurements.every_ms": 700,
    "measurements.drift": 0.3,
    "measurements.jumps": [{"at_s": 2, "weights": [5, 6]}],
    "algorithm.period_ms": 130,
    "algorithm.statistics": ["max", "p10"],
    "algorithm.method": "tree",
    "algorithm.step": 0.07,
    "algorithm.step_halved_after": 2,
    "algorithm.node_periods_ms": {"2": 170},
    "algorithm.compensate_rates": [True, False],
    "algorithm.sampling": "sqrt",
    "algorithm.hops": 2,
    "algorithm.two_hop_share": 0.9,
    "algorithm.noise_variance": 0.1,
    "algorithm.delay_ms": 300,
    "algorithm.running_mean": True,
    "algorithm.exchange": "pull",
    "algorithm.reference": [2, 3],
    "algorithm.node_steps": {"2": 0.2},
    "algorithm.track": [True, False],
    "algorithm.normalised": True,
    "algorithm.forgetting": 0.8,
    "algorithm.walk": "uniform",
    "algorithm.self_loops": False,
    "algorithm.tokens": 2,
    "log.every_ms": 300,
    "log.receptions": True,
    "sensor.file": "sensor.py",
    "sensor.ranges": {"value": [0, 7]},
    "sensor.every_ms": 700,
    "sensor.gain": 3,
    "sensor.offset": 2,
    "sensor.pilot": "absent",
    "sleep.every_s": 3,
    "sleep.awake_s": 0.7,
    "sleep.close_early": True,
    "battery.chip": "ESP32-C3",
    "sleep.drift_ppm": 40_000,
    "battery.capacity_mah": 100,
    "battery.mains": [2],
    "battery.awake_ma": 50,
    "battery.send_ma": 500,
    "battery.sleep_ma": 9,
    "battery.wake_ms": 200,
    "gateway.near": [3],
    "gateway.delivery": 0.2,
    "gateway.held": True,
    "gateway.visits": [{"at_s": 1, "order": "stop"}],
}
for _table in ("network", "measurements"):
    VALUES |= {
        f"{_table}.{key}": value
        for key, value in {
            "start": 1,
            "end": 1.5,
            "speed": 2,
            "date_order": "month-first",
            "time_unit": "ms",
            "missing": [0.5],
            "separator": "|",
            "decimal": ",",
            "encoding": "utf-32",
            "sheet": "absent",
            "header": False,
            "columns": ["p", "q"],
            "skip_lines": 2,
        }.items()
    }
# The default depends on the context, so one of the values must tell.
EITHER_OF = {"algorithm.compensate_rates", "algorithm.track"}

# What an emulated run cannot show. No context on their platform takes their effect away.
NOT_FOR_THE_EMULATOR = {
    "variants",
    *(f"boards.{key}" for key in ("channel", "tx_power_dbm", "led_pin", "heap_kb", "macs", "encrypt", "handshake")),
    *(f"field.{key}" for key in ("log_kb", "flush_s", "frames", "spare_nodes")),
    *(f"outputs.{key}" for key in ("file", "nodes", "stale_s", "led", "neopixel", "span")),  # See tests/outputs.
    "sensor.pin",
    "sensor.calibration",
    "sensor.battery_pin",
    "sensor.battery_divider",
}
# These answer a doubt that a file raises, and the files here raise none. See tests/inputs/test_advice.py.
ANSWERS = {"network.clock_restarts", "measurements.clock_restarts", "measurements.same_time"}
# By context, the keys that only the content of a user's file leaves without effect.
SPARED = {
    "a trace's mean": ["network.time_unit"],  # Hubbub asks for the unit of times that may be dates.
    "one reading for each node": ["measurements.time_unit"],
    "readings.csv": ["measurements.per_node"],  # Its nodes happen to have one row each.
    "readings.xlsx": ["measurements.per_node"],
    str({"name": "passive.py"}): ["algorithm.period_ms"],  # What a user's file does with a key is its own affair.
}

_PAIRS = [(1, 2), (2, 1), (2, 3), (3, 2), (3, 4), (4, 3), (1, 3), (3, 1)]
_LINKS = [(a, b, 0.5 if a + b == 3 else 0.9, a / 4) for a, b in _PAIRS]
_TRACE = [(a, b, chance - time_s / 10, other, time_s) for time_s in (0, 1, 2) for a, b, chance, other in _LINKS]
_ROWS = [(node, node / 2 + time_s, node * node - time_s, time_s) for time_s in (0, 1, 2) for node in (1, 2, 3, 4)]


def _dated(rows):
    return [(*row[:-1], f"13/01/2020 00:00:0{row[-1]}") for row in rows]


TABLES = {
    "links": [("from", "to", "delivery", "other"), *_LINKS],
    "other-links": [("from", "to", "delivery"), *((a, b, 0.7) for a, b in _PAIRS)],
    "weights": [("from", "to", "delivery", "weight"), *_LINKS],
    "trace": [("from", "to", "delivery", "other", "time"), *_TRACE],
    "dated-trace": [("from", "to", "delivery", "other", "time"), *_dated(_TRACE)],
    "survey": [("from", "to", "delivery", "other", "time"), *_dated(_TRACE[: len(_LINKS)])],
    "positions": [("node", "x", "y", "other"), *((node, node / 2, 0.25, node * node) for node in (1, 2, 3, 4))],
    "tracks": [("node", "x", "y", "other", "time"), *((n, n * t / 2, 0.5 * (n == 3), n * n, t) for n, *_, t in _ROWS)],
    "other-positions": [("node", "x", "y"), *((node, node / 3, 1) for node in (1, 2, 3, 4))],
    "readings": [("node", "value", "other"), *(row[:3] for row in _ROWS[:4])],
    "other-readings": [("node", "value"), *((node, 9 - node) for node in (1, 2, 3, 4))],
    "timed": [("node", "value", "other", "time"), *_ROWS],
    "dated": [("node", "value", "other", "time"), *_dated(_ROWS)],
    "wide": [("1", "2", "other", "time"), *((0.5, 2 + time_s, 3, time_s) for time_s in (0, 1, 2))],
}
_OWN = "from hubbub_node.user import *\nclass Own({}):\n    estimate = 1.0\n{}"
_PERIODIC = """
    def on_period(self):
        self.broadcast("news", self.random())

    def on_news(self, sender, value):
        self.estimate += value
"""
TEXTS = {
    "sensor.py": "def read():\n    return 1.0\n",
    "passive.py": _OWN.format("Algorithm", ""),
    "periodic.py": _OWN.format("Algorithm", _PERIODIC),
    "linked.py": _OWN.format("LinkedAlgorithm", ""),
    "walking.py": _OWN.format(
        "TokenAlgorithm", "    def on_token(self, w):\n        self.estimate += 1\n        return w\n"
    ),
}


def write_files(folder):
    for name, rows in TABLES.items():
        (folder / f"{name}.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    for name in ("links", "positions", "readings"):
        book = openpyxl.Workbook()
        for row in TABLES[name]:
            book.active.append([str(cell) if cell == 0.5 else cell for cell in row])  # Some numbers are text.
        book.save(folder / f"{name}.xlsx")
    for name, text in TEXTS.items():
        (folder / name).write_text(text)


_SLEEP = {"every_s": 2, "awake_s": 1}
_ASLEEP = {"sleep": _SLEEP, "duration_s": 14}  # A board takes no nap for 10 s after its boot.
_NETWORKS = {
    "generated": {"nodes": 4},
    **{kind: {"kind": kind, "nodes": 6} for kind in ("ring", "grid", "random", "geometric")},
    "lossless": {"nodes": 4, "delivery": 1},
    "the ideal channel": {"nodes": 4, "channel": "ideal"},
    **{name: {"links": name} for name in ("links.csv", "links.xlsx", "trace.csv", "dated-trace.csv", "survey.csv")},
    "a trace's mean": {"links": "trace.csv", "trace": "mean"},
    "links and positions": {"links": "links.csv", "positions": "positions.xlsx"},
    "positions in range": {"positions": "positions.csv", "range": 1.1},
    "positions in a workbook": {"positions": "positions.xlsx", "positions_sheet": 1, "range": 1.1},
    "a range in metres": {"nodes": 6, "size_m": 2, "range": 1.1},
    "indoors": {"nodes": 6, "environment": "indoors"},
    "positions indoors": {"positions": "positions.csv", "environment": "indoors", "path_loss_db": 115},
    "positions with times": {"positions": "tracks.csv", "range": 1.1},
    "positions to draw at": {"positions": "positions.csv", "kind": "ring", "nodes": 4},
}
_MEASUREMENTS = {
    "generated readings": {},
    "drifting readings": {"drift": 1, "every_ms": 1000},
    "a model": {"weights": [1, 2], "rows": 20},
    "a model with one weight": {"weights": [1], "rows": 20},
    "an intercept alone": {"weights": [1], "intercept": True, "rows": 20},
    "a model with times": {"weights": [1, 2], "every_ms": 500},
    **{name: {"file": name} for name in ("readings.csv", "readings.xlsx")},
    **{name: {"file": name, "time": "time"} for name in ("timed.csv", "dated.csv")},
    "one reading for each node": {"file": "timed.csv", "time": "time", "per_node": "mean"},
    "wide": {"file": "wide.csv", "time": "time", "wide": True},
    "rows in a file": {"file": "timed.csv", "regressors": ["time"]},
}
_SENSORS = {"a pin": {"pin": 32}, "a sensor's file": {"file": "sensor.py", "ranges": {"value": [0, 9]}}}
_GOSSIP = [{}, {"step": 0.2}, {"hops": 2}, {"step": 0.2, "node_periods_ms": {"3": 250}}]
_STEPS = [{}, {"step": 0.02}]
_ALGORITHMS = [
    *({"name": name} for name in ("average", "push-sum", "flow-updating", "flooding")),
    *({"name": name} for name in ("passive.py", "periodic.py", "linked.py", "walking.py")),
    *({"name": "pull-gossip", "period_ms": 100} | keys for keys in _GOSSIP),
    *({"name": "rl-gossip", "period_ms": 100} | keys for keys in _GOSSIP),
    *({"name": "rl-gossip", "period_ms": 100, "exchange": "pull"} | keys for keys in _GOSSIP),
]
_FITTING = [
    *({"name": name} | keys for name in ("token-lms", "token-iag", "diffusion-lms") for keys in _STEPS),
    *({"name": "token-rls", "walk": walk} for walk in ("metropolis", "uniform", "ring", "learned")),
]

# Each context: the tables whose keys are tried in it, and the scenario.
BASE = {"duration_s": 6, "network": {"nodes": 4}, "algorithm": {"period_ms": 100}}
_IN_ROUNDS = {"network": {"nodes": 4, "channel": "rounds"}, "algorithm": {"name": "periodic.py"}}
_CHANGING = {"measurements": _MEASUREMENTS["drifting readings"]}
_FAULTS = [
    *({"kind": kind} for kind in ("stop", "reboot", "cut", "stick")),
    {"kind": "drift", "rise_per_min": 1},
    {"kind": "lie", "offset": 1},
    {"kind": "lie", "value": 1},
]
_KITE = {"network": {"links": "links.csv"}}
CONTEXTS = {
    **{name: (["network"], {"network": keys}) for name, keys in _NETWORKS.items()},
    **{name: (["measurements"], {"measurements": keys}) for name, keys in _MEASUREMENTS.items()},
    **{name: (["measurements", "sensor"], {"sensor": keys}) for name, keys in _SENSORS.items()},
    **{str(keys): (["algorithm"], _KITE | {"algorithm": keys}) for keys in _ALGORITHMS},
    **{
        str(keys): (["algorithm"], _KITE | {"algorithm": keys, "measurements": _MEASUREMENTS["a model"]})
        for keys in _FITTING
    },
    "waypoints": (["movement"], {"network": _NETWORKS["a range in metres"], "movement": {}}),
    "tracks": (["movement"], {"network": _NETWORKS["positions with times"]}),
    "given weights": (["algorithm"], {"network": {"links": "weights.csv"}, "algorithm": {"name": "rl-gossip"}}),
    "a truth": (["measurements", "judging"], {"measurements": {"truth": 5, "noise_variance": 1, "every_ms": 1000}}),
    "no truth": (["judging"], {"measurements": {"file": "readings.csv"}}),
    "rounds": (["", "network", "algorithm", "log", "battery", "sleep", "gateway"], _IN_ROUNDS),
    "a token in rounds": (
        ["algorithm"],
        {"network": _KITE["network"] | {"channel": "rounds"}, "algorithm": {"name": "walking.py"}},
    ),
    **{
        f"the fault {keys}": (["faults.1"], _CHANGING | {"faults": [{"at_s": 2, "nodes": [2]} | keys]})
        for keys in _FAULTS
    },
    "a jump": (["measurements.jumps.1"], {"measurements": {"every_ms": 500, "jumps": [{"at_s": 2, "by": 1}]}}),
    "a jump of weights": (
        ["measurements.jumps.1"],
        {"measurements": {"weights": [1, 2], "jumps": [{"at_s": 2, "weights": [3, 4]}]}},
    ),
    "a cycle and a field": (
        ["measurements.cycle", "measurements.field"],
        {"measurements": {"every_ms": 500, "cycle": {"amplitude": 1}, "field": {"std": 1}}},
    ),
    "a visit": (["gateway.visits.1"], {"gateway": {"visits": [{"at_s": 1}]}, "duration_s": 12}),
    "all on mains": (["battery"], {"battery": {"mains": [1, 2, 3, 4]}} | _ASLEEP),
    "awake": (["", "log", "battery"], {}),
    "asleep": (["", "network", "log", "battery", "sleep"], _ASLEEP),
    "a gateway": (["gateway", "log"], {"gateway": {}, "duration_s": 12}),
}
