"""With `ranges`, nothing acts before its time: scenarios that differ only after T give the same frames until T."""

from itertools import permutations
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from hubbub_host.fleets.runner import run_plan
from hubbub_host.planning.algorithms import known_algorithms
from hubbub_host.runlog.log import open_log
from running import plan_of

NODES, DURATION_S = 6, 9
VARIATIONS = [
    {"name": "pull-gossip", "sampling": "sqrt"},
    {"name": "rl-gossip", "reference": "distributed", "exchange": "pull"},
    {"name": "rl-gossip", "step": 0.1},
    {"name": "token-lms", "step": 0.01, "walk": "ring"},
    {"name": "token-lms", "track": True},
    {"name": "token-rls", "forgetting": 0.9, "walk": "learned"},
    {"name": "diffusion-lms", "step": 0.01},
    {"name": "diffusion-lms", "track": True},
]
ALGORITHMS = [{"name": name} for name in known_algorithms()] + VARIATIONS


def rows_between(rng, from_s, to_s):
    """Their number, place, spread and model are all drawn."""
    count = int(rng.integers(30, 200))
    regressors = rng.uniform(-5, 5, 2) + rng.normal(size=(count, 2)) * 10 ** rng.uniform(-2, 0)
    value = regressors @ rng.uniform(-3, 3, 2) + rng.normal(size=count) * 10 ** rng.uniform(-2, 1)
    times_s = np.sort(rng.uniform(from_s, to_s, count))
    times_s[:NODES] = from_s
    return pd.DataFrame({"time": times_s, "node": np.arange(count) % NODES + 1, "value": value}).assign(
        u1=regressors[:, 0], u2=regressors[:, 1]
    )


def links_at(rng, time_s, pairs, least):
    return pd.DataFrame(
        [(time_s, a, b, rng.uniform(least, 1)) for a, b in pairs], columns=["time_s", "from", "to", "delivery"]
    )


def faults_after(rng, time_s):
    kinds = [*rng.choice(["stop", "reboot", "cut"], 2), "lie"]
    faults = [
        {"at_s": time_s + float(rng.random()), "kind": str(kind), "nodes": [int(node)]}
        for kind, node in zip(kinds, rng.permutation(NODES) + 1, strict=False)
    ]
    return [*faults[:-1], faults[-1] | {"at_s": time_s, "value": float(rng.uniform(-99, 99))}]


def frames_of(folder, algorithm, seed, network, parting_s, future):
    """`seed` draws what comes before the parting, and `future` the rest. Future 0 has no new link and no fault."""
    before, after = np.random.default_rng(seed), np.random.default_rng([seed, future])
    rows = pd.concat([rows_between(before, 0, parting_s), rows_between(after, parting_s, DURATION_S)])
    everyone = list(permutations(range(1, NODES + 1), 2))
    # A line, and a few links that go one way.
    links = [links_at(before, 0, [(a, b) for a, b in everyone if abs(a - b) == 1 or a - b == 3], 0.6)]
    links += [links_at(after, parting_s, everyone, 0)] * future
    rows.to_csv(folder / "rows.csv", index=False)
    pd.concat(links).to_csv(folder / "links.csv", index=False)
    columns = ["u1", "u2"] * known_algorithms()[algorithm["name"]].question.takes_rows
    measurements = {"file": "rows.csv", "time": "time", "ranges": {name: [-100, 100] for name in ["value", *columns]}}
    plan = plan_of(
        folder,
        seed=seed,
        duration_s=DURATION_S,
        network={"links": "links.csv"} | network,
        measurements=measurements | ({"regressors": columns, "intercept": True} if columns else {}),
        algorithm={"period_ms": 100} | algorithm,
        faults=faults_after(after, parting_s) * future,
    )
    run_plan(plan, run := Path(mkdtemp(dir=folder)), is_temporary=True)
    with open_log(run) as log:
        return sorted((time_s, sender, payload) for time_s, sender, *_, payload in log.frames.rows())


@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda keys: " ".join(map(str, keys.values())))
@settings(max_examples=2, phases=[Phase.generate])  # A seed has no simpler form to shrink to.
@given(
    seed=st.integers(0, 10_000),
    parting_s=st.sampled_from([6.0, 4.5, 7.25]),
)
def test_frames_are_the_same_until_the_scenarios_part(tmp_path_factory, algorithm, seed, parting_s):
    network = {} if seed % 3 else {"burst_ms": 100}
    folder = tmp_path_factory.mktemp("causal")
    one, other = (frames_of(folder, algorithm, seed, network, parting_s, future) for future in (0, 1))
    early, other_early = ([frame for frame in frames if frame[0] < parting_s] for frames in (one, other))
    assert len(early) == len(other_early) > 50
    assert next((pair for pair in zip(early, other_early, strict=True) if pair[0] != pair[1]), None) is None
    assert one[-1] != other[-1]
