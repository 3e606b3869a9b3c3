"""One look for all figures."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK = "#1c2430"
MUTED = "#6b7686"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999")
FAULT_COLOUR = "#d55e00"
WIDTH_IN = 9.0


def new_figure(height_in: float, rows: int = 1, columns: int = 1, share_x: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(WIDTH_IN, height_in), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, sharex=share_x).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e3e7ec", linewidth=0.6)
        axes.set_axisbelow(True)
        axes.tick_params(labelsize=9)
    return figure, panels


def plain(text: str) -> str:
    """A user's words, kept from being read as mathematics and short enough to fit."""
    return (text if len(text) <= 24 else text[:23] + "…").replace("$", r"\$")
