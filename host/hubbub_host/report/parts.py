"""What a page is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hubbub_host.analysis.causes.cause import Cause
from hubbub_host.report.chart import Chart
from hubbub_host.runlog.meta import Meta

UNKNOWN = "–"
REHEARSAL = "This is a rehearsal in the emulator. No board took part, and nothing was measured."
WHERE = {"sim": "in the emulator", "virtual": "on virtual boards", "boards": "on boards", "field": "in the field"}


@dataclass
class TextTable:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)  # Those that hold text, and are set to the left.


@dataclass
class TextSection:
    """All of it is plain text."""

    title: str
    paragraphs: list[str] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    table: TextTable | None = None
    listing: str = ""
    folded: bool = False


@dataclass
class Picture:
    title: str
    caption: str
    chart: Chart


@dataclass
class Article:
    title: str
    subtitle: str
    parts: list[Picture | TextSection]
    verdict: Sequence[str] = ()
    state: str = ""  # "good", "open", "bad", or none for a filter that never rests.
    cautions: Sequence[str] = ()
    notice: str = ""  # Above the title.


def where(meta: Meta) -> str:
    if meta.is_in_rounds:
        return "in synchronous rounds"
    if meta.is_rehearsal:
        return "in a rehearsal"
    return WHERE.get(meta.on) or f"on {meta.on}"
