"""Virtual boards: real MicroPython behind serial ports, with stand-ins for the ESP32's hardware.

Start with `hubbub_host.virtual.boards.VirtualBoards`.
"""
