"""A finished run, as arrays, text and figures."""

import io
import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hubbub.scratch import Scratch
from hubbub.wording import naming_arguments
from hubbub_host.analysis.lifetime import charge_left
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.summary import summary_with_causes
from hubbub_host.analysis.verdict import verdict, warnings
from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.base.errors import InputError
from hubbub_host.base.files import copy_file, together, writing_in
from hubbub_host.base.wording import choose_from
from hubbub_host.inputs.names import node_name
from hubbub_host.judging.errors import judge
from hubbub_host.judging.groups import Groups
from hubbub_host.judging.truth import TrueValues
from hubbub_host.questions import question_of
from hubbub_host.runlog.events import OWN_PREFIX
from hubbub_host.runlog.log import REPORT_NAME, RUN_FILES, open_log, refuse_earlier_run
from hubbub_host.scenario.propagation import signals_dbm

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NOBODY = -1
_SAME_TIME_S = 1e-7


@dataclass(frozen=True)
class Frames:
    """An entry for each frame that was handed to a radio, in time order. Nodes are indices into `Result.nodes`."""

    time_s: Floats
    sender: Ints
    receiver: Ints  # -1 for a broadcast.
    message: NDArray[np.str_]
    bytes: Ints  # The whole ESP-NOW payload.
    attempts: Floats  # With the MAC's retries. NaN on boards, which cannot count them.

    def __len__(self) -> int:
        return len(self.time_s)


class Event(NamedTuple):
    time_s: float
    node: str | None
    kind: str
    detail: dict[str, Any]


class _Arrays(NamedTuple):
    time_s: Floats
    estimates: Floats
    targets: Floats
    errors: Floats
    truth: Floats | None


