"""report.html: one file that opens offline."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.verdict import cautions, to_digits, verdict
from hubbub_host.report.courses import error_figure, estimates_figure
from hubbub_host.report.network import network_figure
from hubbub_host.report.traffic import traffic_figure

FIGURES: dict[str, tuple[Callable[[Outcome], Figure], str]] = {
    "Network": (network_figure, "A line is a link that delivers 30% or more both ways; the darker, the better."),
    "Estimates": (estimates_figure, "The target is worked out on the host, for each group that can reach each other."),
    "Error": (error_figure, "Each node against its own group's target at that moment."),
    "Traffic": (traffic_figure, "Retries and acknowledgements included. Distant nodes can send at the same time."),
}
WHERE = {"sim": "in the emulator", "virtual": "on virtual boards", "boards": "on boards"}


def write_report(path: Path, outcomes: Sequence[Outcome]) -> None:
    environment = Environment(
        loader=PackageLoader("hubbub_host.report", "."), autoescape=True, undefined=StrictUndefined
    )
    page = environment.get_template("page.html").render(runs=[_run(outcome) for outcome in outcomes])
    path.write_text(page, encoding="utf-8")


def _run(outcome: Outcome) -> dict[str, Any]:
    summary, traffic = outcome.summary(), outcome.traffic
    totals = (traffic.frames, traffic.attempts, traffic.airtime_s)
    return {
        "meta": outcome.meta,
        "where": WHERE[outcome.meta["on"]],
        "summary": summary,
        "state": "bad" if summary["error"] is None else "good" if summary["converged_s"] else "open",
        "verdict": verdict(outcome),
        "cautions": cautions(outcome),
        "figures": [(title, _png(draw(outcome)), caption) for title, (draw, caption) in FIGURES.items()],
        "kinds": list(zip(traffic.kinds, *(total.sum(axis=(0, 1)) for total in totals), strict=True)),
        "counts": [(name.replace("_", " "), count) for name, count in sorted(outcome.counts.items())],
        "columns": outcome.meta["regressor_names"] or ["estimate"],
        "nodes": [_node_row(outcome, node) for node in range(len(outcome.names))],
    }


def _node_row(outcome: Outcome, node: int) -> dict[str, Any]:
    error, curves = outcome.curves.final_error[node], outcome.curves
    known = not np.isnan(error) and not outcome.diverged
    return {
        "name": outcome.names[node],
        "estimate": [to_digits(value, error) if known else "–" for value in curves.estimate[-1, node]],
        "target": ["–" if np.isnan(value) else to_digits(value, error) for value in outcome.targets.of_node[node]],
        "error": f"{error:.2g}" if known else "–",
        "frames": int(outcome.traffic.frames[:, node].sum()),
        "airtime_s": outcome.traffic.airtime_s[:, node].sum(),
    }


def _png(figure: Figure) -> str:
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The page's tables show such names in full.
        figure.savefig(image, format="png", dpi=150)
    return base64.b64encode(image.getvalue()).decode()
