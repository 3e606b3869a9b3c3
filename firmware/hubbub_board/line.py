"""The serial line: commands in, and the log out no faster than the UART takes it without blocking."""

import select
import sys
from struct import pack_into
from time import ticks_diff, ticks_ms

from hubbub_board.kernels import CRC_STEPS, append_crc, encode_line
from hubbub_board.protocol import ABOUT_MARK, BODY_MAX, COMMAND_MARK, LOG_MARK, PIECE_BYTES_MAX
from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.core.layout import copy

if TYPE_CHECKING:
    from typing import Any

    from hubbub_board.log import SerialLog

_COMMAND_BYTES = const(183)  # Session, number, piece and CRC.
_LINE_BYTES = const(368)  # The longest record, encoded.
_READS_AT_ONCE = const(32)
_QUEUE_BYTES = const(120)  # The UART's queue holds 128.
_BYTES_PER_MS = const(11)
_HOST_GONE_MS = const(4000)  # Native USB stalls each write that nobody reads.
_GOOD_CRC = b"\x1c\xdf\x44\x21"  # Of any bytes that end in their own CRC.


class Line:
    """Calls `driver.on_session()` and `driver.on_message(kind, buffer, end)`, whose body starts at index 2."""

    def __init__(self, driver: "Any", log: "SerialLog") -> None:
        self._driver = driver
        self._log = log
        self._poller = select.poll()
        self._poller.register(sys.stdin, select.POLLIN)
        self._stdin: Any = sys.stdin.buffer
        self._stdout: Any = sys.stdout.buffer
        self._byte = bytearray(1)
        self._command = bytearray(_COMMAND_BYTES + 4)
        self._bit_count = -1  # Of the command so far, or -1 outside one.
        self._bits = 0
        self._stream = bytearray(2 + BODY_MAX + PIECE_BYTES_MAX)
        self._stream_end = 0
        self._done = 0
        self._out = bytearray(_LINE_BYTES)
        self._out_left = self._out_end = self._credit = 0
        self._credited_at = self.host_at = ticks_ms()
        self._has_host = self._owes_receipt = False
        self._owes_about = True
        self.is_busy = True  # If neither this nor the log's `is_due` is set, `write` has nothing to do.
        self.session = 0

    def read(self) -> bool:
        """Take some input, and return whether there was any."""
        for _ in self._poller.ipoll(0):
            return self._read_some()
        return False

    def _read_some(self) -> bool:
        for _ in range(_READS_AT_ONCE):
            self._stdin.readinto(self._byte)
            self._take(self._byte[0])
            for _ in self._poller.ipoll(0):
                break
            else:
                break
        return True

    def write(self) -> bool:
        """Put out what the UART has room for, and return whether more is waiting."""
        if not (self._out_left or self._log.is_due or self._owes_receipt or self._owes_about):
            self.is_busy = False
            return False
        self.is_busy = True
        now = ticks_ms()
        passed_ms = ticks_diff(now, self._credited_at)
        credit = self._credit + passed_ms * _BYTES_PER_MS if 0 <= passed_ms < _QUEUE_BYTES else _QUEUE_BYTES
        self._credit, self._credited_at = credit if credit < _QUEUE_BYTES else _QUEUE_BYTES, now
        if not (self._out_left or self._make_line(now)):
            return self._owes_receipt
        count = self._out_left if self._out_left < self._credit else self._credit
        if count == self._out_left or count > _QUEUE_BYTES // 2:
            self._stdout.write(self._out, self._out_end - self._out_left, count)
            self._out_left -= count
            self._credit -= count
        return True

    def _make_line(self, now: "Any") -> bool:
        """Encode the next line, and return whether there is one."""
        out = self._out
        if self._owes_about:
            self._owes_about = False
            about = self._driver.about()
            end, mark = copy(out, 0, about, 0, len(about)), ABOUT_MARK
        elif self._owes_receipt:
            if self._credit < _QUEUE_BYTES:
                return False  # The host sets its clock by receipts, so none may wait in the UART's queue.
            self._owes_receipt, self._log.is_due = False, self._log.end > 0
            pack_into("<HBiiB", out, 0, self.session, self._done, self._log.taken, now, self._log.is_due)
            end, mark = 12, LOG_MARK
        elif self._has_host and 0 <= ticks_diff(now, self.host_at) <= _HOST_GONE_MS:
            pack_into("<HBi", out, 0, self.session, self._done, self._log.taken)
            end, mark = self._log.take(out, 7), LOG_MARK
        else:
            self._has_host = self._log.is_due = False
            return False
        end = encode_line(out, append_crc(out, end, CRC_STEPS))
        out[0], out[end] = mark, 10
        self._out_left = self._out_end = end + 1
        return True

    def _take(self, byte: int) -> None:
        count = self._bit_count
        self._bit_count = -1
        if byte == COMMAND_MARK:
            self._bit_count = 0
        elif byte == 10 and count >= 56:
            self._on_command(count >> 3)
        elif 48 <= byte < 112 and 0 <= count < _COMMAND_BYTES * 8:
            self._bits = (self._bits << 6 | byte - 48) & 0xFFFF
            self._bit_count = count = count + 6
            if count & 7 < 6:
                self._command[(count >> 3) - 1] = self._bits >> (count & 7) & 255

    def _on_command(self, size: int) -> None:
        command, stream = self._command, self._stream
        append_crc(command, size, CRC_STEPS)
        for index in range(4):
            if command[size + index] != _GOOD_CRC[index]:
                return
        self.is_busy = True
        session, number = command[0] | command[1] << 8, command[2]
        if session and session != self.session and not number:
            self._driver.on_session()
            self.session, self._done, self._stream_end = session, 0, 0
        if not session or session != self.session:
            self._owes_about = True
            return
        if number == self._done % 255 + 1:
            self._done = number
            end = copy(stream, self._stream_end, command, 3, size - 4)
            while end > 1 and end >= 2 + stream[0]:
                self._driver.on_message(stream[1], stream, 2 + stream[0])
                end = copy(stream, 0, stream, 2 + stream[0], end)
            self._stream_end = end
        self._log.log_dropped(False)
        self._has_host = self._owes_receipt = True
        self.host_at = ticks_ms()
