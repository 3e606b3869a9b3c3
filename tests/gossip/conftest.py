import numpy as np
import pytest

from running import Run, write_csv


@pytest.fixture
def gossip(tmp_path):
    """Runs gossip on a networkx graph or a matrix of weights, with nodes named from 0. A period is half a second."""

    def run(network, readings, periods, delivery=None, faults=(), seed=1, every=None, **algorithm):
        rng = np.random.default_rng(seed)
        weighted = isinstance(network, np.ndarray)
        pairs = np.argwhere(network + network.T) if weighted else np.array(network.to_directed().edges)
        sender, receiver = pairs.T
        chances = rng.uniform(0.6, 1, len(pairs)) if delivery is None else delivery(sender, receiver)
        links = {"from": sender, "to": receiver, "delivery": chances}
        if weighted:
            links["weight"] = network[sender, receiver]
        timed = isinstance(readings, dict)
        rows = readings if timed else {"node": range(len(readings)), "value": readings}
        return Run(
            tmp_path,
            seed=seed,
            duration_s=periods / 2,
            network={"links": write_csv(tmp_path / "links.csv", **links)},
            measurements={"file": write_csv(tmp_path / "rows.csv", **rows)} | ({"time": "time_s"} if timed else {}),
            algorithm={"name": "rl-gossip"} | algorithm,
            log={"every_ms": 500 * (every or periods / 10)},
            faults=list(faults),
        )

    return run


@pytest.fixture
def eta():
    """The stationary distribution of a matrix of weights, as a left eigenvector."""

    def of(weights):
        values, vectors = np.linalg.eig((weights / weights.sum(axis=1, keepdims=True)).T)
        vector = vectors[:, np.argmin(np.abs(values - 1))].real
        return vector / vector.sum()

    return of
