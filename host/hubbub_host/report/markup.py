"""A page as one file of HTML that opens offline. It is built as a tree, so that all text is escaped."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from hubbub_host.base.files import write_text
from hubbub_host.report.page_chart import chart_json
from hubbub_host.report.parts import Article, Picture, TextSection, TextTable

_WEB = Path(__file__).with_name("web")
_UPLOT = Path(__file__).parents[1] / "vendor" / "uplot"
_SCRIPTS = ("unpack", "axes", "shapes", "maps", "layers", "gestures", "panel", "legend", "tables", "main")
_LONG_TEXT = 28  # A cell with more letters needs a wide column.
# uPlot reads this as it loads. At one dot to a pixel, the charts would be blurred on paper.
_SHARP = "window.devicePixelRatio = Math.max(2, devicePixelRatio);\n"


def write_page(path: Path, articles: Sequence[Article]) -> None:
    library = f"/* uPlot\n\n{_read(_UPLOT / 'LICENSE')}*/\n{_read(_UPLOT / 'uPlot.iife.min.js')}"
    script = "".join(['"use strict";\n', _SHARP, library, *(_read(_WEB / f"{name}.js") for name in _SCRIPTS)])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = _tag(
        "head",
        Element("meta", charset="utf-8"),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        Element("meta", {"http-equiv": "Content-Security-Policy", "content": policy}),
        _tag("title", " and ".join(article.title for article in articles) + " · hubbub"),
        _tag("style", _read(_UPLOT / "uPlot.min.css", _WEB / "style.css")),
    )
    body = _tag("body", _tag("noscript", "The charts need JavaScript. Open this file in a browser that allows it."))
    if len(articles) > 1:
        body.append(_tag("nav", *(_link(article, number) for number, article in enumerate(articles, 1))))
    body.extend(_tag("article", *_article(article), id=f"run-{number}") for number, article in enumerate(articles, 1))
    body.append(_tag("script", script))
    page = tostring(_tag("html", head, body, lang="en"), "unicode", "html")
    write_text(path, f"<!doctype html>\n{page}\n")


def _read(*paths: Path) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


def _tag(name: str, *contents: str | Element, css: str = "", **attributes: str) -> Element:
    element = Element(name, attributes | {"class": css} if css else attributes)
    for content in contents:
        if not isinstance(content, str):
            element.append(content)
        elif len(element):
            element[-1].tail = content
        else:
            element.text = content
    if name not in ("td", "th"):
        element.tail = "\n"
    return element


def _link(article: Article, number: int) -> Element:
    words = " ".join([*article.verdict[:1], article.notice]).strip()
    return _tag("p", _tag("a", article.title, href=f"#run-{number}"), f": {words}")


def _article(article: Article) -> Iterator[Element]:
    if article.notice:
        yield _tag("p", article.notice, css="notice")
    yield _tag("h1", article.title)
    yield _tag("p", article.subtitle, css="muted")
    if article.verdict:
        first, *rest = article.verdict
        yield _tag("p", _tag("strong", first), *(_tag("span", line) for line in rest), css=f"verdict {article.state}")
    if article.cautions:
        yield _tag("ul", *(_tag("li", caution) for caution in article.cautions))
    for part in article.parts:
        if isinstance(part, Picture):
            yield _tag("h2", part.title)
            yield _figure(part)
        elif part.folded:
            yield _tag("details", _tag("summary", part.title), *_section(part))
        else:
            yield _tag("h2", part.title)
            yield from _section(part)


def _figure(picture: Picture) -> Element:
    description = _tag("script", chart_json(picture.chart), type="application/json")
    figure = _tag("figure", _tag("figcaption", picture.chart.caption or picture.caption), description)
    figure.set("aria-label", picture.title)
    return figure


def _section(section: TextSection) -> Iterator[Element]:
    yield from (_tag("p", paragraph) for paragraph in section.paragraphs)
    for cause in section.causes:
        css = "cause serious" if cause.serious else "cause"
        yield _tag("p", _tag("strong", f"{cause.title}."), f" {cause.text}", css=css)
    if section.listing:
        yield _tag("pre", section.listing)
    if section.table:
        yield _tag("div", _table(section.table), css="table")


def _table(table: TextTable) -> Element:
    def row(name: str, cells: Sequence[str]) -> Element:
        return _tag(
            "tr", *(_tag(name, cell, css=_class_of(cell) * (at in table.text_columns)) for at, cell in enumerate(cells))
        )

    head = [_tag("thead", row("th", table.headings))] * bool(table.headings)  # Each printed page repeats it.
    return _tag("table", *head, _tag("tbody", *(row("td", cells) for cells in table.rows)))


def _class_of(text: str) -> str:
    return "words long" if len(text) > _LONG_TEXT else "words"
