"""Finding boards, telling who they are, and installing MicroPython and the firmware on them."""
