"""Serial devices that are not MicroPython: any device at all, and a ROM loader that the real esptool accepts."""

import contextlib
import hashlib
import os
import random
import select
import struct
import threading
import tty
import zlib

SYNC, READ_REG, MEM_END, SECURITY_INFO = 0x08, 0x0A, 0x06, 0x14
DEFLATE_BEGIN, DEFLATE_DATA, MD5, ERASE_ALL = 0x10, 0x11, 0x13, 0xD0
IMAGE_IDS = {"esp32": 0, "esp32s2": 2, "esp32s3": 9, "esp32c2": 12, "esp32c3": 5, "esp32c5": 23, "esp32c6": 13}
OFFSETS = {
    "esp32": 0x1000,
    "esp32s2": 0x1000,
    "esp32s3": 0,
    "esp32c2": 0,
    "esp32c3": 0,
    "esp32c5": 0x2000,
    "esp32c6": 0,
}


def application(chip):
    header = bytes([0xE9, 1, 2, 0x20]) + bytes(8) + struct.pack("<H", IMAGE_IDS[chip]) + bytes(9) + b"\x01"
    segment = struct.pack("<I", 0xABCD5432) + random.Random(1).randbytes(4996)
    body = header + struct.pack("<II", 0x3F400020, len(segment)) + segment
    body += bytes(16 - len(body) % 16)
    return body + hashlib.sha256(body).digest()


def micropython_image(chip):
    """A boot loader's header, a partition table at 0x8000 and an application at 0x10000."""
    table = struct.pack("<2sBBII20x", b"\xaa\x50", 1, 2, 0x9000, 0x6000)
    table += struct.pack("<2sBBII20x", b"\xaa\x50", 0, 0, 0x10000, 0x1F0000)
    loader = application(chip)[:24].ljust(0x8000 - OFFSETS[chip], b"\xff")
    return loader + table.ljust(0x8000, b"\xff") + application(chip)


class Device:
    """Prints `chatter` again and again, and keeps what it is sent."""

    def __init__(self, port, chatter=b""):
        self.port, self.chatter, self.received = port, chatter, bytearray()

    def __enter__(self):
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.port.symlink_to(os.ttyname(self._slave))
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._stop.set()
        self._thread.join()
        os.close(self._master)
        os.close(self._slave)

    def send(self, data):
        with contextlib.suppress(BlockingIOError):
            os.write(self._master, data)

    def on_input(self):
        pass

    def _serve(self):
        while not self._stop.is_set():
            if select.select([self._master], [], [], 0.03)[0]:
                self.received += os.read(self._master, 65536)
                self.on_input()
            else:
                self.send(self.chatter)


class RomLoader(Device):
    """An empty chip. Once its flash holds an image at the right offset, its port leads to `becomes`."""

    def __init__(self, port, chip="esp32", becomes=None):
        super().__init__(port, b"invalid header: 0xffffffff\r\n")
        self.chip, self.becomes = chip, becomes
        self.erased, self.written = False, {}
        self._status_bytes = 4

    def on_input(self):
        while self.received.count(0xC0) >= 2:
            _, frame, self.received = self.received.split(b"\xc0", 2)
            packet = frame.replace(b"\xdb\xdc", b"\xc0").replace(b"\xdb\xdd", b"\xdb")
            self.chatter = b""
            self._obey(packet[1], bytes(packet[8:]))

    def _obey(self, command, data):
        if command == SYNC:
            self._status_bytes = 4
            for _ in range(8):
                self._reply(command, value=0x20120707)
        elif command == READ_REG:
            flash_id = 0x1640EF
            registers = {0x40001000: 0x00F01D83, 0x3FF42080: flash_id, 0x60002058: flash_id}
            self._reply(command, value=registers.get(int.from_bytes(data, "little"), 0))
        elif command == SECURITY_INFO and self.chip == "esp32":
            self._reply(command, status=b"\x01\x05")
        elif command == SECURITY_INFO:
            self._reply(command, bytes(12) + struct.pack("<II", IMAGE_IDS[self.chip], 0))
        elif command == MEM_END:
            self._reply(command)
            self._status_bytes = 2
            self.send(b"\xc0OHAI\xc0")
        elif command == MD5:
            content = self.written[struct.unpack_from("<I", data)[0]]
            if self.becomes and OFFSETS[self.chip] in self.written:
                self.port.unlink()
                self.port.symlink_to(self.becomes)
            self._reply(command, hashlib.md5(content).digest())
        else:
            self._write(command, data)
            self._reply(command)

    def _write(self, command, data):
        if command == ERASE_ALL:
            self.erased = True
        elif command == DEFLATE_BEGIN:
            self._offset, self._inflater = struct.unpack_from("<I", data, 12)[0], zlib.decompressobj()
            self.written[self._offset] = b""
        elif command == DEFLATE_DATA:
            self.written[self._offset] += self._inflater.decompress(data[16:])

    def _reply(self, command, data=b"", value=0, status=b""):
        data += status.ljust(self._status_bytes, b"\0")
        packet = struct.pack("<BBHI", 1, command, len(data), value) + data
        self.send(b"\xc0" + packet.replace(b"\xdb", b"\xdb\xdd").replace(b"\xc0", b"\xdb\xdc") + b"\xc0")
