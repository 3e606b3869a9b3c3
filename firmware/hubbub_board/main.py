"""Installed as /main.py. Hubbub owns this file: `hubbub flash` replaces it."""

import os

from hubbub_board.driver import Driver, serve

try:
    os.stat("/hubbub_field/config.json")
except OSError:
    pass
else:
    from hubbub_board.deployed import DeployedDriver as Driver

serve(Driver())