class Result:
    """What `Scenario.run` and `open_run` give. Arrays are in your units, with NaN where a node has no estimate."""

    def __init__(self, folder: Path, outcome: Outcome, scratch: Scratch | None = None) -> None:
        self.folder = folder.absolute()
        self._outcome = outcome
        self._scratch = scratch  # Its files go when this does.
        self.nodes: list[str] = list(dict.fromkeys([*outcome.meta.node_order, *outcome.names]))
        index = {name: place for place, name in enumerate(self.nodes)}
        self._places = np.array([index[name] for name in outcome.names], dtype=np.int64)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The figures of summary.json."""
        return summary_with_causes(self._outcome)

    @property
    def causes(self) -> list[dict[str, Any]]:
        """The likely causes of trouble, as in summary.json: each with its `title`, `text` and `serious`."""
        return list(self.summary["causes"])

    @property
    def rule(self) -> str:
        """The method that really ran, where an algorithm's name stands for several."""
        return self._outcome.meta.rule

    @property
    def verdict(self) -> str:
        """The outcome in words, and what to know before trusting it."""
        return "\n".join([*verdict(self._outcome), *warnings(self._outcome)])

    @property
    def notes(self) -> list[str]:
        """What was read from the inputs, and what was skipped."""
        return list(self._outcome.meta.notes)

    @property
    def told(self) -> list[str]:
        """What the nodes were told that they could not have known in a field."""
        return list(self._outcome.meta.told)

    @property
    def time_s(self) -> Floats:
        """The times at which estimates were logged."""
        return self._arrays.time_s

    @property
    def estimates(self) -> Floats:
        """Times by nodes; for a regression or several statistics, times by nodes by `columns`."""
        return self._arrays.estimates

    @property
    def columns(self) -> list[str]:
        """The names of an estimate's numbers, as in estimates.csv."""
        return self._outcome.meta.columns[: self._outcome.targets.width]

    def __getitem__(self, column: str) -> Floats:
        """Times by nodes: one of `columns`, such as "celsius_max"."""
        if column not in self.columns:
            raise InputError("column", f"the estimates have no column {column}.", choose_from(column, self.columns))
        return self.estimates.reshape(len(self.time_s), len(self.nodes), -1)[:, :, self.columns.index(column)]

    @property
    def targets(self) -> Floats:
        """The right answer for each of `estimates`."""
        return self._arrays.targets

    @property
    def errors(self) -> Floats:
        """Times by nodes: the distance from the target; for a list, in its worst number. Or your own score."""
        return self._arrays.errors

    @property
    def truth(self) -> Floats | None:
        """As `targets`, but worked out from the hidden truth at the healthy nodes. None if the run has no truth."""
        return self._arrays.truth

    @property
    def truth_errors(self) -> Floats | None:
        """As `errors`, but from `truth`, and NaN for a node that is not healthy."""
        if self.truth is None:
            return None
        errors = np.abs(self.estimates - self.truth).reshape(*self.healthy.shape, -1).max(axis=2)
        return np.where(self.healthy, errors, np.nan)

    @cached_property
    def true_values(self) -> Floats | None:
        """Times by nodes: what a perfect sensor would have read. None for a regression, or without a truth."""
        if self._outcome.meta.truth is None or self._outcome.question.takes_rows:
            return None
        values = np.full((len(self.time_s), len(self.nodes), len(self._outcome.meta.quantities)), np.nan)
        with open_log(self.folder) as log:
            values[:, self._places] = TrueValues(log).at(self.time_s)
        return values if self._outcome.meta.further_names else values[:, :, 0]

    @cached_property
    def healthy(self) -> NDArray[np.bool_]:
        """Times by nodes: whether the node was running, with no fault in its sensor."""
        sound = self._outcome.targets.health.at(self.time_s)
        with open_log(self.folder) as log:
            groups = Groups(log)
            for row, time_s in zip(sound, self.time_s, strict=True):
                groups.advance(time_s)
                row &= groups.label < len(groups.members)
        healthy = np.zeros((len(self.time_s), len(self.nodes)), dtype=bool)
        healthy[:, self._places] = sound
        return healthy

    @property
    def final(self) -> Floats:
        """Each node's estimate at the end."""
        return self.at(self._outcome.clock.end_s)

    @property
    def busy_share(self) -> Floats:
        """The share of its time awake that each node's chip worked. NaN on boards, and where chips take no time."""
        return self._by_node(self._outcome.busy_share)

    @property
    def empty_s(self) -> Floats:
        """When each node's battery first ran out; NaN if it never did."""
        return self._by_node(self._outcome.lifetime.empty_s if self._outcome.lifetime else None)

    def charge_left(self) -> tuple[Floats, Floats]:
        """Times, and the mAh that were left: times by nodes, with NaN on mains. Only emulated batteries have any."""
        with open_log(self.folder) as log:
            time_s, left_mah = charge_left(log)
        placed = np.full((len(time_s), len(self.nodes)), np.nan)
        placed[:, self._places] = left_mah
        return time_s, placed

    def _by_node(self, values: Floats | None) -> Floats:
        placed = np.full(len(self.nodes), np.nan)
        placed[self._places] = np.nan if values is None else values
        return placed

    def at(self, time_s: float) -> Floats:
        """Each node's estimate, as last logged by this time."""
        count = int(np.searchsorted(self.time_s, time_s + _SAME_TIME_S))
        return self.estimates[count - 1].copy() if count else np.full(self.estimates.shape[1:], np.nan)

    def index(self, node: Hashable) -> int:
        """A node's place in `nodes` and in the arrays."""
        if (name := node_name(str(node))) not in self.nodes:
            raise InputError("node", f"there is no node {name}.", choose_from(name, self.nodes))
        return self.nodes.index(name)

    def positions(self, time_s: float = 0.0) -> Floats:
        """A row of x and y for each node. NaN for one that has no position."""
        places, tracks = np.full((len(self.nodes), 2), np.nan), self._outcome.tracks
        for node, place in enumerate(tracks.at(time_s)) if tracks else self._outcome.positions.items():
            places[self._places[node]] = place
        return places

    def delivery(self, time_s: float = 0.0) -> Floats:
        """The links as the scenario had them, apart from its cuts. Row i sends to column j."""
        return self._as_matrix(next(self._outcome.link_history.at([time_s])), 0.0)

    def signal_dbm(self, time_s: float = 0.0) -> Floats:
        """As `delivery`, for links from distance. NaN where there is no link, or nothing says its signal."""
        delivery = next(self._outcome.link_history.at([time_s]))
        return self._as_matrix(signals_dbm(delivery, self._outcome.meta.best_delivery), np.nan)

    def _as_matrix(self, by_link: Floats, absent: float) -> Floats:
        matrix, history = np.full((len(self.nodes), len(self.nodes)), absent), self._outcome.link_history
        matrix[self._places[history.sender], self._places[history.receiver]] = by_link
        return matrix

    @cached_property
    def frames(self) -> Frames:
        with open_log(self.folder) as log:
            rows = log.frames.headers()
        sender, receiver, kind, size = rows[:, 1:5].astype(np.int64).T
        names = {number: name for name, number, *_ in self._outcome.meta.layouts}
        messages = np.array([names.get(number, "other") for number in range(256)])
        places = np.append(self._places, [len(self.nodes), _NOBODY])  # A gateway comes after the nodes.
        return Frames(rows[:, 0], places[sender], places[receiver], messages[kind], size, rows[:, 5])

    def events(self, *kinds: str) -> list[Event]:
        """Those of these kinds, or all, in time order. What your algorithm logs as NAME is of the kind own_NAME."""
        names = dict(enumerate(self._outcome.names))
        with open_log(self.folder) as log:
            found = log.events.of(*kinds or self._outcome.event_counts)
        return [
            Event(time_s, names.get(node), kind, _named(detail, kind, names)) for time_s, node, kind, detail in found
        ]

    def figure(
        self,
        name: str = "error",
        *,
        beside: Sequence["Result"] = (),
        nodes: Iterable[Hashable] | None = None,
        start_s: float | None = None,
        end_s: float | None = None,
        width_in: float = 7.0,
    ) -> "Figure":
        """A figure of the report, by its title. `beside` overlays other runs, as `hubbub compare` does."""
        from hubbub_host.report.drawing import draw

        nodes = [nodes] if isinstance(nodes, str) else nodes
        shown = None if nodes is None else [self.nodes[self.index(node)] for node in nodes]
        start, end = (None if time_s is None else f"{time_s:f}" for time_s in (start_s, end_s))
        with naming_arguments():
            figure, _ = draw(name, [self.folder, *(other.folder for other in beside)], shown, start, end, width_in)
        return for_notebooks(figure)

    def report(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write the report; by default as report.html in the run's folder."""
        from hubbub_host.report.page import write_report

        page = self.folder / REPORT_NAME if path is None else page_path(path)
        write_report(page, [self._outcome])
        return page

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Copy the run's files to a folder that holds no earlier run."""
        try:
            refuse_earlier_run(Path(folder))
        except InputError as error:
            raise InputError(error.place, error.cause, "Name another folder.") from None
        with open_log(self.folder), writing_in(Path(folder), "Name another folder."), together():
            for name in RUN_FILES:
                if (self.folder / name).exists():
                    copy_file(self.folder / name, Path(folder, name))
        return Path(folder)

    def __repr__(self) -> str:
        return f"<Result of {self._outcome.meta.algorithm_text}: {verdict(self._outcome)[0]}>"

    @cached_property
    def _arrays(self) -> _Arrays:
        with open_log(self.folder) as log:
            logged_s = log.estimates.times_s()
            time_s, targets = np.union1d(logged_s, self._planned_times(logged_s)), question_of(log).targets
            estimates, rights = np.full((2, len(time_s), len(self.nodes), targets.width), np.nan)
            truth = rights.copy() if log.meta.truth else None
            scores = np.full(rights.shape[:2], np.nan)
            with np.errstate(over="ignore", invalid="ignore"):
                for judged in judge(log, targets):
                    cells = np.searchsorted(time_s, judged.time_s), self._places[judged.node]
                    estimates[cells], rights[cells] = judged.columns[:, : targets.width], judged.target
                    scores[cells] = judged.error
                    if truth is not None and judged.both:
                        truth[cells] = judged.both[1].target
                    if judged.unhealthy is not None:
                        rights[cells[0][judged.unhealthy], cells[1][judged.unhealthy]] = np.nan
        errors = scores if targets.scores else np.fmax.reduce(np.abs(estimates - rights), axis=2)
        if not self._outcome.question.is_vector:
            estimates, rights = estimates[:, :, 0], rights[:, :, 0]
            truth = None if truth is None else truth[:, :, 0]
        return _Arrays(time_s, estimates, rights, errors, truth)

    def _planned_times(self, logged_s: Floats) -> Floats:
        """Those at which no node had an estimate belong too, or `at` would answer with what stopped nodes once had."""
        meta, end_s = self._outcome.meta, self._outcome.clock.end_s
        every_s = meta.every_s
        planned_s = np.append(np.arange(1, np.ceil(end_s / every_s - _SAME_TIME_S)) * every_s, end_s)
        bounds_s = np.r_[-np.inf, np.sort(logged_s), np.inf]
        after = np.searchsorted(bounds_s, planned_s)
        apart_s = np.minimum(bounds_s[after] - planned_s, planned_s - bounds_s[after - 1])
        is_gap = apart_s > 0.75 * every_s  # Sleeping nodes log by their own clocks, which may be slow.
        missing_s: Floats = planned_s[is_gap | ((planned_s == end_s) & (apart_s > _SAME_TIME_S))]
        return missing_s if meta.is_emulated else missing_s[missing_s < end_s]


def open_run(folder: str | os.PathLike[str]) -> Result:
    """The run that is in this folder, whoever made it. It changes nothing there."""
    with open_log(Path(folder)) as log:
        return Result(Path(folder), Outcome(log))


def page_path(path: str | os.PathLike[str]) -> Path:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(Path(path), "a report is a page.", "End its name with .html.")
    return Path(path)


def for_notebooks(figure: "Figure") -> "Figure":
    vars(figure)["_repr_png_"] = partial(_as_png, figure)  # A notebook knows figures only once pyplot is in use.
    return figure


def _as_png(figure: "Figure") -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png")
    return image.getvalue()


def _named(detail: dict[str, Any], kind: str, names: dict[int, str]) -> dict[str, Any]:
    """The log has nodes by their numbers."""
    if kind.startswith(OWN_PREFIX):
        return detail
    named = {key: names.get(detail[key]) for key in ("neighbour", "leader", "handing_to") if key in detail}
    return detail | named | ({"nodes": [names[node] for node in detail["nodes"]]} if "nodes" in detail else {})
