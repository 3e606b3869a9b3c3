"""The node: runs unchanged on MicroPython and CPython, and does no I/O."""
