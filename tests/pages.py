"""Reading a report's text, tables and figures without a browser."""

import html
import re

from hubbub_host.report.page import write_report


def page_of(outcome):
    write_report(outcome.folder / "report.html", [outcome])
    return (outcome.folder / "report.html").read_text(encoding="utf-8")


def words_of(page):
    return html.unescape(re.sub(r"<(style|script|noscript|title)\b.*?</\1>|<[^>]*>", " ", page, flags=re.S))


def figures_of(page):
    return set(re.findall('<figure aria-label="(.*?)"', page))


def table_of(page, title):
    """The rows of the first table after this heading, each by its columns' headings."""
    table = re.search(f">{title}</(?:h2|summary)>.*?<table>(.*?)</table>", page, re.S)[1]
    headings, *rows = (re.findall("<t[hd](?: [^>]*)?>(.*?)</t[hd]>", row) for row in re.findall("<tr>.*?</tr>", table))
    return [dict(zip(headings, map(html.unescape, row), strict=True)) for row in rows]


def number_in(cell):
    return float(cell.split()[0].replace(",", ""))
