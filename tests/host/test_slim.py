from hubbub_host.boards.slim import slim

SOURCES = {
    "/kit/sizes.py": b"SMALL = const(2)\nLARGE = const(SMALL << 3)\n",
    "/kit/boxes.py": b"""from kit.sizes import (
    LARGE,
)
class Box:
    def __init__(self, width):
        self._width = width * LARGE
class Crate(Box):
    def __init__(self, width, depth):
        super().__init__(width)
        self._depth = depth
    def area(self, scale=1):
        return [self._width * self._depth * scale for _ in "a"][0]
    def fail(self):
        raise ValueError
AREA = Crate(3, 5).area(scale=7)
""",
}


def test_slimmed_code_computes_the_same_on_the_same_lines_with_fewer_names():
    slimmed = slim(SOURCES)["/kit/boxes.py"]
    module = {}
    exec(slimmed, module)
    assert module["AREA"] == 3 * 16 * 5 * 7
    assert module["Crate"].fail.__code__.co_firstlineno == 13
    assert not [name for name in (b"LARGE", b"kit.sizes", b"width", b"depth") if name in slimmed]
