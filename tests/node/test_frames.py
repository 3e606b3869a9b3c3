import random
import struct

import pytest
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC
from hypothesis import given
from hypothesis import strategies as st

from hubbub_host.fleets.emulated import EmulatedFleet
from hubbub_node.compat import words
from hubbub_node.core.frames import EVERYONE, HELLO, PING
from hubbub_node.core.layout import Layout, unpack
from hubbub_node.core.records import FOREIGN, FORGED, MALFORMED, REPLAYED
from hubbub_node.core.sealer_cpython import CPythonSealer as Sealer
from hubbub_node.maths.fixed import COUNTER_MASK
from interpreters import FIRMWARE, run_script
from running import plan_of

KEY = bytes.fromhex("2b7e151628aed2a6abf7158809cf4f3c")
MIXED = Layout("mixed", 9, "a:B b:H c:i", "d:i")


def tag(data):
    cmac = CMAC(AES(KEY))
    cmac.update(data)
    return cmac.finalize()


def test_a_frame_has_exactly_these_bytes():
    frame = Sealer(KEY, 0x1234, 7, []).seal(HELLO, EVERYONE, 2, 0x010203, (9, 1, 0, 5, -1, 3, 2), [0x8004, 6, 99], 2)
    expected = bytes.fromhex("b1 01 3412 0700 ffff 0200 03020100  09 01 00 05000000 ffffffff 0300 02 02 0480 0600")
    assert frame == expected + tag(expected)[:4]


@given(
    st.tuples(st.integers(0, 255), st.integers(0, 65535), st.integers(-(2**31), 2**31 - 1)),
    st.lists(st.integers(-(2**31), 2**31 - 1), max_size=20),
)
def test_a_layout_writes_what_struct_does_and_reads_only_the_exact_length(fields, vector):
    buffer, body = bytearray(120), words(30)
    end = MIXED.write(buffer, 3, fields, vector, len(vector))
    assert buffer[3:end] == struct.pack(f"<BHiB{len(vector)}i", *fields, len(vector), *vector)
    assert [size for size in range(3, 120) if unpack(buffer, 3, size, MIXED.shape, body, 30)] == [end]
    assert list(body[: 4 + len(vector)]) == [*fields, len(vector), *vector]


def test_cmac_on_micropython_gives_rfc_4493s_tags_and_the_librarys(micropythons):
    messages = [b"", bytes.fromhex("6bc1bee22e409f96e93d7e117393172a")]
    messages += [random.Random(size).randbytes(size) for size in (*range(1, 50), 246)]
    script = (
        f"import sys, binascii; sys.path.insert(0, {FIRMWARE!r}); from hubbub_node.core.cmac import Cmac\n"
        f"c = Cmac({KEY!r})\n"
        f"for m in {messages!r}: print(binascii.hexlify(c.of(bytearray(m + b'junk'), len(m))).decode())"
    )
    for interpreter in micropythons:
        tags = run_script(interpreter, "-c", script).split()
        assert tags[:2] == ["bb1d6929e95937287fa37d129b756746", "070a16b46b4d4144f79bdd9dd04a287c"]
        assert tags == [tag(message).hex() for message in messages]


@pytest.fixture
def node(tmp_path):
    plan = plan_of(tmp_path, network={"nodes": 3}, algorithm={"name": "rl-gossip"})
    return EmulatedFleet(plan).emulator.start(0)


def fate(node, boot=1, seq=1, sender=1, receiver=0, layout=PING, key=None, run=None):
    """The counter that a frame raised, or None if the node took it."""
    key = key or bytes.fromhex(node.config["key"])
    before = list(node.counts)
    sealer = Sealer(key, node.config["run"] if run is None else run, sender, [])
    node.receive(sealer.seal(layout, receiver, boot, seq, [0] * len(layout.names()), (), 0))
    return next((index for index, count in enumerate(node.counts) if count != before[index]), None)


def test_replays_are_dropped_but_a_rebooted_neighbour_is_heard(node):
    frames = [(1, 50), (1, 50), (1, 49), (2, 1), (1, 51), (2, 2)]
    assert [fate(node, *frame) for frame in frames] == [None, REPLAYED, REPLAYED, None, REPLAYED, None]


def test_the_boot_counter_may_wrap(node):
    assert [fate(node, boot) for boot in (0xFFFF, 0, 0xFFFF, 1)] == [None, None, REPLAYED, None]


def test_a_node_that_runs_out_of_sequence_numbers_takes_a_new_boot_number(node):
    node.seq = COUNTER_MASK - 1
    used = []
    for _ in range(3):
        node.send(PING, 1)
        used.append((node.boot, node.seq))
    assert used == [(1, COUNTER_MASK), (2, 1), (2, 2)]


def test_each_kind_of_wrong_frame_is_counted_under_its_name(node):
    assert fate(node, key=KEY) == FORGED
    assert fate(node, run=node.config["run"] ^ 1) == FOREIGN
    assert fate(node, receiver=2) == FOREIGN
    assert fate(node, sender=0) == REPLAYED
    assert fate(node, sender=3) == MALFORMED
    assert fate(node, seq=-1) == MALFORMED
    assert fate(node, layout=Layout("unknown", 200)) == MALFORMED
    assert fate(node, layout=Layout("long ping", PING.kind, "extra:B")) == MALFORMED
    assert fate(node) is None
