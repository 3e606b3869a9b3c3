"""A scenario that is built in Python or loaded from its file, and running it."""

import copy
import datetime as dt
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import tomli_w

from hubbub.result import Result
from hubbub.scratch import Scratch
from hubbub.tables import GivenTable, dealt_to, in_a_files_order, is_sparse, links, readings
from hubbub.wording import naming_arguments
from hubbub_host.base.errors import InputError
from hubbub_host.base.files import as_text, together, whole, write_text, writing_in
from hubbub_host.base.platforms import Platform
from hubbub_host.base.wording import choose_from
from hubbub_host.fleets import preflight
from hubbub_host.fleets.runner import fleet_for, run_plan
from hubbub_host.planning.idle_keys import refuse_idle_keys
from hubbub_host.planning.load import CheckedScenario, check_scenario
from hubbub_host.planning.own.file import InterruptError
from hubbub_host.planning.plan import make_plan
from hubbub_host.report.results import write_results
from hubbub_host.runlog.log import refuse_earlier_run
from hubbub_host.scenario.networks import make_links
from hubbub_host.scenario.source import Source, override, read_scenario

if TYPE_CHECKING:
    from hubbub.sweep import Sweep

AnyPath = str | os.PathLike[str]
On = Literal["sim", "virtual", "boards"]
_FILE_NAMES = {"links": "links.csv", "positions": "positions.csv", "file": "readings.csv"}
_PER_NODE_KEYS = ("values", "power", "correlation", "noise_variance", "bias")
_PATH_KEYS = (
    ("network", "links"),
    ("network", "positions"),
    ("measurements", "file"),
    ("measurements", "true_weights"),
    ("algorithm", "name"),
    ("outputs", "file"),
)


