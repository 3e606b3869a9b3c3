"""A sweep's figures: each measure against the swept keys, the paired differences, and the mean curves."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hubbub_host.base.names import short
from hubbub_host.base.wording import counted
from hubbub_host.report.chart import Axis, Band, Chart, Columns, Dash, Intervals, Layer, Level, Line, Marks, Panel
from hubbub_host.report.style import COLOURS, MUTED
from hubbub_host.studies.sweep.curves import AXES, decibels
from hubbub_host.studies.sweep.intervals import Interval
from hubbub_host.studies.sweep.labels import brief_labels, label_of, short_key, value_text
from hubbub_host.studies.sweep.measures import Measure
from hubbub_host.studies.sweep.ranking import Answer, Ranking
from hubbub_host.studies.sweep.released import NUMBERED
from hubbub_host.studies.sweep.results import Setting, SweepResults
from hubbub_host.studies.sweep.scales import Scale, key_axis
from hubbub_host.studies.sweep.words import difference_text, mean_text, why_lacking

DIFFERENCES = "Differences"
CURVES_MAX = 24
_LINES_MAX = 8  # Of the lines against a key, and of the curves that get a band.
_ROWS_MAX = 30
_ROW_WIDTH, _LEGEND_WIDTH = 26, 40  # In letters, so that a phone and a paper's column have room.
_DASHES: tuple[Dash, ...] = ("-", "--", "-.", ":")
_ZERO: dict[str, Any] = {"colour": MUTED, "dash": ":", "label": "exactly 0"}


class SweepFigure(NamedTuple):
    title: str
    caption: str
    describe: Callable[[], Chart | None]
    names: Sequence[str] = ()  # Besides its title, for `hubbub figure`.


def figures_of(answer: Answer, measures: Sequence[Measure]) -> Iterator[SweepFigure]:
    """In the order of the page."""
    results = answer.results
    numeric = [key for key in results.keys if key != NUMBERED and _is_numeric(results, key)]
    means = "Means with their 95% intervals. A hollow point is of only some of the setting's runs."
    means = means if len(results.seeds) > 1 else "Of one seed, so there are no intervals."
    for measure in measures:
        ranking, names = answer.rankings[measure.key], (measure.title, measure.key)
        for key in numeric:
            title = f"{measure.title} against {short_key(key, results.keys)}"
            yield SweepFigure(title, means, partial(_against_key, answer, ranking, key), names)
        if not numeric:
            yield SweepFigure(f"{measure.title} by setting", means, partial(_by_setting, answer, ranking), names)
        if measure == answer.shown[0]:
            caption = f"In {measure.name}: each setting minus the first, seed by seed."
            caption += " An interval that crosses 0 may be chance." * (len(results.seeds) > 1)
            yield SweepFigure(DIFFERENCES, caption, partial(_differences, answer))
    caption = "From the true weights where those are known, and else from each node's target."
    for axis in ("time_s", "airtime_s", "updates"):
        word = axis.removesuffix("_s")
        yield SweepFigure(f"Deviation against {word}", caption, partial(curves_chart, answer, axis), [f"curves-{word}"])


def curves_chart(answer: Answer, axis: str) -> Chart | None:
    """Of the best settings. A deviation of exactly 0 has no decibels, so it is drawn on a line below all others."""
    having = [setting for setting in answer.order if axis in setting.curves]
    if not having:
        return None
    shown = set(having[:CURVES_MAX])
    curves = {setting: setting.curves[axis] for setting in answer.results.settings if setting in shown}
    means_db = decibels(np.concatenate([curve.mean for curve in curves.values()]))
    has_bands = len(curves) <= _LINES_MAX and any(curve.runs > 1 for curve in curves.values())
    ends_db = np.concatenate([means_db, *(decibels(curve.high) for curve in curves.values() if has_bands)])
    finite = ends_db[np.isfinite(ends_db)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    margin, has_zero = max(high - low, 10) / 12, bool(np.isneginf(means_db).any())
    zero_db = low - max(margin, 3 * has_bands)
    bottom = zero_db - margin / 2 * has_zero
    layers: list[Layer] = [Level(zero_db, **_ZERO)] * has_zero
    names, about_names = brief_labels([setting.columns for setting in curves], answer.results.keys, _LEGEND_WIDTH)
    for index, (setting, curve) in enumerate(curves.items()):
        look = _look(index)
        if has_bands and curve.runs > 1:
            ends = np.maximum(decibels(np.array([np.where(curve.low > 0, curve.low, curve.mean), curve.high])), zero_db)
            layers.insert(0, Band(curve.x, *ends, colour=look["colour"], opacity=0.15))
        some = f"{curve.runs} of {len(setting.rows)} runs" * (curve.runs < len(setting.rows))
        remark = "; ".join(filter(None, (setting.rule_remark, some)))
        label = (names[index] or "all runs") + f" ({remark})" * bool(remark)
        layers.append(Line(curve.x, np.maximum(decibels(curve.mean), zero_db), label=label, **look))

    def columns() -> Columns:
        parts = {
            axis: [curve.x for curve in curves.values()],
            "msd_db": [decibels(curve.mean) for curve in curves.values()],
            "low_db": [decibels(curve.low) for curve in curves.values()],
            "high_db": [decibels(curve.high) for curve in curves.values()],
        }
        labels = [setting.label for setting, curve in curves.items() for _ in curve.x]
        return [("setting", labels), *((name, np.concatenate(arrays)) for name, arrays in parts.items())]

    is_open = any((curve.low < 0).any() for curve in curves.values())
    notes = [
        about_names,
        "Bands are 95% intervals." * has_bands,
        "Of one that reaches below 0, only the upper half is drawn." * (has_bands and is_open),
        f"The best {len(curves)} of {len(having):,} settings." * (len(curves) < len(having)),
        _without({one: why_lacking(one) for one in answer.order if axis not in one.curves}, "No curve"),
    ]
    y_axis = Axis("Mean square deviation (dB)", (bottom, high + margin / 2))
    panel = Panel(Axis(AXES[axis], (0, None)), y_axis, layers)
    return Chart([panel], columns, height_in=2.8, note=" ".join(filter(None, notes)))


def _against_key(answer: Answer, ranking: Ranking, key: str) -> Chart | None:
    """A line for each combination of the other keys."""
    if not ranking.ranked:
        return None
    results = answer.results
    others = [other for other in results.keys if other != key]
    label = {setting: label_of(setting.columns, others) for setting in results.settings}
    best_first = list(dict.fromkeys(label[setting] for setting in answer.order))
    lines: dict[str, list[Setting]] = {name: [] for name in label.values() if name in best_first[:_LINES_MAX]}
    for setting in sorted(results.settings, key=lambda setting: setting.columns[key]):
        lines.get(label[setting], []).append(setting)
    shown = [setting for line in lines.values() for setting in line]
    if not any(ranking.means[setting].runs for setting in shown):
        return None
    scale = Scale(ranking.measure, [ranking.means[setting] for setting in shown])
    layers: list[Layer] = [Level(scale.zero, **_ZERO)] if scale.zero else []
    names, about_names = brief_labels([line[0].columns for line in lines.values()], others, _LEGEND_WIDTH)
    for index, (name, line) in enumerate(zip(names, lines.values(), strict=True)):
        x = np.array([setting.columns[key] for setting in line], dtype=float)
        placed = scale.placed([ranking.means[setting] for setting in line])
        notes = [mean_text(ranking, setting) for setting in line]
        layers.append(Intervals(x, *placed, notes=notes, hollow=_hollow(ranking, line), label=name, **_look(index)))
    notes = [
        about_names,
        f"The best {len(lines)} of {len(best_first):,} lines." * (len(lines) < len(best_first)),
        _without({one: why_lacking(one, ranking.measure) for one in shown if not ranking.means[one].runs}, "No point"),
    ]
    panel = Panel(key_axis(key, [setting.columns[key] for setting in shown]), scale.axis, layers)
    numbers = partial(_numbers, results.settings, ranking.measure.key, ranking.means)
    return Chart([panel], numbers, note=" ".join(filter(None, notes)))


def _by_setting(answer: Answer, ranking: Ranking) -> Chart | None:
    shown = answer.order[:_ROWS_MAX]
    means = [ranking.means[setting] for setting in shown]
    if len(answer.order) < 2 or not any(mean.runs for mean in means):
        return None
    scale = Scale(ranking.measure, means)
    marks = [Marks(np.array([scale.zero]), **_ZERO)] if scale.zero else []
    notes = [mean_text(ranking, setting) for setting in shown]
    panel, note = _rows(answer.order, answer.results.keys, scale, means, notes, _hollow(ranking, shown), marks)
    numbers = partial(_numbers, answer.results.settings, ranking.measure.key, ranking.means)
    return Chart([panel], numbers, _height_in(shown), note=note)


def _differences(answer: Answer) -> Chart | None:
    ranking = answer.deciding
    found = {setting: ranking.difference(setting, ranking.ranked[0]) for setting in ranking.ranked[1:]}
    found = {setting: difference for setting, difference in found.items() if difference.runs}
    if not found:
        return None
    first, shown = ranking.ranked[0], list(found)[:_ROWS_MAX]
    differences = [found[setting] for setting in shown]
    scale = Scale(ranking.measure, differences, is_difference=True)
    scale.axis.label = f"Δ {ranking.measure.heading}"
    notes = [difference_text(ranking, setting, first) for setting in shown]
    hollow = [found[setting].runs < len(setting.rows) for setting in shown]
    zero = Marks(np.zeros(1), colour=MUTED, label=short(first.label, _LEGEND_WIDTH))
    panel, note = _rows(list(found), answer.results.keys, scale, differences, notes, hollow, [zero])
    numbers = partial(_numbers, list(found), f"{ranking.measure.key}_difference", found)
    return Chart([panel], numbers, _height_in(shown), note=note)


def _rows(
    every: Sequence[Setting],
    keys: Sequence[str],
    scale: Scale,
    intervals: Sequence[Interval],
    notes: Sequence[str],
    hollow: Sequence[bool],
    marks: Sequence[Layer],
) -> tuple[Panel, str]:
    """A row for each of the first settings, as many as have an interval given; and the chart's note."""
    settings = every[: len(intervals)]
    names, about_names = brief_labels([setting.columns for setting in settings], keys, _ROW_WIDTH)
    lacking = {
        one: why_lacking(one, scale.measure) for one, has in zip(settings, intervals, strict=True) if not has.runs
    }
    some = f"The best {len(settings)} of {len(every):,} settings." * (len(settings) < len(every))
    mean, low, high = scale.placed(intervals)
    notes = [f"{setting.label}: {note}" for setting, note in zip(settings, notes, strict=True)]
    places = np.arange(len(settings), dtype=float)
    points = Intervals(mean, places, low, high, notes=notes, hollow=hollow, is_sideways=True, width=1.2)
    panel = Panel(scale.axis, Axis("", (-0.6, len(names) - 0.4), names=names), [*marks, points])
    return panel, " ".join(filter(None, (about_names, some, _without(lacking, "No point"))))


