"""A plain description of a figure. `page_chart.py` hands it to the browser, and `print_chart.py` to matplotlib.

A chart has panels, and a panel has two axes and layers, the first of them lowest. NaN is a gap, times are seconds of
run time, widths are in points, and all text is plain. A layer with a label is in the legend.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple

from hubbub_host.analysis.clock import Clock
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.arrays import Floats
from hubbub_host.report.style import COLOURS

Columns = list[tuple[str, Any]]  # Headings, each with its cells.
Dash = Literal["-", "--", "-.", ":"]
Shape = Literal["circle", "square", "cross"]


@dataclass(frozen=True)
class View:
    """What a figure is asked to show."""

    nodes: Sequence[int] | None = None  # All, unless chosen.
    narrow: bool = False  # For one column of a paper.

    def chosen(self, outcome: Outcome) -> list[int]:
        return list(range(len(outcome.names)) if self.nodes is None else self.nodes)

    def names(self, outcome: Outcome) -> list[str]:
        return [outcome.names[node] for node in self.chosen(outcome)]


PAGE = View()


@dataclass
class Axis:
    label: str = ""
    limits: tuple[float | None, float | None] = (None, None)  # None fits the layers.
    log: bool = False  # It needs both limits. A line that falls below the lower one runs along it.
    names: Sequence[str] = ()  # Of the places 0, 1, 2 and so on, from the left or from the top.
    ticks: Sequence[float] = ()  # Along x, in place of round numbers.
    of_nodes: bool = False  # The names are nodes', and only as many as fit are shown.
    is_time: bool = False  # See time_axis.py.
    clock: Clock | None = None  # Its times label the axis, in place of run time.
    round_s: float | None = None  # Or else rounds of this length do.
    busy_until: float | None = None  # It ends here unless all is asked for, since nothing changes later.
    is_whole: bool = False  # Only whole numbers get ticks.


@dataclass(kw_only=True)
class Layer:
    colour: str = COLOURS[0]
    label: str = ""
    opacity: float = 1.0


@dataclass(kw_only=True)
class Stroke(Layer):
    width: float = 1.0
    dash: Dash = "-"


@dataclass
class Line(Stroke):
    x: Floats  # It never falls. For a path on a map, use Segments.
    y: Floats  # One line, or a column for each of several.
    _: KW_ONLY
    nodes: Sequence[str] = ()  # Whose each column is, so that the page can be narrowed to one.
    every: int = 1  # Only every so many columns are drawn.
    may_leave: bool = False  # The axis of y makes no room for it.


@dataclass
class Level(Stroke):
    """A line across the panel."""

    y: float


@dataclass
class Band(Layer):
    x: Floats
    low: Floats
    high: Floats


@dataclass
class Bars(Layer):
    left: Floats
    right: Floats
    bottom: Floats
    top: Floats
    is_range: bool = False  # Its two ends are what counts, and not its height.


@dataclass
class Dots(Layer):
    x: Floats
    y: Floats
    size: float = 3.0


@dataclass
class Intervals(Stroke):
    """Points with error bars, which run along y unless they are sideways. The axes make no room for them."""

    x: Floats
    y: Floats
    low: Floats
    high: Floats
    _: KW_ONLY
    notes: Sequence[str]  # What the page says of each point under the pointer.
    hollow: Sequence[bool]
    is_sideways: bool = False  # Otherwise a line joins the points.


@dataclass
class Marks(Stroke):
    """Upright lines: short ones in a row, or else as high as the panel, with texts above them where those fit."""

    x: Floats
    row: int | None = None
    texts: Sequence[str] = ()


@dataclass
class Spans(Layer):
    """Intervals of x: in a row, or else as high as the panel."""

    starts: Floats
    ends: Floats
    row: int | None = None


@dataclass
class Heat(Layer):
    """Coloured cells. With `limits`, the colours blend between those; without, a value is a place in `colours`."""

    x_edges: Floats
    y_edges: Floats  # Evenly spaced, though the last row may be lower.
    values: Floats  # By row and column.
    colours: Sequence[str]
    limits: tuple[float, float] | None = None
    meanings: Sequence[str] = ()  # Of each colour, where they do not blend.


@dataclass
class Segments(Stroke):
    """Straight lines on a map."""

    ends: Floats  # By segment, end and coordinate.
    strengths: Floats | None = None  # Each one's share of the opacity.


@dataclass
class Nodes(Layer):
    """The nodes on a map. The sequences have an entry for each."""

    places: Floats
    names: Sequence[str]
    colours: Sequence[str]
    shapes: Sequence[Shape]
    notes: Sequence[str]  # What the page says under the pointer.
    named: Sequence[int] = ()  # Those whose names are written, where there is room.
    insist: bool = False  # Write them even where there is none.


@dataclass
class Panel:
    x: Axis
    y: Axis
    layers: Sequence[Layer]
    title: str = ""
    is_map: bool = False  # It shows no axes, and both have one scale. Its height follows from its Nodes.


class Key(NamedTuple):
    """An entry of the legend that is no layer's."""

    label: str
    colour: str
    shape: Shape | None = None  # Without one, a patch of the colour.


@dataclass
class Chart:
    panels: Sequence[Panel]
    columns: Callable[[], Columns]  # The numbers that `hubbub figure` writes.
    height_in: float = 2.1  # Of each panel. A map or a matrix may take less.
    across: int = 1  # Panels to a row, where there is room.
    keys: Sequence[Key] = field(default_factory=list)
    note: str = ""  # Beneath the panels.
    caption: str = ""  # For the page, where the figure's usual one does not fit the run.


def node_axis(names: Sequence[str], label: str = "Node", margin: float = 0.5) -> Axis:
    return Axis(label, (-margin, len(names) - 1 + margin), names=names, of_nodes=True)
