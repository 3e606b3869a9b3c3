"""A run's report: its verdict, its figures, and the sections between them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.verdict import cautions, standing, verdict
from hubbub_host.base.wording import counted
from hubbub_host.report.figures import FIGURES
from hubbub_host.report.markup import write_page
from hubbub_host.report.parts import REHEARSAL, Article, Picture, TextSection, where
from hubbub_host.report.sections import SECTIONS

_OF_SINGLE_FRAMES = ("Error against airtime", "Channel load", "Traffic", "Token visits")


def write_report(path: Path, outcomes: Sequence[Outcome]) -> None:
    write_page(path, [_article(outcome) for outcome in outcomes])


def _article(outcome: Outcome) -> Article:
    meta, summary = outcome.meta, outcome.summary()
    subtitle = (
        f"{meta.algorithm_text} on {counted(summary['nodes'], 'node')}, {where(meta)} · "
        f"period {meta.algorithm['period_ms']} ms · seed {meta.seed}"
    )
    parts, notice = list(_parts(outcome)), REHEARSAL * meta.is_rehearsal
    return Article(meta.name, subtitle, parts, verdict(outcome), standing(outcome), cautions(outcome), notice)


def _parts(outcome: Outcome) -> Iterator[Picture | TextSection]:
    for place in ("verdict", *FIGURES, "end"):
        is_known = outcome.has_all_frames or place not in _OF_SINGLE_FRAMES
        if place in FIGURES and is_known and (chart := FIGURES[place].describe(outcome)) is not None:
            yield Picture(place, FIGURES[place].caption, chart)
        yield from filter(None, (make(outcome) for after, make in SECTIONS if after == place))
