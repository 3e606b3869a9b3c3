"""What must hold for any algorithm. To be included, list yours in a cases_*.py file."""

import random

import numpy as np
import pytest

from cases import CASES
from hubbub_host.fleets.emulated import EmulatedFleet
from hubbub_host.fleets.feeder import Feeder
from hubbub_host.planning.algorithms import known_algorithms
from hubbub_node.core.frames import BODY_BYTES_MAX, EVERYONE, SERVICE_FRAMES
from hubbub_node.core.records import FOREIGN, FORGED, MALFORMED, REPLAYED
from hubbub_node.maths.fixed import LIMIT
from interpreters import FIRMWARE, PLAYER, WatchedNode, assert_same_bytes, record, run_script, write_inputs
from node_cost import compile_firmware, cost_of
from running import LOSSY, plan_of

FAULTS = [
    {"at_s": 10, "kind": "reboot", "nodes": [1]},
    {"at_s": 14, "kind": "cut", "nodes": [3, 6]},
    {"at_s": 30, "kind": "heal", "nodes": [3, 6]},
]
each_case = pytest.mark.parametrize("case", CASES)


def tables(case, **more):
    algorithm, measurements = CASES[case]
    network = {"kind": "grid", "nodes": 6, "delivery": LOSSY}
    return {"network": network, "measurements": measurements, "algorithm": algorithm, **more}


def test_each_algorithm_has_a_case():
    assert set(known_algorithms()) <= {algorithm["name"] for algorithm, _ in CASES.values()}


@each_case
def test_a_recorded_run_gives_the_same_bytes_on_each_interpreter(tmp_path, micropythons_and_rigs, case):
    _, nodes = record(tmp_path, **tables(case, duration_s=36, faults=FAULTS))
    assert_same_bytes(tmp_path, micropythons_and_rigs, nodes)


@each_case
def test_samples_at_the_ends_of_the_range_give_the_same_bytes(tmp_path, micropythons_and_rigs, monkeypatch, case):
    rng = random.Random(case)

    def extremes(scaling, regressors, value):
        ends = [LIMIT, -LIMIT, LIMIT, -LIMIT, 0, 1, -1, 0x7FFF, -0x8000]
        return np.array([rng.choices(ends, k=regressors.shape[1] + row.size) for row in value], dtype=np.int32)

    monkeypatch.setattr("hubbub_host.base.scaling.Scaling.encode", extremes)
    assert_same_bytes(tmp_path, micropythons_and_rigs, record(tmp_path, **tables(case, duration_s=12))[1])


def started(folder, case):
    plan = plan_of(folder, **tables(case, duration_s=60, log={"receptions": True}))
    fleet, feeder = EmulatedFleet(plan, WatchedNode), Feeder(plan)
    fleet.attach(None, feeder)
    for time_s, node, _ in feeder.timed_rows():
        if time_s == 0:
            feeder.arrive(node)
    for node in range(6):
        fleet.start(node)
    fleet.advance(6)
    return fleet.emulator


def test_no_stray_or_damaged_frame_changes_what_a_node_does(tmp_path):
    rng = random.Random(1)
    calm, disturbed = started(tmp_path, "RL"), started(tmp_path, "RL")
    victim = disturbed.running()[0]
    heard = [bytes.fromhex(argument) for call, argument in victim.inputs if call == "receive"]
    for _ in range(3000):
        frame = bytearray(rng.choice(heard))
        match rng.randrange(4):
            case 0:
                frame[rng.randrange(len(frame))] ^= 1 << rng.randrange(8)
            case 1:
                frame = (frame + rng.randbytes(9))[: rng.randrange(len(frame) + 10)]
            case 2:
                frame = rng.randbytes(rng.randrange(1471))
        victim.receive(bytes(frame))
    for emulator in (calm, disturbed):
        emulator.run_until(12)
    assert disturbed.channel.sent == calm.channel.sent
    rejected = [victim.counts[why] - calm.running()[0].counts[why] for why in (FOREIGN, FORGED, REPLAYED, MALFORMED)]
    assert sum(rejected) == 3000
    assert min(rejected[:3]) > 100


def opened(node, frame):
    parts = node.sealer.open(frame)
    return None if isinstance(parts, int) else parts[5]


def senseless(rng, code):
    ends = {"B": (0, 255), "H": (0, 65535), "b": (-128, 127), "h": (-32768, 32767)}.get(code, (-(2**31), 2**31 - 1))
    likely = [0, 1, 2, 3, 5, 0x8000, 0x8001, -1, LIMIT, -LIMIT, 2**30 - 1, -(2**30), *ends]
    value = rng.choice(likely) if rng.random() < 0.8 else rng.randint(*ends)
    return min(max(value, ends[0]), ends[1])


@each_case
def test_no_senseless_frame_stops_a_node_even_with_a_valid_tag(tmp_path, micropythons, case):
    rng = random.Random(case)
    emulator = started(tmp_path, case)
    nodes = emulator.running()
    services = getattr(nodes[0].algorithm, "service_messages", ())
    for step in range(500):
        sender = rng.choice(nodes)
        layout = rng.choice([*SERVICE_FRAMES[:1], *sender.algorithm.messages * 2, *SERVICE_FRAMES, *services])
        real = [body for frame in sender.frames[:60] if frame[1] == layout.kind and (body := opened(sender, frame))]
        genuine = real[-1] if real and rng.random() < 0.7 else None
        most = (BODY_BYTES_MAX - layout.fixed_bytes) // layout.item_bytes if layout.vector else 0
        count = genuine[layout.vector_at - 1] if genuine and most else rng.choice([0, min(1, most), most])
        body = [senseless(rng, code) for code in layout.codes + layout.vector[-1:] * count]
        if genuine:  # Mostly sound, to get past the first checks.
            body = [wild if rng.random() < 0.25 else sound for wild, sound in zip(body, genuine, strict=True)]
        fields, vector = body[: len(layout.names())], body[layout.vector_at :]
        sender.send(layout, rng.choice([EVERYONE, rng.randrange(6)]), fields, vector, count)
        emulator.run_until(6 + step / 50)
        sender.log_estimate()
    sent = len(emulator.channel.sent)
    emulator.run_until(46)
    assert {frame[1] for frame in emulator.channel.sent[sent:]} == set(range(6))
    for interpreter in micropythons:
        run_script(interpreter, PLAYER, FIRMWARE, write_inputs(tmp_path, nodes))


@pytest.fixture(scope="module")
def compiled(mp32, tmp_path_factory):
    return compile_firmware(tmp_path_factory.mktemp("firmware"), is_linked=False)


@pytest.mark.parametrize("name", known_algorithms())
def test_a_node_with_32_neighbours_is_small_and_hardly_allocates(compiled, name):
    fits = known_algorithms()[name].question.takes_rows
    measurements = {"weights": [1.0] * 5, "rows": 10} if fits else {"drift": 0.01}
    cost = cost_of(compiled, {"name": name}, measurements, duration_s=60)
    assert cost["heap_bytes"] < 64 * 1024
    assert cost["allocated_bytes"] < cost["frames"]
