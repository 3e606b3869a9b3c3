"""Long names and those in other scripts stay readable, and apart, in labels and in print."""

import io

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from hypothesis import given, settings
from hypothesis import strategies as st

from hubbub_host.base.names import short, short_names, width_of
from hubbub_host.report import print_fonts
from hubbub_host.report.chart import Axis, Chart, Dots, Panel, node_axis
from hubbub_host.report.print_chart import print_chart

BENCHES = [f"greenhouse-{side}-bench-{number}-sensor" for side in ("north", "south", "east") for number in range(4)]
FOREIGN = ["温室东", "温室冬", "ทิศใต้"]  # The first two sound alike.


def test_long_names_lose_what_they_share():
    assert short_names(BENCHES)[::5] == ["…north…0…", "…south…1…", "…east…2…"]
    assert short_names([*BENCHES, "gateway in the office", "7"])[-3:] == ["…east…3…", "gateway…office", "7"]
    assert short_names([f"เรือนกระจกทิศ{side}ของโรงเรียน" for side in ("เหนือ", "ใต้")]) == ["…เหนือ…", "…ใต้…"]
    assert short("น้ำ" * 20, 4) == "น้ำน้ำ…น้ำ" and width_of("温室 1") == 6


@settings(max_examples=60)
@given(st.lists(st.text("ab-1 温ั…", min_size=1, max_size=9), min_size=1, unique=True), st.integers(0, 20))
def test_different_names_get_different_labels(middles, shared):
    names = [f"{'x' * shared}{middle}{'y' * shared}" for middle in middles]
    labels = short_names(names)
    assert len(set(labels)) == len(names)
    assert all(label == name for label, name in zip(labels, names, strict=True) if width_of(name) <= 14)


def write_font(path, is_truetype):
    """Each of the foreign letters is a triangle."""
    font = FontBuilder(1000, isTTF=is_truetype)
    font.setupGlyphOrder([".notdef", "triangle"])
    font.setupCharacterMap(dict.fromkeys(map(ord, "".join(FOREIGN)), "triangle"))
    pen = TTGlyphPen() if is_truetype else T2CharStringPen(900, None)
    pen.moveTo((0, 0))
    pen.lineTo((400, 700))
    pen.lineTo((800, 0))
    pen.closePath()
    if is_truetype:
        font.setupGlyf(dict.fromkeys(font.font.glyphOrder, pen.glyph()))
    else:
        font.setupCFF(path.stem, {}, dict.fromkeys(font.font.glyphOrder, pen.getCharString()), {})
    font.setupHorizontalMetrics(dict.fromkeys(font.font.glyphOrder, (900, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": path.stem, "styleName": "Regular", "psName": path.stem})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return str(path)


@pytest.mark.filterwarnings("error::UserWarning")  # matplotlib warns of each letter that it draws as a box.
@pytest.mark.parametrize("file", ["Triangles.ttf", "Outlines.otf", None])
def test_print_takes_a_font_that_has_the_letters_or_spells_them(tmp_path, monkeypatch, caplog, file):
    fonts = [write_font(tmp_path / file, file.endswith(".ttf"))] if file else []
    monkeypatch.setattr(print_fonts, "_installed", lambda: fonts)
    for cached in ("_font_with", "_say_once"):
        monkeypatch.setattr(print_fonts, cached, getattr(print_fonts, cached).__wrapped__)
    dots = Dots(np.arange(3.0), np.arange(3.0), label=FOREIGN[0])
    figure, pdf = print_chart(Chart([Panel(node_axis(FOREIGN), Axis(FOREIGN[2]), [dots])], list), 3.5), io.BytesIO()
    figure.save(pdf, "pdf")
    labels = [label.get_text() for label in figure.axes[0].get_xticklabels()]
    assert labels == (FOREIGN if file else ["WenShiDong #1", "WenShiDong #2", "thisait"])
    assert ("Install a font" in caplog.text) == (file is None)
    assert (b"/Type3" in pdf.getvalue()) == (file == "Outlines.otf")  # As TrueType, these would come out blank.
    assert not file or file[:-4].encode() in pdf.getvalue()
