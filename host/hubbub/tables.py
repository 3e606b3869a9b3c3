"""Graphs and arrays as the files that a scenario names, so that they meet the same reader and the same checks."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hubbub_host.base.errors import InputError
from hubbub_host.base.limits import NODES_MAX, ROWS_MAX
from hubbub_host.inputs.names import is_statistic, natural_order, node_name

if TYPE_CHECKING:  # A scenario of keys alone needs neither, and they take longer to import than a small run takes.
    import networkx as nx
    import pandas as pd

_AS_WRITTEN = {"separator": ",", "decimal": ".", "header": True, "encoding": "utf-8"}
_CLOCK_TYPES = ("datetime64", "datetime", "date", "time", "string")


@dataclass(frozen=True)
class GivenTable:
    """A scenario's [network] or [measurements], with the content of the files that it needs."""

    keys: dict[str, Any]
    files: dict[str, "pd.DataFrame"] = field(default_factory=dict)  # By the key that names each.
    nodes: list[str] | None = None  # In the caller's order. None for readings that go by position.


def links(
    graph: "nx.Graph[Any] | ArrayLike", delivery: float | str | None = None, weight: str | None = None, **keys: Any
) -> GivenTable:
    """A network from a networkx graph, or from a square matrix of deliveries whose row i sends to column j.

    `delivery` is one chance for all edges, or the edge attribute that holds it. By default it is each edge's
    "delivery", or 0.9. `weight` is the edge attribute that gives P; without it, nodes find their own weights.
    Nodes that have a "pos" are drawn there. Further keys are those of [network], such as `channel="ideal"`.
    """
    import networkx as nx
    import pandas as pd

    if not isinstance(graph, nx.Graph):
        graph = _graph_of(graph)
    names = dict(zip(graph, _names(list(graph), "network"), strict=True))
    rows = []
    for a, b, attributes in (graph if graph.is_directed() else graph.to_directed(as_view=True)).edges(data=True):
        for attribute in (delivery, weight):
            if isinstance(attribute, str) and attribute not in attributes:
                raise InputError(f"network, edge {(a, b)!r}", f"it has no attribute {attribute!r}.", "Give it one.")
        chance = attributes.get("delivery", 0.9) if delivery is None else delivery
        chance = attributes[delivery] if isinstance(delivery, str) else chance
        rows.append((names[a], names[b], chance, *([attributes[weight]] if weight else [])))
    # The reader knows only the nodes that a row names, so one without edges gets a link that never delivers.
    other = dict(zip(names, np.roll(list(names.values()), 1).tolist(), strict=True))
    rows += [(names[node], other[node], 0.0, *[0.0] * bool(weight)) for node in nx.isolates(graph)]
    files = {"links": _names_last(pd.DataFrame(rows, columns=["from", "to", "delivery", *["weight"] * bool(weight)]))}
    places = [(names[node], *place) for node, place in graph.nodes(data="pos") if np.shape(place) == (2,)]
    if len(places) == len(names):
        files["positions"] = _names_last(pd.DataFrame(places, columns=["node", "x_m", "y_m"]))
    return GivenTable(_AS_WRITTEN | keys, files, list(names.values()))


