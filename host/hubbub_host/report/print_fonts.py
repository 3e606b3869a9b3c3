"""Fonts for the letters that matplotlib's own lacks, such as Chinese or Thai ones."""

import logging
from contextlib import suppress
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def legible(text: str) -> str:
    """Letters that no font on this computer has are spelt in Latin ones, and not drawn as boxes."""
    if not (lacking := {letter for letter in _foreign(text) if _font_with(letter) is None}):
        return text
    from anyascii import anyascii

    _say_once()
    return "".join(anyascii(letter) if letter in lacking else letter for letter in text)


def add_fonts(figure: Figure) -> set[str]:
    """Each text falls back on the fonts that it needs. It gives their files."""
    used: set[str] = set()
    for text in figure.findobj(Text):
        if paths := [*dict.fromkeys(filter(None, map(_font_with, _foreign(text.get_text()))))]:
            text.set_fontfamily([*dict.fromkeys([*text.get_fontfamily(), *map(_registered, paths)])])
            used.update(paths)
    return used


def is_truetype(path: str) -> bool:
    """Otherwise it has PostScript outlines, which come out blank if a PDF embeds them as TrueType."""
    profile = font_manager.get_font(path).get_sfnt_table("maxp")
    return profile is not None and profile["version"][0] == 1


@cache
def _say_once() -> None:
    logging.getLogger("hubbub").warning(
        "No font on this computer has all the letters of your names, so figures spell some in Latin ones.\n"
        "Install a font that has them, such as Noto Sans (on Debian: fonts-noto-core and fonts-noto-cjk)."
    )


def _foreign(text: str) -> list[str]:
    usual = font_manager.findfont(font_manager.FontProperties())
    return [] if text.isascii() else [letter for letter in text if ord(letter) not in _letters_of(usual)]


@cache
def _font_with(letter: str) -> str | None:
    return next((path for path in _installed() if ord(letter) in _letters_of(path)), None)


@cache
def _installed() -> list[str]:
    """Plain ones first. matplotlib's own list would lack a font that was installed after its first run."""

    def rank(path: str) -> tuple[bool, bool, bool, str]:
        name = Path(path).stem.lower()
        is_styled = any(style in name for style in ("bold", "italic", "oblique", "light", "thin", "black", "serif"))
        return is_styled, not path.lower().endswith(".ttf"), "sans" not in name, name

    paths = (path for path in font_manager.findSystemFonts() if "lastresort" not in path.lower())  # It has boxes.
    return sorted(paths, key=rank)


@cache
def _letters_of(path: str) -> frozenset[int]:
    with suppress(OSError, RuntimeError):  # FreeType cannot read every font.
        if (font := font_manager.get_font(path)).scalable:
            return frozenset(font.get_charmap())
    return frozenset()


@cache
def _registered(path: str) -> str:
    font_manager.fontManager.addfont(path)
    return font_manager.get_font(path).family_name
