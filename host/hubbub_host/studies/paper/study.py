"""What the reproduction of a paper shows: its claims with our verdicts, and figures at a journal's size."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hubbub_host.base.files import whole

COLUMN_IN = 3.5
PAGE_IN = 7.16

Verdict = Literal["holds", "holds in part", "does not hold", "erratum", "left open", "not judged"]


@dataclass(frozen=True)
class PaperFigure:
    name: str  # Of its files, after the paper's: "fig1".
    caption: str
    figure: Figure
    numbers: pd.DataFrame  # All that the figure draws.

    def save(self, stem: Path) -> bytes:
        """Return the PNG, for the page."""
        with whole(Path(f"{stem}.png")) as png, whole(Path(f"{stem}.pdf")) as pdf, whole(Path(f"{stem}.csv")) as table:
            self.figure.savefig(png, dpi=300)
            self.figure.savefig(pdf, metadata={"CreationDate": None})
            self.numbers.to_csv(table, index=False, float_format="%.6g", lineterminator="\n")
            return png.read_bytes()


@dataclass(frozen=True)
class Claim:
    place: str  # In the paper: "Fig. 1", "Eq. (8)".
    claim: str
    measured: str
    verdict: Verdict


@dataclass
class Reproduction:
    title: str
    authors: str
    method: list[str]  # Paragraphs.
    claims: list[Claim]
    figures: list[PaperFigure]


def judge(holds: Any, holds_in_part: Any = False) -> Verdict:
    return "holds" if holds else "holds in part" if holds_in_part else "does not hold"


@contextmanager
def print_style() -> Iterator[None]:
    """Figures are drawn and saved within this."""
    with mpl.rc_context():
        mpl.rcdefaults()
        mpl.rc("font", family="STIXGeneral", size=9)
        mpl.rc("mathtext", fontset="stix")
        mpl.rc("axes", titlesize=9, linewidth=0.6, grid=True, axisbelow=True)
        mpl.rc("axes.spines", top=False, right=False)
        mpl.rc("grid", color="#e3e7ec", linewidth=0.5)
        mpl.rc("xtick", labelsize=8)
        mpl.rc("ytick", labelsize=8)
        mpl.rc("legend", fontsize=8, frameon=False)
        mpl.rc("lines", linewidth=1.1, markersize=3.5)
        mpl.rc("pdf", fonttype=42)  # Publishers refuse the default, Type 3.
        yield


def print_figure(columns: int = 1, rows: int = 1, height_in: float = 2.7) -> tuple[Figure, list[Axes]]:
    """One panel across is a column wide, and more are a page wide."""
    figure = Figure(figsize=(COLUMN_IN if columns == 1 else PAGE_IN, height_in), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)
