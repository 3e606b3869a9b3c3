"""What nodes say to each other, and whether those of a stored run said it as this hubbub's do."""

from collections.abc import Iterable
from importlib import import_module

from hubbub_host.runlog.meta import Meta
from hubbub_node.core.frames import HANDSHAKE, SERVICE_FRAMES
from hubbub_node.core.layout import Layout
from hubbub_node.core.port import Config
from hubbub_node.field.frames import FIELD_FRAMES
from hubbub_node.outputs.agreement import ANNOUNCEMENT

# Raise it once between two releases if a frame or a node's setting changes its meaning. A changed layout shows itself.
PROTOCOL = 2
_COMMITS = {"0.1.0": "bdbc189"}  # Of the releases.

StoredLayout = tuple[str, int, str, str]


def as_stored(layouts: Iterable[Layout]) -> list[StoredLayout]:
    return [(layout.name, layout.kind, layout.fields, layout.vector) for layout in layouts]


def frames_of(config: Config, is_on_boards: bool) -> list[StoredLayout]:
    """All that a node with this config may send."""
    field = FIELD_FRAMES if "field" in config else ()
    announcing = [ANNOUNCEMENT] * ("announce_ms" in config)
    return as_stored((*SERVICE_FRAMES, *_messages(config), *field, *announcing, *[HANDSHAKE] * is_on_boards))


def has_same_messages(meta: Meta) -> bool:
    """Whether the run's algorithm still has the frames that it had then."""
    return set(as_stored(_messages(meta.configs[0]))) <= set(meta.layouts)


def can_talk(meta: Meta, config: Config) -> bool:
    """Whether a board with this hubbub's firmware and this config understands the run's boards, and they it."""
    return meta.protocol == PROTOCOL and set(frames_of(config, is_on_boards=True)) <= set(meta.layouts)


def release_of(meta: Meta) -> str:
    version = meta.versions["hubbub"]
    return f"hubbub {version}" + (f", commit {_COMMITS[version]}" if version in _COMMITS else "")


def _messages(config: Config) -> tuple[Layout, ...]:
    if "vector_module" in config["settings"]:
        return tuple(Layout(*declared) for declared in config["settings"]["layouts"])
    algorithm = import_module(config["module"]).ALGORITHM
    return (*algorithm.messages, *getattr(algorithm, "service_messages", ()))
