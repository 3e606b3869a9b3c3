"""The figures of a run, in the order of the page. An entry here is also a choice of `hubbub figure`."""

from collections.abc import Callable
from typing import NamedTuple

from hubbub_host.report import (
    estimates,
    field,
    movement,
    network,
    outputs,
    predictions,
    readings,
    timeline,
    traffic,
    truth,
)
from hubbub_host.report.chart import Chart


class Figure(NamedTuple):
    describe: Callable[..., Chart | None]  # Takes an Outcome and optionally a View. None if the run has no such thing.
    caption: str


FIGURES = {
    "Estimates": Figure(
        estimates.estimates_figure,
        "The target is worked out on the host, for each group of running nodes that can reach each other.",
    ),
    "Readings": Figure(readings.readings_figure, "What each node's sensor gave."),
    "Readings by node": Figure(readings.ranges_figure, "The range and the mean of all that each node read."),
    "Truth": Figure(
        truth.truth_figure,
        "The distance from the truth is over the healthy nodes. Where it is far above the other line, the nodes agree "
        "and the sensors are to blame.",
    ),
    "Prediction": Figure(
        predictions.prediction_figure,
        "Each row is predicted by its node's last logged estimate. The central filters get every row at once, and are "
        "read at the same times as the nodes.",
    ),
    "Error": Figure(estimates.error_figure, "Each node against its own group's target at that moment."),
    "Deviation": Figure(
        estimates.deviation_figure, "The squared distance of the weights from the target, averaged over the nodes."
    ),
    "Error against airtime": Figure(
        estimates.airtime_figure, "What accuracy cost. Discovery, retries and acknowledgements are included."
    ),
    "Error by node": Figure(estimates.node_errors_figure, "Which node was wrong when."),
    "Outputs": Figure(
        outputs.outputs_figure,
        "A pin is coloured while it is high, and paler for a part of the time. White is no power, or no record.",
    ),
    "Timeline": Figure(timeline.timeline_figure, "What the scenario did, and what the nodes logged."),
    "Network": Figure(
        network.network_figure,
        "At the end, coloured by error as above. Lines are links that deliver 30% or more both ways.",
    ),
    "Tracks": Figure(movement.tracks_figure, "Each node stands at the end of its track. White nodes did not move."),
    "Neighbours": Figure(
        movement.neighbours_figure, "The links of each node that deliver 30% or more both ways, as the nodes move."
    ),
    "Delivery": Figure(
        network.delivery_figure,
        "The share of attempts that arrived: as given, at the start or as the mean where nodes move, and over the run "
        "as measured. Collisions, cuts and stopped receivers lower it. White is no link, or too few attempts to tell.",
    ),
    "Channel load": Figure(
        traffic.load_figure,
        "All nodes' airtime by kind of frame. Distant nodes can send at once, so what counts for saturation is the "
        "line: the airtime that one node hears.",
    ),
    "Traffic": Figure(traffic.traffic_figure, "The airtime of each node's frames, with retries and acknowledgements."),
    "Wake windows": Figure(
        field.windows_figure,
        "How far the close of a node's window was from the middle one. Above the dashed line it missed the others "
        "altogether, as it may until it has found them after a start.",
    ),
    "Charge": Figure(field.charge_figure, "What each battery had left, at the stated currents."),
    "Token visits": Figure(traffic.visits_figure, "How often each node held a token."),
}
