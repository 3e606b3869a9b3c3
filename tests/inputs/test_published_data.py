"""Public data sets, read as published, against values worked out apart from hubbub."""

import datetime as dt
import tarfile

import networkx as nx
import numpy as np
import pytest


def fit(read, offset=0.0):
    design = np.column_stack([np.ones(len(read.value)), read.regressors - offset])
    return np.linalg.lstsq(design, read.value - np.max(offset), rcond=None)[0]


def good_both_ways(delivery):
    return nx.Graph(pair for pair, share in delivery.items() if min(share, delivery.get(pair[::-1], 0)) >= 0.3)


def test_intel_lab_readings(readings, shared_data):
    def read(**keys):
        path = shared_data / "intel-lab/data-2004-03-04-08h-16h.txt"
        return readings(None, name=str(path), node=4, time=[1, 2], **keys)

    noon = {"value": 5, "start": dt.time(12), "end": dt.time(13)}
    assert (len(read(**noon).value), read(**noon).value.mean()) == (3826, pytest.approx(26.181229, abs=1e-6))
    means = read(**noon, per_node="mean")
    assert (len(means.nodes), means.value.mean()) == (52, pytest.approx(26.056198, abs=1e-6))
    assert fit(read(value=6, regressors=[5])) == pytest.approx([68.815353, -1.522316], abs=1e-6)
    light = read(value=7)
    assert len(light.value) == 30791 - 774 and light.value.min() > 3  # No voltage has slipped in.
    assert len(read(value=8).value) == 30791


def test_intel_lab_links_and_positions(links, positions, shared_data):
    graph = good_both_ways(links(None, name=str(shared_data / "intel-lab/connectivity.txt")).delivery)
    assert (len(graph), graph.number_of_edges(), nx.diameter(graph)) == (52, 169, 8)
    placed = positions(None, name=str(shared_data / "intel-lab/mote_locs.txt"))
    assert (len(placed), placed["1"]) == (54, (21.5, 23))


def test_molene(readings, positions, shared_data, tmp_path):
    with tarfile.open(shared_data / "molene/RADOMEH.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    keys = {"name": "RADOMEH_HACKATON_*.txt", "missing": ["mq"]}
    dew = readings(None, **keys, node="numer_sta", value="td", regressors=["t", "u"])
    assert (len(dew.value), len(dew.nodes), len(dew.nodes_without_rows)) == (27352, 37, 18)
    assert fit(dew, np.array([273.15, 0])) == pytest.approx([-17.022655, 0.993330, 0.172026], abs=1e-6)

    noon = readings(None, **keys, value="t", time="date", start=20140115120000, end=20140115120001)
    assert (len(noon.nodes), noon.value.mean() - 273.15) == (50, pytest.approx(11.442, abs=1e-6))

    placed = positions(None, name=str(shared_data / "molene/weather_stations.csv"))
    assert (len(placed), len(placed.keys() & set(dew.nodes))) == (49, 32)
    # Bréhat to Noirmoutier, by the file's own Lambert coordinates.
    assert np.hypot(*np.subtract(placed["22016001"], placed["85163001"])) == pytest.approx(213_220, rel=2e-3)


def test_k7_grenoble(links, shared_data):
    path = str(shared_data / "k7-grenoble/grenoble.k7.gz")
    mean = links(None, name=path, trace="mean")
    graph = good_both_ways(mean.delivery)
    assert (len(mean.delivery), len(graph), graph.number_of_edges(), nx.diameter(graph)) == (477, 50, 208, 8)

    played = links(None, name=path)
    graph = good_both_ways(played.delivery)
    assert len(graph) == 50 and nx.is_connected(graph)
    times = [change[0] for change in played.changes]
    assert times == sorted(times) and 0 < times[0] < 47 * 3600 < times[-1] < 48 * 3600


def test_uci_air_quality(readings, shared_data):
    keys = {"name": str(shared_data / "uci-air-quality/AirQualityUCI.csv"), "missing": [-200]}
    warmth = readings(None, **keys, value="T", time=["Date", "Time"])
    assert (len(warmth.value), warmth.value.mean()) == (8991, pytest.approx(18.317829, abs=1e-6))
    assert warmth.time_s[-1] == 9356 * 3600
    gas = readings(None, **keys, value="CO(GT)", regressors=["PT08.S1(CO)"])
    assert (len(gas.value), fit(gas)) == (7344, pytest.approx([-4.284847, 0.005776], abs=1e-6))


@pytest.mark.parametrize(("field", "count", "mean"), [("field1", 5997, 10.996832), ("field2", 2143, 57.230518)])
def test_thingspeak(readings, shared_data, field, count, mean):
    read = readings(None, name=str(shared_data / "thingspeak/thingspeak-feed.csv"), value=field, time="created_at")
    assert (len(read.value), read.value.mean()) == (count, pytest.approx(mean, abs=1e-6))