def positions(
    places: "ArrayLike | Mapping[Any, ArrayLike]",
    node: "Sequence[Hashable] | ArrayLike | None" = None,
    time_s: ArrayLike | None = None,
    **keys: Any,
) -> GivenTable:
    """A network from the nodes' x and y in metres. Further keys are those of [network]: give `environment` or `range`.

    - A row for each node, or a dict of them by node. Without `node`, they are named from 1.
    - An array of times by nodes by x and y, with a `time_s` for each. Nodes move straight from one to the next.
    - Rows: `places`, `node` and `time_s`, all of one length.

    `time_s` is as for `readings`. NaN is a missing position.
    """
    import pandas as pd

    if isinstance(places, Mapping):
        node = list(places)
    given = list(places.values()) if isinstance(places, Mapping) else places
    points = _numbers(given, "places", (2, 3), "network")
    if (shape := points.shape)[-1] != 2:
        mend = "Give x and y for each node, or for each time and node."
        raise InputError("network", f"the places have the shape {shape}.", mend)
    if (time_s is None and len(shape) == 3) or (time_s is not None and node is None and len(shape) == 2):
        mend = "Give time_s for an array of times by nodes, and both time_s and node for rows."
        raise InputError("network", "nothing says which node is where at which time.", mend)
    points = points.reshape(-1, 2)
    labels: Any = range(1, shape[-2] + 1) if node is None else node
    _check_length(labels, "node", shape[-2], "network")
    codes, distinct = pd.factorize(pd.Series(labels), use_na_sentinel=False)
    names = _names(distinct.tolist(), "network")
    columns: dict[str, Any] = {"x_m": points[:, 0], "y_m": points[:, 1]}
    if time_s is not None:
        heading, times = _times(time_s)
        _check_length(times, "time_s", shape[0], "network")
        columns[heading], keys = times.repeat(len(points) // shape[0]), {"time_column": heading} | keys
    frame = pd.DataFrame(columns | {"node": np.array(names, dtype=object)[np.resize(codes, len(points))]})
    return GivenTable(_AS_WRITTEN | keys, {"positions": frame}, names)


def readings(
    values: "ArrayLike | Mapping[Any, Any] | pd.Series[Any] | pd.DataFrame",
    node: "Sequence[Hashable] | ArrayLike | str | None" = None,
    time_s: ArrayLike | None = None,
    regressors: "ArrayLike | pd.DataFrame | None" = None,
    **keys: Any,
) -> GivenTable:
    """Measurements from arrays. Further keys are those of [measurements], such as `intercept=True`.

    - One value for each node, in the network's order; or a dict or Series of them by node.
    - A matrix of times by nodes, with a `time_s` for each row.
    - Rows: `values` and `node`, and optionally `time_s` and a matrix of `regressors`, all of one length.
    - Several quantities: a dict by quantity of any of these, as in `{"celsius": [20, 21], "humidity": [55, 60]}`.
    - A DataFrame, which is read as a file is: `node`, `regressors`, `value` and `time` name its columns.

    `time_s` holds seconds, durations, or dates and times as a file may. NaN is a missing value.
    """
    import pandas as pd

    if isinstance(values, pd.DataFrame):
        if time_s is not None:
            raise InputError("measurements", "a DataFrame has its times in a column.", 'Name it: time="time_s".')
        named = {key: given for key, given in (("node", node), ("regressors", regressors)) if given is not None}
        frame = values.reset_index(drop=not any(values.index.names))
        return GivenTable(_AS_WRITTEN | named | keys, {"file": frame}, [])
    if isinstance(values, Mapping) and set(map(pd.api.types.is_list_like, values.values())) == {True}:
        return _quantities({str(name): readings(values[name], node, time_s, regressors, **keys) for name in values})
    if isinstance(values, Mapping | pd.Series) and node is None and not is_sparse(values):
        node, values = list(values.keys()), [value for _, value in values.items()]
    numbers = _numbers(values, "values", (1, 2))
    if numbers.ndim == 2 and (time_s is None or regressors is not None):
        mend = "Give time_s for a matrix of times by nodes. A regression takes one value for each row of regressors."
        raise InputError("measurements", f"the values have the shape {numbers.shape}.", mend)
    if node is None and numbers.ndim == 1 and (time_s is not None or regressors is not None):
        raise InputError("measurements", "nothing says which node has which row.", "Give node, one for each row.")
    labels: Any = range(numbers.shape[-1]) if node is None else node
    _check_length(labels, "node", numbers.shape[-1])
    codes, distinct = pd.factorize(pd.Series(labels), use_na_sentinel=False)
    names = _names(distinct.tolist(), "measurements")
    columns: dict[str, Any] = {"node": np.array(names, dtype=object)[np.resize(codes, numbers.size)]}
    if time_s is not None:
        heading, times = _times(time_s)
        _check_length(times, "time_s", len(numbers))
        columns[heading], keys = times.repeat(numbers.size // len(numbers)), {"time": heading} | keys
    if regressors is not None:
        matrix = _numbers(regressors, "regressors", (1, 2))
        _check_length(matrix, "regressors", len(numbers))
        matrix = matrix.reshape(len(numbers), -1)
        headings = [f"u{index + 1}" for index in range(matrix.shape[1])]
        columns, keys = columns | dict(zip(headings, matrix.T, strict=True)), {"regressors": headings} | keys
    frame = _names_last(pd.DataFrame(columns | {"value": numbers.ravel()}))
    if kept := list(filter(is_statistic, names)):
        keys = {"keep_nodes": kept} | keys
    return GivenTable(_AS_WRITTEN | keys, {"file": frame}, None if node is None else names)


def _quantities(tables: dict[str, GivenTable]) -> GivenTable:
    """One table with a column for each quantity. Where they are given by node, a node may be in only some."""
    import pandas as pd

    first, *_ = tables.values()
    frames = {name: table.files["file"] for name, table in tables.items()}
    places = [heading for heading in first.files["file"] if heading != "value"]
    if clash := set(places) & set(tables):
        raise InputError("measurements", f"a quantity cannot be called {clash.pop()}.", "Rename it.")
    is_by_name = all(len(table.nodes or ()) == len(frames[name]) for name, table in tables.items())
    if is_by_name and places == ["node"]:
        frame = pd.DataFrame({name: frame.set_index("node")["value"] for name, frame in frames.items()})
        nodes = list(dict.fromkeys(node for table in tables.values() for node in table.nodes or []))
        return GivenTable(first.keys | {"value": list(tables)}, {"file": _names_last(frame.reset_index())}, nodes)
    frame = first.files["file"][places]
    if not all(frame.equals(other[places]) for other in frames.values()):
        raise InputError("measurements", "the quantities differ in length.", "Give NaN where a node has no reading.")
    frame = frame.assign(**{name: other["value"] for name, other in frames.items()})
    return GivenTable(first.keys | {"value": list(tables)}, {"file": _names_last(frame)}, first.nodes)


def dealt_to(table: GivenTable, nodes: Sequence[str] | None) -> GivenTable:
    """Readings that go by position, under the names of a graph's nodes, or else counted from 1."""
    frame = table.files["file"]
    position = frame["node"].astype(int).to_numpy()
    count = int(position.max()) + 1
    if nodes is not None and len(nodes) != count:
        cause = f"there are readings for {count} nodes, but the network has {len(nodes)}."
        raise InputError("measurements", cause, "Give one for each node, with NaN for none; or give them by name.")
    names = list(nodes or map(str, range(1, count + 1)))
    return GivenTable(table.keys, {"file": frame.assign(node=np.array(names, dtype=object)[position])}, names)


def in_a_files_order(values: list[Any], nodes: Sequence[str]) -> list[Any]:
    """A list with a value for each of a graph's nodes, in the order that the reader gives those."""
    return [values[place] for place in sorted(range(len(nodes)), key=lambda place: natural_order(nodes[place]))]


def _names_last(frame: "pd.DataFrame") -> "pd.DataFrame":
    """The reader takes a last line that begins with "total" or "mean" for a spreadsheet's summary."""
    return frame[sorted(frame.columns, key=lambda heading: heading in ("node", "from", "to"))]


def _times(given: Any) -> "tuple[str, pd.Index[Any]]":
    """A column's heading and content. Dates are left to the reader of files."""
    import pandas as pd

    listed = isinstance(given, list | tuple) or getattr(given, "ndim", None) == 1
    if listed and not np.ma.isMaskedArray(given):
        times = pd.Index(given)
        kind = pd.api.types.infer_dtype(times)
        if isinstance(times, pd.PeriodIndex):
            return "time", times.to_timestamp()
        if kind in _CLOCK_TYPES:
            return "time", times
        if kind in ("timedelta64", "timedelta"):
            return "time_s", pd.to_timedelta(times).total_seconds()
    return "time_s", pd.Index(_numbers(given, "time_s", (1,)))


def is_sparse(given: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # Whoever has made one has imported it.
    return bool(sparse and sparse.issparse(given))


def _graph_of(deliveries: Any) -> "nx.DiGraph[int]":
    import networkx as nx

    if is_sparse(deliveries):
        if max(deliveries.shape) > NODES_MAX:
            cause = f"its matrix has the shape {deliveries.shape}."
            raise InputError("network", cause, f"Give from 1 to {NODES_MAX:,} nodes.")
        deliveries = deliveries.toarray()
    matrix = _numbers(deliveries, "deliveries", (2,), "network")
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            "network", f"its matrix has the shape {matrix.shape}.", "Give a row and a column to each node."
        )
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(range(1, len(matrix) + 1))
    graph.add_edges_from((i + 1, j + 1, {"delivery": matrix[i, j]}) for i, j in np.argwhere(matrix).tolist() if i != j)
    return graph


def _names(labels: list[Any], place: str) -> list[str]:
    if not 0 < len(labels) <= NODES_MAX:
        raise InputError(place, f"there are {len(labels):,} nodes.", f"Give from 1 to {NODES_MAX:,}.")
    by_name: dict[str, Any] = {}
    for label in labels:
        name = node_name(str(label))
        if not name or label is None or label != label:
            raise InputError(place, f"a node is called {label!r}.", "Give each node a name.")
        if name in by_name:
            cause = f"the nodes {by_name[name]!r} and {label!r} would have the same name."
            raise InputError(place, cause, "Rename one of them.")
        by_name[name] = label
    return list(by_name)


def _numbers(given: Any, what: str, dimensions: tuple[int, ...], place: str = "measurements") -> np.ndarray:
    if is_sparse(given):
        mend = "Give matrix.toarray() if its gaps are zeros. Mark a missing value with NaN."
        raise InputError(place, f"the {what} are a sparse matrix.", mend)
    try:
        array = np.ma.asarray(given)
        if array.dtype.kind in "cmM":
            raise TypeError(f"they are of the type {array.dtype}")
        numbers: np.ndarray = np.ma.filled(array.astype(float), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(place, f"the {what} are not real numbers: {error}.", "Give an array of numbers.") from None
    if numbers.ndim not in dimensions or not numbers.size:
        wanted = " or ".join(("a vector", "a matrix", "a stack of matrices")[count - 1] for count in dimensions)
        raise InputError(place, f"the {what} have the shape {numbers.shape}.", f"Give {wanted} that is not empty.")
    if what == "values" and numbers.size > ROWS_MAX:
        raise InputError(place, f"{numbers.size:,} rows are more than the limit of {ROWS_MAX:,}.", "Use fewer.")
    return numbers


def _check_length(given: Any, what: str, wanted: int, place: str = "measurements") -> None:
    length = len(given) if hasattr(given, "__len__") and not isinstance(given, str) else 1
    if length != wanted or isinstance(given, str):
        cause = f"{what} has a length of {length:,}, but the values need {wanted:,}."
        raise InputError(place, cause, f"Give a list or an array of {wanted:,}.")
