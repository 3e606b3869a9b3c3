"""Layers and scales that several figures share."""

from collections.abc import Collection, Sequence

import numpy as np

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.arrays import Floats
from hubbub_host.base.names import short_names
from hubbub_host.base.wording import listed
from hubbub_host.report.chart import Band, Bars, Key, Layer, Line
from hubbub_host.report.style import COLOURS, GRADES, SPOILED_COLOUR, SUSPECT_COLOUR, THEORY_COLOUR

NAMED_LINES_MAX = 6
_LINES_MAX = 100  # Of more nodes, some are drawn, inside the range of all.
_SEPARATE_BARS_MAX = 60


def suspects(outcome: Outcome, column: str | None = None) -> set[str]:
    """The nodes whose sensor was faulty or wild at some time, in this column or in any."""
    targets, quantities = outcome.targets, outcome.meta.quantities
    found = [(span.node, span.fault.quantity) for span in targets.health.spans]
    found += [(wild.node, quantities[wild.quantity]) for wild in targets.wild.found.values()]
    return {outcome.names[node] for node, quantity in found if not column or not quantity or quantity == column}


def node_lines(x: Floats, values: Floats, names: Sequence[str], suspect: Collection[str] = ()) -> list[Layer]:
    """`values` has a column for each node. A few nodes get a colour each; among more, the suspect ones stand out."""
    if len(names) <= NAMED_LINES_MAX:
        return [
            Line(x, curve, colour=colour, label=f"node {label}", nodes=[name])
            for colour, name, label, curve in zip(COLOURS, names, short_names(names, 36), values.T, strict=False)
        ]
    marked = np.array([name in suspect for name in names])
    if 0 < marked.sum() <= min(_LINES_MAX, len(names) / 2):
        sound, odd = (np.array(names)[part].tolist() for part in (~marked, marked))
        label = f"suspect sensor: node{'s' * (len(odd) > 1)} {listed(short_names(odd), 4)}"
        lines = Line(x, values[:, marked], colour=SUSPECT_COLOUR, width=0.9, label=label, nodes=odd)
        return [*_many_lines(x, values[:, ~marked], sound), lines]
    return _many_lines(x, values, names)


def _many_lines(x: Floats, values: Floats, names: Sequence[str]) -> list[Layer]:
    every = -(-len(names) // _LINES_MAX)
    label, opacity = "each node" if every == 1 else f"one node in {every}", min(1, 2 / len(names[::every]) ** 0.5)
    lines = Line(x, values, label=label, opacity=opacity, width=0.7, nodes=names, every=every)
    if every == 1:
        return [lines]
    low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    return [Band(x, low, high, opacity=0.1, label="range of all"), lines]


def node_bars(bottom: Floats, top: Floats, colour: str, label: str) -> Bars:
    places, half = np.arange(len(top), dtype=float), 0.4 if len(top) <= _SEPARATE_BARS_MAX else 0.5
    return Bars(places - half, places + half, bottom, top, colour=colour, label=label)


def node_theory(values: Floats) -> Line:
    """What theory says of each node, as a dash across its place."""
    x = (np.arange(len(values))[:, None] + [-0.48, 0.48, 0.5]).ravel()
    return Line(x, np.outer(values, [1, 1, np.nan]).ravel(), colour=THEORY_COLOUR, width=1.6, label="theory")


def theory_curve(x: Floats, y: Floats, may_leave: bool = True) -> Line:
    return Line(x, y, colour=THEORY_COLOUR, dash="--", width=1.3, label="theory", may_leave=may_leave)


def decades(values: Floats, *also: float, most: int = 9) -> tuple[float, float]:
    """Limits for a logarithmic axis, wide enough to have two labels."""
    positive = np.r_[values[(values > 0) & (values < 1e300)], [value for value in also if value > 0]]
    low, high = (float(positive.min()), float(positive.max())) if positive.size else (1e-6, 1.0)
    low = max(low, min(high / 10**most, min((value for value in also if value > 0), default=np.inf)))
    if high < 100 * low:
        return 10 ** np.floor(np.log10(low)) / 1.1, 10 ** np.floor(np.log10(high) + 1) * 1.1
    return low / 1.5, high * 1.5


def grade(outcome: Outcome, misfit: Floats, spoiled: np.ndarray) -> tuple[Floats, list[Key]]:
    """Each misfit's place among the keys, or NaN where there is none; and the keys."""
    bounds = outcome.tolerance * np.array([0.1, 1, 10, 100])
    grades = np.where(spoiled, len(GRADES), np.where(np.isnan(misfit), np.nan, np.searchsorted(bounds, misfit)))
    shown = [outcome.question.show_misfit(bound) for bound in bounds]
    keys = list(map(Key, [*(f"≤ {bound}" for bound in shown), f"> {shown[-1]}"], GRADES))
    return grades, keys + [Key("saturated", SPOILED_COLOUR)] * bool(spoiled.any())
