"""Each reader, called on a file that the test writes."""

import pytest

from hubbub_host.inputs.keys import LinksKeys, ReadingsKeys
from hubbub_host.inputs.links import read_links
from hubbub_host.inputs.positions import read_positions
from hubbub_host.inputs.readings import read_readings
from hubbub_host.scenario.keys import ScenarioKeys
from hubbub_host.scenario.problem import make_problem
from hubbub_host.scenario.source import Source


def _reader(folder, read, keys_type, key):
    def call(content, name="data.csv", **keys):
        if content is not None:
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read(keys_type(**{key: name}, **keys), folder / "scenario.toml")

    return call


@pytest.fixture
def readings(tmp_path):
    return _reader(tmp_path, read_readings, ReadingsKeys, "file")


@pytest.fixture
def links(tmp_path):
    return _reader(tmp_path, read_links, LinksKeys, "links")


@pytest.fixture
def positions(tmp_path):
    return _reader(tmp_path, lambda *given: read_positions(*given).places, LinksKeys, "positions")


@pytest.fixture
def samples(readings):
    """The rows as (node, value)."""

    def call(content, **keys):
        read = readings(content, **keys)
        return [(read.nodes[node], value) for node, value in zip(read.node, read.value.tolist(), strict=True)]

    return call


@pytest.fixture
def problem(tmp_path):
    """All the files of a scenario, read together."""

    def call(files, **tables):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(content, encoding="utf-8")
        return make_problem(ScenarioKeys(**tables), Source(tmp_path / "scenario.toml"))

    return call