class Scenario:
    """The keys of a scenario file, as arguments: a dict for each table.

    `network` may also be a networkx graph, a matrix of deliveries, `links(...)` or `positions(...)`; `measurements`
    an array, a DataFrame or `readings(...)`; and `algorithm` a name or the path of your own file. Paths are relative to
    the present folder. Keys are checked at once, and data when it is run; what is wrong raises InputError.
    """

    def __init__(self, network: Any = None, measurements: Any = None, algorithm: Any = None, **keys: Any) -> None:
        self._source = Source(Path.cwd() / "scenario")
        self._tables: dict[str, Any] = {}
        self._data: dict[str, GivenTable] = {}
        self._apply({"network": network, "measurements": measurements, "algorithm": algorithm, **keys})

    def replace(self, changes: Mapping[str, Any] | None = None, /, **keys: Any) -> "Scenario":
        """A copy with other values: `replace({"algorithm.step": 0.1}, seed=2)`. None removes a key."""
        changed = copy.copy(self)
        changed._tables, changed._data = copy.deepcopy(self._tables), dict(self._data)
        changed._apply({**(changes or {}), **keys})
        return changed

    @property
    def keys(self) -> dict[str, Any]:
        """A copy of the keys that were given, as nested dicts."""
        return copy.deepcopy(self._tables)

    def run(
        self,
        on: On = "sim",
        *,
        ports: Sequence[str] = (),
        seed: int | None = None,
        out: AnyPath | None = None,
        report: bool = False,
    ) -> Result:
        """Run it in the emulator, on virtual boards or on real ones, which it finds unless `ports` names them.

        Without `out`, the run's files last as long as its Result; but a run on real boards is kept, under runs/.
        """
        if on not in tuple(Platform):
            raise InputError("on", f"there is no platform {on!r}.", choose_from(on, Platform))
        scenario = self if seed is None else self.replace(seed=seed)
        with naming_arguments():
            return scenario._run(Platform(on), [ports] if isinstance(ports, str) else ports, out, report)

    def sweep(
        self,
        settings: Mapping[str, Iterable[Any]] | None = None,
        *,
        seeds: int = 1,
        by: str | None = None,
        out: AnyPath | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> "Sweep":
        """Run each variant with each combination of the settings, `{"algorithm.step": [0.01, 0.03]}`, for each seed.

        With `out`, it writes the files that `hubbub sweep` does, and the same call resumes it.
        """
        from hubbub.sweep import run_sweep
        from hubbub_host.studies.sweep.design import design_of

        swept = {}
        for key, values in (settings or {}).items():
            if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
                raise InputError("settings", f"{key} has {values!r}, which is no list of values.", "Put it in a list.")
            swept[key] = [_plain(value, key) for value in values]
        for name, count in (("seeds", seeds), ("workers", 1 if workers is None else workers)):
            if not isinstance(count, int | np.integer) or count < 1:
                raise InputError(name, f"{count!r} is no count.", "Give a whole number, 1 or more.")
        with naming_arguments(), TemporaryDirectory(prefix="hubbub-") as inputs, self._in_callers_terms(inputs):
            tables = self._with_files(_write(self._dealt_data(), Path(inputs)))
            design = design_of(tables, self._source, swept, int(seeds), inputs)
            return run_sweep(design, by, None if out is None else Path(out), workers, scheduler)

    def save(self, path: AnyPath) -> Path:
        """Write it as a TOML file for the `hubbub` command, with its graph and arrays as CSV files beside it."""
        path, data = Path(path), self._dealt_data()
        prefix = f"{path.stem}-"
        made = [path.with_name(prefix + _FILE_NAMES[key]) for table in data.values() for key in table.files]
        for taken in filter(Path.exists, [path, *made]):
            raise InputError(taken, "this file exists already.", "Save the scenario under another name.")
        tables = self._as_for_a_file()
        for section, key in _PATH_KEYS:
            given = tables.get(section, {}).get(key)
            if given is not None and (key != "name" or given.lower().endswith(".py")):
                moved = [self._seen_from(path.parent, one) for one in ([given] if isinstance(given, str) else given)]
                tables[section][key] = moved[0] if isinstance(given, str) else moved
        with writing_in(path.parent, "Name another folder."), together():
            for section, written in _write(data, path.parent, prefix).items():
                tables[section] |= {key: Path(file).name for key, file in written.items()}
            write_text(path, tomli_w.dumps(tables))
        return path

    def __repr__(self) -> str:
        return f"Scenario({', '.join(f'{key}={value!r}' for key, value in self._tables.items())})"

    def _run(self, on: Platform, ports: Sequence[str], out: AnyPath | None, report: bool) -> Result:
        open_fleet = fleet_for(on, ports)
        if out is None and on == Platform.BOARDS:
            from hubbub_host.cli.terminal import fresh_folder

            out = fresh_folder(self._source.path.stem)
        if out is not None:
            refuse_earlier_run(Path(out))
        with TemporaryDirectory(prefix="hubbub-") as inputs, self._in_callers_terms(inputs):
            data = self._dealt_data()
            plan = make_plan(self._checked(_write(data, Path(inputs))))
            plan.problem.notes += preflight.check(plan, on)
            if order := next((table.nodes for table in data.values() if table.nodes), None):
                plan.setup.meta["node_order"] = order
            if not self._source.text or self._tables != tomllib.loads(self._source.text):
                plan.setup.meta["scenario_text"] = tomli_w.dumps(self._tables)
            scratch = None if out is not None else Scratch()
            folder = Path(scratch.folder if scratch else out or ".")
            run_plan(plan, folder, open_fleet, is_temporary=scratch is not None)
        return Result(folder, write_results(folder, report), scratch)

    def _apply(self, changes: Mapping[str, Any]) -> None:
        for key, value in changes.items():
            if key in ("network", "measurements"):
                self._data.pop(key, None)
                if value is not None and not _is_keys(key, value):
                    make = links if key == "network" else readings
                    self._data[key] = value if isinstance(value, GivenTable) else make(value)
                    if ("file" in self._data[key].files) == (key == "network"):
                        raise InputError(key, "this is the other table's content.", f"Use {make.__name__}(...).")
                    value = self._data[key].keys
            elif key == "algorithm" and isinstance(value, str | os.PathLike):
                value = {"name": value}
            with self._in_callers_terms():
                override(self._tables, key, _plain(value, key), self._source)
        with self._in_callers_terms():
            self._checked({section: {key: _FILE_NAMES[key] for key in t.files} for section, t in self._data.items()})

    def _checked(self, files: dict[str, dict[str, str]]) -> CheckedScenario:
        return check_scenario(self._with_files(files), self._source)

    def _with_files(self, files: dict[str, dict[str, str]]) -> dict[str, Any]:
        tables = self._as_for_a_file()
        return tables | {section: tables.get(section, {}) | named for section, named in files.items()}

    def _as_for_a_file(self) -> dict[str, Any]:
        tables, nodes = self.keys, self._data["network"].nodes if "network" in self._data else None
        generated = tables.get("measurements", {})
        for key in _PER_NODE_KEYS:
            if nodes and isinstance(generated.get(key), list) and len(generated[key]) == len(nodes):
                generated[key] = in_a_files_order(generated[key], nodes)
        return tables

    def _dealt_data(self) -> dict[str, GivenTable]:
        data = dict(sorted(self._data.items(), reverse=True))  # The network first, as its order of nodes counts.
        if "measurements" in data and data["measurements"].nodes is None:
            data["measurements"] = dealt_to(data["measurements"], self._network_nodes())
        return data

    def _network_nodes(self) -> list[str] | None:
        """None where the network takes its nodes from the readings."""
        if "network" in self._data:
            return self._data["network"].nodes
        scenario = self._checked({"measurements": {"file": _FILE_NAMES["file"]}})
        refuse_idle_keys(scenario)
        keys = scenario.keys
        fixed = keys.network.links or keys.network.positions or keys.network.nodes
        return make_links(keys.network, self._source, keys.seed, None).nodes if fixed else None

    def _seen_from(self, folder: Path, given: str) -> str:
        target = self._source.path.parent.resolve() / given
        same_drive = target.anchor == folder.resolve().anchor and not given.startswith("~")
        return Path(os.path.relpath(target, folder.resolve())).as_posix() if same_drive else given

    @contextmanager
    def _in_callers_terms(self, inputs: str | None = None) -> Iterator[None]:
        """The caller knows nothing of the files that stand in for a graph and arrays."""
        try:
            yield
        except InterruptError as error:  # It must stop the caller's program, which an Exception might not.
            raise KeyboardInterrupt(str(error)) from None
        except InputError as error:
            place = error.place
            if not self._source.text:
                place = re.sub(re.escape(str(self._source.path)) + "[:,] ", "", place)
            for section, table in self._data.items():
                for key, frame in table.files.items():
                    path = re.escape(os.path.join(inputs or "", _FILE_NAMES[key]))
                    if found := re.match(path + r"(?:, line (\d+))?", place):
                        place = section + (_row_named(frame, key, int(found[1]) - 2) if found[1] else "")
            if place == error.place:
                raise
            raise type(error)(place, error.cause, error.mend) from None


def load(path: AnyPath) -> Scenario:
    """The scenario in a TOML file. Its paths stay relative to that file."""
    scenario = Scenario.__new__(Scenario)
    scenario._tables, scenario._source = read_scenario(Path(path).absolute())
    scenario._data = {}
    scenario._apply({})
    return scenario


def _is_keys(section: str, value: Any) -> bool:
    if is_sparse(value):  # One kind of these is a dict.
        return False
    if isinstance(value, str | os.PathLike):
        key = "links" if section == "network" else "file"
        raise InputError(section, f"{os.fspath(value)!r} is no table.", f'Name a file so: {{"{key}": ...}}.')
    if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
        raise InputError(section, "a dict here holds the table's keys.", "For readings by node, use readings({...}).")
    return isinstance(value, dict)


def _plain(value: Any, key: str) -> Any:
    """As tomllib would give it."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {str(name): _plain(item, f"{key}.{name}") for name, item in value.items() if item is not None}
    if isinstance(value, list | tuple | range):
        are_nodes = key.startswith("faults") and key.endswith(".nodes")  # A grid graph's nodes are tuples.
        return [str(item) if are_nodes and isinstance(item, tuple) else _plain(item, key) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float | dt.date | dt.time):
        return value
    mend = (
        "Name the file that holds the class." if isinstance(value, type) else "Give a number, text, a list or a dict."
    )
    raise InputError(key, f"a {type(value).__name__} is not allowed here.", mend)


def _write(data: dict[str, GivenTable], folder: Path, prefix: str = "") -> dict[str, dict[str, str]]:
    """The path of each file, by table and key."""
    written: dict[str, dict[str, str]] = {}
    for section, table in data.items():
        for key, frame in table.files.items():
            path = folder / (prefix + _FILE_NAMES[key])
            texts = [name for name in ("node", "from", "to") if name in frame and frame[name].dtype.kind == "O"]
            names = {name: frame[name].map(cache(as_text)) for name in texts}
            with whole(path) as draft:
                header = [as_text(str(heading)) for heading in frame]
                frame.assign(**names).to_csv(draft, index=False, header=header, lineterminator="\n")
            written.setdefault(section, {})[key] = str(path)
    return written


def _row_named(frame: Any, key: str, row: int) -> str:
    if key == "links" and 0 <= row < len(frame):
        return f", edge from {frame['from'][row]} to {frame['to'][row]}"
    return f", row {row}"
