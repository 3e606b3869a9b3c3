"""Feeds recorded inputs to a field layer and prints all that comes out. Runs on any of the interpreters.

With a third argument it prints only the bytes that it allocated after so many inputs.
"""

import gc
import json
import sys
from binascii import hexlify, unhexlify

sys.path.insert(0, sys.argv[1])
from hubbub_node.field.layer import FieldNode

ON_MICROPYTHON = sys.implementation.name == "micropython"
QUIET = len(sys.argv) > 3


class Port:
    def __init__(self):
        self.buffer = bytearray(512)
        self.ticks = self.boot = self.order = 0

    def send(self, receiver, frame):
        QUIET or print("send", receiver, hexlify(frame).decode())

    def set_timer(self, timer, delay_ms):
        QUIET or print("timer", timer, delay_ms)

    def log(self, record, fields, vector=()):
        end = record.write(self.buffer, 0, fields, vector, len(vector))
        QUIET or print("log", record.kind, hexlify(self.buffer[:end]).decode())

    def set_radio(self, on):
        QUIET or print("radio", on)

    def now_ms(self):
        return self.ticks

    def rssi(self):
        return -60

    def keep_highest(self, name, order):
        self.order = max(self.order, order)
        return self.order

    def next_boot(self):
        return self.boot

    def want_rows(self, total):
        pass


port, allocated, inputs = Port(), 0, 0
with open(sys.argv[2]) as lines:
    for line in lines:
        call, port.ticks, argument = json.loads(line)
        if call == "receive":
            argument = bytearray(unhexlify(argument)) if ON_MICROPYTHON else unhexlify(argument)
        if QUIET:
            inputs += 1
            gc.collect() if inputs % 200 == 0 else None
            gc.disable()
            before = gc.mem_alloc()
        if call == "boot":
            port.boot, port.order = argument[1], argument[2]
            layer = FieldNode(argument[0], port)
            layer.start()
        elif call == "receive":
            layer.receive(argument)
        elif call == "timer":
            layer.timers[argument]()
        else:
            layer.on_sample(argument)
        if QUIET:
            allocated += (gc.mem_alloc() - before) * (inputs > int(sys.argv[3]))
            gc.enable()
if QUIET:
    print(allocated)