def _is_numeric(results: SweepResults, key: str) -> bool:
    values = [setting.columns[key] for setting in results.settings]
    return all(type(value) in (int, float) and math.isfinite(value) for value in values) and len(set(values)) > 1


def _look(index: int) -> dict[str, Any]:
    """Yellow is too faint for a line."""
    return {"colour": COLOURS[index % 7], "dash": _DASHES[index // 7], "width": 1.2}


def _hollow(ranking: Ranking, settings: Sequence[Setting]) -> list[bool]:
    return [ranking.means[setting].runs < len(setting.rows) for setting in settings]


def _height_in(rows: Sequence[Setting]) -> float:
    return 0.6 + 0.2 * len(rows)


def _without(reasons: dict[Setting, str], what: str) -> str:
    """Names the settings that a figure lacks or, if they are many, counts them by their reason."""
    if len(reasons) > 2:
        counts = (f"{counted(count, 'setting')} ({reason})" for reason, count in Counter(reasons.values()).items())
        return f"{what} for {', '.join(counts)}."
    named = (f"{short(setting.label, 40)} ({reason})" for setting, reason in reasons.items())
    return f"{what} for {' and '.join(named)}." if reasons else ""


def _numbers(settings: Sequence[Setting], name: str, intervals: dict[Setting, Interval]) -> Columns:
    given: Columns = [(key, [value_text(one.columns[key]) for one in settings]) for key in settings[0].columns]
    figures = zip(*(intervals[setting] for setting in settings), strict=True)
    return given + [(f"{name}_{part}", cells) for part, cells in zip(Interval._fields, figures, strict=True)]
