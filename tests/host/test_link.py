import re
import traceback

import pytest

from hubbub_host.boards.link import link
from hubbub_host.boards.prune import Exports
from hubbub_host.boards.shrink import shrunk
from hubbub_host.field.program import PROGRAM, in_source_terms

SOURCES = {
    "/kit/sums.py": b"def scale(x):\n    return 2 * x\ndef never():\n    return 'unused'\n",
    "/kit/shapes.py": b"""from kit.sums import scale as double
def scale(x):
    return 10 * x
class Shape:
    def __init__(self, side):
        self.side = self.checked(side)
        self.later = lambda: self.area()
    def checked(self, side):
        return abs(side)
    def area(self):
        low, high = double(self.side), scale(self.side)
        return low + high
    def fail(self):
        raise ValueError
SHAPE = Shape
""",
    "/kit/other.py": b"SHAPE = None\n",
    "/kit/main.py": b"""from kit import sums
class Note:
    def __init__(self, scale):
        self.text = sums.scale(scale)
class Driver:
    def begin(self):
        self.shape = load(self.chosen or "kit.other").SHAPE(-3)
    def step(self):
        self.chosen = "shapes"
        self.begin()
        return self.shape.later(), Note(4).text
    def crash(self):
        self.shape.fail()
""",
}


@pytest.fixture
def program():
    modules = link(SOURCES, ["kit.main", "kit.shapes"], ["kit.other"])
    return shrunk(
        modules, Exports({"kit.main:Driver"}, {"step", "crash"}), {"side": "_0", "area": "_1", "text": "_0"}, "begin"
    )


def loaded(program):
    module = {"__name__": "program"}
    exec(compile(program, PROGRAM[1:], "exec"), module)
    return module


def test_a_linked_program_computes_the_same_with_fewer_names(program):
    assert loaded(program)["Driver"]().step() == (2 * 3 + 10 * 3, 8)
    assert not [name for name in ("unused", "area", "double", "load") if name in re.sub("#.*", "", program)]
    assert re.search(r"low, high = [^(]", program)  # MicroPython would allocate a tuple in brackets.


def test_only_what_the_boot_alone_needs_is_forgotten(program):
    module = loaded(program)
    module["Driver"]().step()
    methods = {
        (kind, name): method for kind in ("Driver", "Shape", "Note") for name, method in vars(module[kind]).items()
    }
    forgotten = {key for key, method in methods.items() if method is None and key[1] != "__doc__"}
    assert forgotten == {("Driver", "begin"), ("Shape", "__init__"), ("Shape", "checked")}


def test_a_traceback_of_the_program_leads_to_the_source(program):
    driver = loaded(program)["Driver"]()
    driver.step()
    with pytest.raises(ValueError) as raised:
        driver.crash()
    text = in_source_terms("".join(traceback.format_exception(raised.value)), program)
    assert re.findall(r'File "kit/(.*)', text) == ['main.py", line 13, in crash', 'shapes.py", line 14, in fail']


BASES = b"""class Base:
    def __init__(self):
        self.seen = []
    def note(self, x):
        if x < 0:
            return
        self.seen.append(x)
    def name(self):
        return "overridden"
    def twice(self, x):
        x = 2 * x
        return x
class Top(Base):
    def __init__(self):
        super().__init__()
        self.seen.append("top")
    def name(self):
        return "top"
    def note(self, x):
        if x == 1:
            self.seen.append("one")
            return
        super().note(x)
    def run(self, x):
        self.note(x)
        y = self.twice(x)
        return self.last(y - 1), x, self.name(), self.seen
    def last(self, y):
        return 12 // (y - 5)
"""


@pytest.mark.parametrize("x", [-1, 0, 1, 2])
def test_merged_classes_and_inlined_methods_compute_what_python_makes_of_the_source(x):
    aliases = {name: f"_{at}" for at, name in enumerate(["note", "name", "twice", "last"])}
    program = shrunk(link({"/kit.py": BASES}, ["kit"], []), Exports({"kit:Top"}, {"run"}), aliases, None)
    assert loaded(program)["Top"]().run(x) == loaded(BASES)["Top"]().run(x)
    assert "overridden" not in program and program.count("class ") == 1 and program.count("def ") <= 4
