"""What a virtual board's MicroPython runs first: stand-ins for an ESP32's modules, and its REPL.

Only `messages` and `signals` are also imported by CPython. Polling, sending and receiving allocate nothing, as on a
chip, so that a program's own use of the heap can be measured.
"""
