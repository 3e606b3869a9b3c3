import shutil

import pytest

from hubbub_host.report.results import write_results
from running import Run


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """A run whose frames, estimates and events each fill several pages."""
    faults = [{"at_s": at_s, "kind": "reboot", "nodes": [1 + at_s % 4]} for at_s in range(2, 30, 2)]
    tables = {"network": {"nodes": 5}, "algorithm": {"name": "push-sum"}, "log": {"every_ms": 250}, "faults": faults}
    folder = Run(tmp_path_factory.mktemp("original"), duration_s=30, **tables).folder
    write_results(folder)
    return folder


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")
