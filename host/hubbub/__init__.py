"""Hubbub from Python: build or load a scenario, run it, and get arrays and figures. See docs/studies.md."""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hubbub.result import Event, Frames, Result, open_run
    from hubbub.scenario import Scenario, load
    from hubbub.sweep import Sweep, open_sweep
    from hubbub.tables import links, positions, readings
    from hubbub_host.base.errors import HubbubError, InputError

__all__ = [
    "Event",
    "Frames",
    "HubbubError",
    "InputError",
    "Result",
    "Scenario",
    "Sweep",
    "links",
    "load",
    "open_run",
    "open_sweep",
    "positions",
    "readings",
]

# pytest imports this package in every project that has it installed, so nothing is loaded until it is asked for.
_HOMES = {
    "hubbub.result": ("Event", "Frames", "Result", "open_run"),
    "hubbub.scenario": ("Scenario", "load"),
    "hubbub.sweep": ("Sweep", "open_sweep"),
    "hubbub.tables": ("links", "positions", "readings"),
    "hubbub_host.base.errors": ("HubbubError", "InputError"),
}

if not TYPE_CHECKING:  # Type checkers then still notice a name that is not here.

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(home), name)
        raise AttributeError(f"module 'hubbub' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
