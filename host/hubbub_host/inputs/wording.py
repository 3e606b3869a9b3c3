"""Phrases that the readers' notes and messages share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hubbub_host.errors import InputError


@dataclass(frozen=True)
class KeyPlace:
    """The table of the scenario file whose keys a message speaks of."""

    scenario: Path
    section: str

    def key(self, name: str) -> str:
        return f"{self.scenario}: {self.section}.{name}"

    def setting(self, line: str) -> str:
        return f"{line} under [{self.section}] in {self.scenario.name}"

    def error(self, key: str, cause: str, mend: str) -> InputError:
        return InputError(self.key(key), cause, mend)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(text: object) -> str:
    """A user's text, short and with nothing that a terminal would act on."""
    shown = "".join(character if character.isprintable() else " " for character in str(text).strip()[:61])
    return f'"{shown[:57]}..."' if len(shown) > 60 else f'"{shown}"'


def listed(texts: Sequence[object], most: int = 30) -> str:
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quoted, texts[:most])) + more


def duration(seconds: float) -> str:
    for unit_s, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.4g} {unit}"
    return f"{seconds:.4g} s"
