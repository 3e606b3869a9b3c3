"""Virtual boards: real MicroPython behind serial ports, with stand-ins for the ESP32's hardware."""
