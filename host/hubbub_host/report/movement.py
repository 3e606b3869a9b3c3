"""Where the nodes went, and how many neighbours they had on the way."""

import numpy as np

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.arrays import Floats
from hubbub_host.base.names import short_names
from hubbub_host.base.tracks import Tracks
from hubbub_host.base.wording import rounded
from hubbub_host.report.chart import PAGE, Axis, Band, Chart, Layer, Line, Nodes, Panel, Segments, View
from hubbub_host.report.layers import NAMED_LINES_MAX, node_lines
from hubbub_host.report.style import COLOURS, LINK_COLOUR
from hubbub_host.report.time_axis import over_time, time_columns
from hubbub_host.scenario.links import GOOD_LINK

_DIAGONALS_MAX = 40  # The length of all tracks shown, in diagonals of the area. More would be a tangle.
_SEGMENTS_MAX = 6000
_LABELS_MAX = 40
_MOMENTS = 200
_WHITE = "#ffffff"


def tracks_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    if outcome.tracks is None:
        return None
    from_s, to_s = outcome.curves.from_s, outcome.curves.end_s
    whole = outcome.tracks.between(from_s, to_s)
    size_m, chosen = np.ptp(whole.rows[:, 2:], axis=0), view.chosen(outcome)
    node, _, _, length_m = whole.legs()
    moving = np.intersect1d(node, chosen).tolist()
    tangle = float(length_m[np.isin(node, moving)].sum() / (_DIAGONALS_MAX * np.hypot(*size_m) or 1))
    since_s = to_s - (to_s - from_s) / tangle if tangle > 1 else from_s
    tracks = whole.between(since_s, to_s)
    owner, ends = _segments(tracks, moving, since_s, to_s)
    colours = dict(zip(moving, COLOURS, strict=False)) if len(moving) <= NAMED_LINES_MAX else {}
    labels = short_names([outcome.names[node] for node in colours], 36)
    layers: list[Layer] = [
        Segments(ends[owner == node], colour=colour, width=1.2, label=f"node {label}")
        for (node, colour), label in zip(colours.items(), labels, strict=True)
        if node in owner
    ]
    if len(ends) and not colours:
        layers.append(Segments(ends, colour=LINK_COLOUR, width=0.7, opacity=0.6))
    placed = sorted(outcome.positions)
    places, moves = tracks.at(to_s)[placed], set(moving)
    nodes = Nodes(
        places,
        [outcome.names[node] for node in placed],
        [colours.get(node, COLOURS[4]) if node in moves else _WHITE for node in placed],
        ["circle"] * len(placed),
        [f"at {rounded(x)}, {rounded(y)} m" for x, y in places.tolist()],
        [place for place, node in enumerate(placed) if node in chosen and len(chosen) <= _LABELS_MAX],
    )
    rows = whole.rows[np.isin(whole.rows[:, 1], chosen)]
    part = f" The tracks are those from {outcome.clock.show(round(since_s, 1))} on." if tangle > 1 else ""
    return Chart(
        [Panel(Axis(), Axis(), [*layers, nodes], is_map=True)],
        lambda: [
            *time_columns(outcome, rows[:, 0]),
            ("node", [outcome.names[int(node)] for node in rows[:, 1]]),
            ("x", rows[:, 2]),
            ("y", rows[:, 3]),
        ],
        height_in=min(2.4 + 0.3 * len(placed) ** 0.5, 5.4),
        note=f"The nodes keep within {rounded(size_m[0])} by {rounded(size_m[1])} m.{part}",
    )


def _segments(tracks: Tracks, nodes: list[int], from_s: float, to_s: float) -> tuple[Floats, Floats]:
    """Whose each is, and its two ends. Tracks of very many points are taken at even times."""
    rows = tracks.rows[np.isin(tracks.rows[:, 1], nodes)][:, 1:]
    if len(rows) > max(_SEGMENTS_MAX, 4 * len(nodes)):
        times_s = np.linspace(from_s, to_s, max(_SEGMENTS_MAX // len(nodes), 2))
        places = np.stack([tracks.at(time_s)[nodes] for time_s in times_s], axis=1)
        rows = np.column_stack([np.repeat(nodes, len(times_s)), places.reshape(-1, 2)])
    first = np.flatnonzero((rows[1:, 0] == rows[:-1, 0]) & (rows[1:] != rows[:-1]).any(axis=1))
    return rows[first, 0], np.stack([rows[first, 1:], rows[first + 1, 1:]], axis=1)


def neighbours_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    if outcome.tracks is None or not outcome.links:
        return None
    history, count, chosen = outcome.link_history, len(outcome.names), view.chosen(outcome)
    time_s = np.linspace(outcome.curves.from_s, outcome.curves.end_s, _MOMENTS)
    counts = np.zeros((_MOMENTS, len(chosen)))
    for row, delivery in zip(counts, history.at(time_s), strict=True):
        good = np.flatnonzero(delivery >= GOOD_LINK)
        a, b = history.sender[good], history.receiver[good]
        row[:] = np.bincount(a[np.isin(a * count + b, b * count + a, assume_unique=True)], minlength=count)[chosen]
    low, middle, high = np.percentile(counts, [0, 50, 100], axis=1)
    layers: list[Layer] = [Band(time_s, low, high, opacity=0.2, label="range"), Line(time_s, middle, label="median")]
    if len(chosen) <= NAMED_LINES_MAX:
        layers = node_lines(time_s, counts, view.names(outcome))
    return Chart(
        [over_time(outcome, Axis("Neighbours", (0, None), is_whole=True), layers)],
        lambda: [*time_columns(outcome, time_s), ("fewest", low), ("median", middle), ("most", high)],
        height_in=1.7,
    )
