"""The look of matplotlib's figures: their panels, legends and text."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from hubbub_host.base.names import short_names, width_of
from hubbub_host.report.print_fonts import add_fonts, is_truetype, legible

PAGE_WIDTH_IN = 8.0
COLUMN_WIDTH_IN = 3.5
FONT_PT = 8


class Drawing(Figure):
    def save(self, target: Path | IO[bytes], form: str, dpi: int = 300) -> None:
        font_type = 42 if all(map(is_truetype, add_fonts(self))) else 3  # Some publishers refuse Type 3.
        with mpl.rc_context({"pdf.fonttype": font_type}):
            if engine := self.get_layout_engine():  # Left to savefig, laying out would draw everything twice.
                engine.execute(self)
                self.set_layout_engine(None)
            self.savefig(target, format=form, dpi=dpi)


def is_narrow(width_in: float) -> bool:
    return width_in < 5


def new_figure(width_in: float, height_in: float, count: int = 1, across: int = 1) -> tuple[Drawing, list[Axes]]:
    """`count` panels of this height, `across` to a row. A narrow figure stacks them."""
    across = 1 if is_narrow(width_in) else min(across, count)
    rows = -(-count // across)
    figure = Drawing(figsize=(width_in, 0.3 + rows * height_in), layout="constrained")
    panels = [figure.add_subplot(rows, across, index + 1) for index in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e3e7ec", linewidth=0.6)
        axes.set_axisbelow(True)
        axes.tick_params(labelsize=FONT_PT)
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set_fontsize(FONT_PT + 0.5)
            axis.get_offset_text().set_fontsize(FONT_PT)
    return figure, panels


def add_legend(figure: Figure, extra: Sequence[Artist] = ()) -> None:
    """Above the panels, with each label once, in as few rows as fit."""
    handles = [handle for axes in figure.axes for handle in axes.get_legend_handles_labels()[0]]
    entries: dict[str, Artist] = {}
    for handle in (*handles, *extra):
        entries.setdefault(str(handle.get_label()), handle)
    if not entries:
        return
    widths_in = np.array([0.37 + 0.06 * width_of(label) for label in entries])
    across, room_in = len(entries), figure.get_figwidth() + 0.1
    while across > 1 and sum(column.max() for column in np.array_split(widths_in, across)) > room_in:
        across -= 1
    rows = -(-len(entries) // across)
    figure.set_figheight(figure.get_figheight() + 0.16 * (rows - 1))
    spacing: dict[str, Any] = {"handlelength": 1.6, "columnspacing": 1.2, "handletextpad": 0.5, "borderaxespad": 0.1}
    figure.legend(
        entries.values(), entries, loc="outside upper center", ncols=across, frameon=False, fontsize=FONT_PT, **spacing
    )


def name_nodes(axis: Axis, names: Sequence[str], length_in: float, along: bool) -> None:
    """Label an axis of nodes with as many names as fit. `along` is whether the text runs along the axis."""
    names = node_labels(names)
    label_in = 0.1 + 0.07 * max(map(width_of, names))
    upright = along and label_in > 0.35 and label_in * len(names) > length_in
    most = max(2, min(int(length_in / (label_in if along and not upright else 0.14)), 20))
    ticks = range(0, len(names), -(-len(names) // most))
    axis.set_ticks(ticks, [names[tick] for tick in ticks], rotation=90 * upright)
    axis.grid(visible=False)


def node_labels(names: Sequence[str]) -> list[str]:
    """Names that sound alike are numbered where they must be spelt in Latin letters."""
    spelt = [legible(name) for name in names]
    counts = Counter(spelt)
    apart = [f"{name} #{number}" if counts[name] > 1 else name for number, name in enumerate(spelt, 1)]
    return [plain(label) for label in short_names(apart)]


def plain(text: str) -> str:
    """Kept from being read as mathematics, and from being skipped by a legend for a leading underscore."""
    text = legible(text)
    return " " * text.startswith("_") + text.replace("$", r"\$")
