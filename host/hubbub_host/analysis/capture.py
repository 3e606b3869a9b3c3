"""A run's frames as a pcapng file of 802.11 ESP-NOW frames, and the Wireshark dissector that goes with it."""

import re
from collections import Counter
from pathlib import Path
from struct import Struct, calcsize, pack
from zlib import crc32

from hubbub_host.base.errors import InputError
from hubbub_host.base.files import render, whole, write_text
from hubbub_host.runlog.log import RunLog
from hubbub_node.core.frames import EVERYONE, FORMAT, HEADER, TAG_BYTES

ESPRESSIF = bytes.fromhex("18fe34")
_BROADCAST = b"\xff" * 6
_ADDRESS_PREFIX = b"\x02hub"  # Locally administered. The node's number follows.
_LINKTYPE_RADIOTAP = 127
_PACKET_HEAD = Struct("<7I")
_MAC_HEADER = Struct("<HH6s6s6sH")
_ACTION_FRAME = 0x00D0
_VENDOR_ACTION = b"\x7f" + ESPRESSIF + bytes(4)  # The four bytes that a radio draws at random are not logged.
_ESP_NOW_ELEMENT = ESPRESSIF + b"\x04\x01"  # Type and version.
_LUA_TYPES = {"B": "uint8", "b": "int8", "H": "uint16", "h": "int16", "i": "int32", "f": "float"}
_DISSECTOR_MARK = "-- Wireshark dissector written by hubbub"


def export_capture(log: RunLog, path: Path) -> None:
    """One packet for each frame handed to the radio, at the run time of its first attempt."""
    sequence: Counter[int] = Counter()
    with whole(path) as draft, draft.open("wb") as file:
        file.write(_block(0x0A0D0D0A, pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)))
        file.write(_block(1, pack("<HHI", _LINKTYPE_RADIOTAP, 0, 0)))
        for time_s, sender, receiver, attempts, _, payload in log.frames.by_time():
            sequence[sender] += 1
            to = _BROADCAST if receiver is None else _address(receiver)
            header = _MAC_HEADER.pack(_ACTION_FRAME, 0, to, _address(sender), _BROADCAST, sequence[sender] % 4096 << 4)
            element = bytes((221, len(_ESP_NOW_ELEMENT) + len(payload))) + _ESP_NOW_ELEMENT
            frame = header + _VENDOR_ACTION + element + payload
            packet = _radiotap(attempts) + frame + crc32(frame).to_bytes(4, "little")
            padding, time_us = -len(packet) % 4, max(0, round(time_s * 1e6))
            size = _PACKET_HEAD.size + len(packet) + padding + 4
            head = _PACKET_HEAD.pack(6, size, 0, time_us >> 32, time_us & 0xFFFFFFFF, len(packet), len(packet))
            file.write(head + packet + bytes(padding) + size.to_bytes(4, "little"))


def _block(kind: int, body: bytes) -> bytes:
    return pack("<II", kind, len(body) + 12) + body + pack("<I", len(body) + 12)


def _address(node: int) -> bytes:
    return _ADDRESS_PREFIX + node.to_bytes(2, "big")


def _radiotap(attempts: int | None) -> bytes:
    """Flags (long preamble, checksum at the end), the rate in units of 500 kbit/s, and the retries if known."""
    if attempts is None:
        return pack("<BBHIBB", 0, 0, 10, 0b110, 0x10, 2)
    return pack("<BBHIBBB", 0, 0, 11, 0b110 | 1 << 17, 0x10, 2, min(max(attempts - 1, 0), 255))


def dissector_path(capture: Path) -> Path:
    path = capture.parent / f"{capture.stem}.lua"
    if path.is_file() and not path.read_bytes().startswith(_DISSECTOR_MARK.encode()):
        cause = "the capture's dissector would go here, but hubbub did not write this file."
        raise InputError(path, cause, "Give the capture another name.")
    return path


def export_dissector(log: RunLog, path: Path) -> None:
    taken = {"message", "from", "to", "tag", "bad_length", *HEADER.names()}
    layouts = []
    for name, kind, fields, vector in log.meta.layouts:
        prefix = _filter_name(name, taken) + "."
        used: set[str] = set()
        parsed = _fields(f"{fields} {vector[:-2]}_count:B {vector}" if vector else fields, prefix, used)
        fixed, item = (parsed[:-1], parsed[-1]) if vector else (parsed, None)
        layouts.append({"name": name, "kind": kind, "fields": fixed, "item": item})
    script = render(
        "analysis",
        "dissector.lua.jinja",
        lua=_lua_string,
        mark=_DISSECTOR_MARK,
        names=log.names,
        header=_fields(HEADER.fields, "", set()),
        layouts=layouts,
        format=FORMAT,
        everyone=EVERYONE,
        tag_bytes=TAG_BYTES,
        oui=int.from_bytes(ESPRESSIF, "big"),
    )
    write_text(path, script + "\n")


def _fields(declared: str, prefix: str, taken: set[str]) -> list[dict[str, object]]:
    return [
        {
            "name": field[:-2],
            "filter": "hubbub." + prefix + _filter_name(field[:-2], taken),
            "type": _LUA_TYPES[field[-1]],
            "bytes": calcsize("<" + field[-1]),
        }
        for field in declared.split()
    ]


def _filter_name(name: str, taken: set[str]) -> str:
    """Wireshark's filter names are ASCII, and must differ."""
    name = re.sub(r"\W", "_", name, flags=re.ASCII) or "_"
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _lua_string(text: str) -> str:
    plain = re.compile(rb"[\w .-]")
    return '"' + "".join(chr(b) if plain.match(bytes([b])) else f"\\{b:03d}" for b in text.encode()) + '"'
