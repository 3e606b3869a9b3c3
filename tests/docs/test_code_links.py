"""The way from the manual to the code: a link such as [`Class.method`](file.py) must lead to that definition."""

import ast
import re

import pytest

from docs.pages import PAGES, ROOT, prose_of, rows_of
from hubbub_node.algorithms.averaging.average import Average
from hubbub_node.algorithms.averaging.spreading import DIRECT, NEWS
from hubbub_node.algorithms.averaging.summing import Summing

LINKS = {page: re.findall(r"\[`([\w.]+)`\]\(([\w./-]+\.py)\)", prose_of(page)) for page in PAGES}


def definition(path, name):
    found = ast.parse(path.read_text(encoding="utf-8"))
    for part in name.split("."):
        found = next((node for node in found.body if getattr(node, "name", None) == part), None)
        assert found, f"{path.name} does not define {name}"
    return found


@pytest.mark.parametrize(
    ("path", "name"),
    [pytest.param(page.parent / path, name, id=name) for page, links in LINKS.items() for name, path in links],
)
def test_a_linked_function_is_in_its_file(path, name):
    definition(path, name)


@pytest.mark.parametrize("name", ["gossip.md", "regression.md"])
def test_the_names_beside_a_papers_symbols_are_in_the_linked_code(name):
    page = ROOT / "docs" / name
    code = "".join((page.parent / path).read_text(encoding="utf-8") for _, path in LINKS[page])
    ours = [span for _, row in rows_of(page) for span in re.findall("`(.*?)`", row.get("in the code", ""))]
    assert len(ours) >= 5
    assert [span for span in ours if not re.search(rf"\b{re.escape(span)}\b", code)] == []


def test_the_protocols_frames_and_fields_are_the_declared_ones():
    rows = [row for _, row in rows_of(ROOT / "docs" / "average-protocol.md") if "fields" in row]
    named = [span for row in rows for span in re.findall("`(.*?)`", row["frame"] + row["fields"])]
    layouts = [layout for layout in (*Average.messages, *Summing.messages) if layout is not DIRECT]
    assert (DIRECT.fields, DIRECT.vector) == (NEWS.fields, NEWS.vector)
    declared = [[layout.name, *layout.names(), layout.vector[:-2]] for layout in layouts]
    assert named == [name for names in declared for name in names if name]
