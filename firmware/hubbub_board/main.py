"""Installed as /main.py. Hubbub owns this file: `hubbub flash` replaces it."""

from hubbub_board.driver import serve

serve()
