"""Calling the `hubbub` command from tests."""

import sys

import pytest

from hubbub_host.cli.main import main


def hubbub(capsys, *arguments):
    """The exit status, the output and the error output."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(sys, "argv", ["hubbub", *map(str, arguments)])
        main()
    return stop.value.code or 0, *capsys.readouterr()
